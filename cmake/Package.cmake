# What other projects build with: Tandem::sycl, Tandem::compiler and add_sycl_to_target for a parent project, and the
# same for find_package and pkg-config. Those files lie in the build folder as they do in an installation.

add_library(tandem_sycl_for_programs INTERFACE)
add_library(Tandem::sycl ALIAS tandem_sycl_for_programs)
target_link_libraries(tandem_sycl_for_programs INTERFACE tandem_sycl)
target_compile_features(tandem_sycl_for_programs INTERFACE cxx_std_17)
target_include_directories(tandem_sycl_for_programs SYSTEM INTERFACE ${PROJECT_SOURCE_DIR}/client/cpp/sycl/include)
if(TARGET tandem-c++)
  add_executable(Tandem::compiler ALIAS tandem-c++)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/package/AddSycl.cmake)

foreach(file TandemConfig.cmake AddSycl.cmake choose-compiler)
  configure_file(cmake/package/${file} lib/cmake/Tandem/${file} COPYONLY)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file(lib/cmake/Tandem/TandemConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/package/tandem.pc.in lib/pkgconfig/tandem.pc @ONLY)

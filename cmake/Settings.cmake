# Flags, output folders and the libraries that several parts use.

string(TOLOWER ${CMAKE_SYSTEM_NAME} TANDEM_PLATFORM)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Programs and libraries get the same flags, so that they can share precompiled headers.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# A parent project's choices would hide the libraries' entry points, or merge files whose private names clash.
unset(CMAKE_CXX_VISIBILITY_PRESET)
set(CMAKE_UNITY_BUILD OFF)

# The build folder is laid out like an installation, and the programs find each other by relative paths. A
# generator expression keeps CMake from adding a folder for each configuration.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>)
set(TANDEM_LIBEXEC $<1:${PROJECT_BINARY_DIR}/libexec>)

if(TANDEM_TESTS OR WIN32)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Werror)
endif()
add_compile_definitions(TANDEM_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/proto)

# For sources that use .incbin. ccache notices that only if it has to preprocess, and would otherwise serve an object
# that holds a file's old content.
set(TANDEM_EMBEDDING_OPTIONS -Xpreprocessor -DTANDEM_EMBEDS_FILES)

set(TANDEM_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
if(TANDEM_SANITIZE)
  add_compile_options(-fsanitize=${TANDEM_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${TANDEM_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
if(WIN32)
  include(${CMAKE_CURRENT_LIST_DIR}/Windows.cmake)
  return()
endif()

add_link_options(-Wl,--as-needed -Wl,--build-id)
find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
find_path(OPENCL_HEADERS CL/cl_icd.h REQUIRED)

set(llvm_package LLVM 22.1 CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
if(TANDEM_DAEMON)
  find_package(${llvm_package} REQUIRED)
  find_package(spdlog REQUIRED)
  pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
else()
  find_package(${llvm_package} QUIET)
endif()
if(LLVM_FOUND)
  add_library(tandem_llvm INTERFACE)
  target_include_directories(tandem_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(tandem_llvm INTERFACE LLVM)
endif()

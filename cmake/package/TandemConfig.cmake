# For find_package(Tandem): the targets Tandem::sycl and Tandem::compiler, and add_sycl_to_target.
if(CMAKE_VERSION VERSION_LESS 3.25)
  set(Tandem_FOUND FALSE)
  set(Tandem_NOT_FOUND_MESSAGE
    "Tandem's package needs CMake 3.25. With an older one, set CMAKE_CXX_COMPILER to tandem-c++ and add -fsycl.")
  return()
endif()

if(NOT TARGET Tandem::sycl)
  block(SCOPE_FOR VARIABLES)
    file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" here)
    cmake_path(SET root NORMALIZE "${here}/../../..")
    add_library(Tandem::sycl SHARED IMPORTED)
    set_target_properties(Tandem::sycl PROPERTIES
      IMPORTED_LOCATION "${root}lib/libtandem-sycl.so"
      INTERFACE_COMPILE_FEATURES cxx_std_17
      INTERFACE_INCLUDE_DIRECTORIES "${root}include")
    if(EXISTS "${root}bin/tandem-c++")
      add_executable(Tandem::compiler IMPORTED)
      set_target_properties(Tandem::compiler PROPERTIES IMPORTED_LOCATION "${root}bin/tandem-c++")
    endif()
  endblock()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/AddSycl.cmake")

cmake_minimum_required(VERSION 3.25)
project(Tandem VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
option(TANDEM_DAEMON "Build the daemon beside the client" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(TANDEM_TESTS "Build the tests, examples and benchmarks, and treat warnings as errors" ON
  "TANDEM_DAEMON;PROJECT_IS_TOP_LEVEL" OFF)

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)
include(cmake/Sycl.cmake)

add_subdirectory(support)
add_subdirectory(proto)
if(TANDEM_DAEMON)
  add_subdirectory(scheduler)
  add_subdirectory(kernels)
  add_subdirectory(daemon)
endif()
add_subdirectory(client/cpp)

if(WIN32)
  add_subdirectory(examples)
  add_subdirectory(deploy/windows)
  enable_testing()
  add_subdirectory(tests/windows)
  return()
endif()

include(cmake/Package.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(TANDEM_TESTS)
  add_subdirectory(examples)
  add_subdirectory(bench)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/Precompiled.cmake)

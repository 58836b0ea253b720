cmake_minimum_required(VERSION 3.25)
project(Tandem VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)

add_subdirectory(support)
add_subdirectory(proto)
add_subdirectory(scheduler)
add_subdirectory(kernels)
add_subdirectory(daemon)
add_subdirectory(client/cpp)
add_subdirectory(examples)
add_subdirectory(bench)
include(cmake/Install.cmake)

enable_testing()
add_subdirectory(tests)

include(cmake/Precompiled.cmake)

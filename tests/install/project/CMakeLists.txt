# A user's project, which takes Tandem from TANDEM_URL if that is set, and else from an installation.
cmake_minimum_required(VERSION 3.25)
project(Jobs LANGUAGES C CXX)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(TANDEM_URL)
  include(FetchContent)
  FetchContent_Declare(Tandem GIT_REPOSITORY ${TANDEM_URL} GIT_TAG tested)
  FetchContent_MakeAvailable(Tandem)
else()
  find_package(Tandem 0.1 REQUIRED)
endif()

if(NOT ONLY_OPENCL)
  add_executable(sycl_job main.cpp squares.cpp)
  target_compile_definitions(sycl_job PRIVATE OFFSET=7)
  add_sycl_to_target(TARGET sycl_job SOURCES squares.cpp)
endif()

add_executable(opencl_job opencl_job.c)
target_link_libraries(opencl_job PRIVATE OpenCL)

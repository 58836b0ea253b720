add_library(tandem_sycl SHARED
  buffer.cpp command_group.cpp device.cpp handler.cpp host_builtins.cpp kernel_demands.cpp pipe.cpp queue.cpp runtime.cpp
  source_kernel.cpp usm.cpp
  bundle.cpp image.cpp kernel.cpp sub_device.cpp
  graph/api.cpp graph/buffer_history.cpp graph/capture.cpp graph/executable.cpp graph/frame_stream.cpp
  graph/modifiable.cpp graph/parts.cpp graph/print.cpp graph/step.cpp
  detached/job.cpp detached/snapshot.cpp detached/submission.cpp)
# The headers hold much of the implementation, so a program fits only the library of its own minor version.
set_target_properties(tandem_sycl PROPERTIES
  OUTPUT_NAME tandem-sycl SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(tandem_sycl PUBLIC include)
target_link_libraries(tandem_sycl PRIVATE tandem_client_detached fmt::fmt)
# Programs see SYCL and nothing of the client core, and calls within the library are direct.
if(NOT WIN32)
  target_link_options(tandem_sycl PRIVATE -Wl,--exclude-libs,ALL -Wl,-Bsymbolic-functions)
endif()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/CL)
foreach(entry sycl CL/sycl.hpp oneapi)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include/${entry} ${PROJECT_BINARY_DIR}/include/${entry} SYMBOLIC)
endforeach()

target_sources(tandem_sycl PRIVATE
  math/algorithms.cpp math/blas.cpp math/call.cpp math/dft.cpp math/dft_settings.cpp math/lapack.cpp)
file(GLOB embedded_kernels math/*.cl)
set_source_files_properties(math/call.cpp PROPERTIES
  COMPILE_DEFINITIONS TANDEM_MATH_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/math"
  COMPILE_OPTIONS "${TANDEM_EMBEDDING_OPTIONS}"
  OBJECT_DEPENDS "${embedded_kernels}")

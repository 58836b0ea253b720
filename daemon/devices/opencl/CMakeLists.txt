tandem_library(tandem_opencl_device
  SOURCES buffers.cpp opencl_device.cpp probe.cpp program.cpp vendor_driver.cpp
  PUBLIC tandem_compile_messages tandem_worker_messages
  PRIVATE tandem_gpu_device tandem_translated_arguments tandem_variants tandem_support ${CMAKE_DL_LIBS})
target_include_directories(tandem_opencl_device SYSTEM PRIVATE ${OPENCL_HEADERS})
target_compile_definitions(tandem_opencl_device PRIVATE CL_TARGET_OPENCL_VERSION=300)

tandem_library(tandem_variants SOURCES reach.cpp variants.cpp PUBLIC tandem_compile_messages tandem_scheduler)

add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(libraries)
add_subdirectory(opencl)
add_subdirectory(test)

tandem_library(tandem_devices
  SOURCES keeper.cpp probe.cpp upkeep.cpp
  PUBLIC tandem_cpu_device tandem_worker_messages
  PRIVATE tandem_gpu_device tandem_opencl_device tandem_test_device tandem_support)

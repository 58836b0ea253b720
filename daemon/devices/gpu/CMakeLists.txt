tandem_library(tandem_translated_arguments SOURCES translated_arguments.cpp PUBLIC tandem_compile_messages)

tandem_library(tandem_gpu_device
  SOURCES context.cpp cuda.cpp driver.cpp fill.cpp gpu.cpp grid.cpp hip.cpp memory_pool.cpp probe.cpp staging.cpp
          streams.cpp
  PUBLIC tandem_compile_messages tandem_worker_messages
  PRIVATE tandem_translated_arguments tandem_variants tandem_support ${CMAKE_DL_LIBS})

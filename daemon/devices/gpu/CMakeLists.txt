tandem_library(tandem_translated_arguments SOURCES translated_arguments.cpp PUBLIC tandem_compile_messages)

tandem_library(tandem_gpu_device
  SOURCES contest.cpp context.cpp cuda.cpp driver.cpp fill.cpp gpu.cpp grid.cpp hip.cpp kernel_runner.cpp
          loaded_kernel.cpp memory_pool.cpp probe.cpp replays.cpp sensors.cpp staging.cpp streams.cpp tuner.cpp
          workers.cpp
          library_runner.cpp library_table.cpp
  PUBLIC tandem_compile_messages tandem_worker_messages
  PRIVATE tandem_routines tandem_translated_arguments tandem_variants tandem_support ${CMAKE_DL_LIBS})

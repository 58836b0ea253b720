tandem_library(tandem_test_device
  SOURCES test_device.cpp
  PUBLIC tandem_compile_messages tandem_worker_messages
  PRIVATE tandem_cpu_device tandem_translated_arguments tandem_support)

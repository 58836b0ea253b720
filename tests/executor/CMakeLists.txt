tandem_test(cpu_device_test SOURCES placement_test.cpp pool_test.cpp variants_test.cpp LIBRARIES tandem_cpu_device)

tandem_test(executor_test
  SOURCES rig.cpp protocol_test.cpp recorded_test.cpp random_graphs_test.cpp
  LIBRARIES tandem_wire tandem_worker_messages tandem_support
  NEEDS tandem-executor tandem-compiler)
target_compile_definitions(executor_test PRIVATE TANDEM_LIBEXEC="${TANDEM_LIBEXEC}")

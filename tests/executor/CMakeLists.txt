tandem_test(cpu_device_test SOURCES placement_test.cpp pool_test.cpp variants_test.cpp LIBRARIES tandem_cpu_device)

tandem_library(tandem_executor_rig SOURCES rig.cpp PUBLIC tandem_wire tandem_worker_messages tandem_test_harness GTest::gtest)
target_compile_options(tandem_executor_rig PRIVATE -O0)
add_dependencies(tandem_executor_rig tandem-executor tandem-compiler)

tandem_test(executor_test SOURCES balancing_test.cpp random_graph.cpp protocol_test.cpp recorded_test.cpp random_graphs_test.cpp LIBRARIES tandem_executor_rig)

tandem_test(scheduler_test SOURCES division_test.cpp simulation_test.cpp order_test.cpp memory_test.cpp LIBRARIES tandem_simulator)

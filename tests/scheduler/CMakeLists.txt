tandem_test(scheduler_test SOURCES order_test.cpp memory_test.cpp LIBRARIES tandem_scheduler)

tandem_test(chain_plan_test SOURCES plan_test.cpp LIBRARIES tandem_scheduler)

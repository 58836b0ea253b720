tandem_test(chain_plan_test SOURCES plan_test.cpp LIBRARIES tandem_scheduler)
tandem_test(chains_test SOURCES chains_test.cpp pipeline.cpp LIBRARIES tandem_executor_rig)

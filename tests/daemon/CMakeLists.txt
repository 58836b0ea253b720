tandem_test(front_test SOURCES front_test.cpp LIBRARIES tandem_front tandem_test_harness)

tandem_test(daemon_test
  SOURCES
    caller.cpp confinement_test.cpp inspection.cpp jobs_test.cpp lifecycle_test.cpp
    program_test.cpp service_test.cpp
  LIBRARIES tandem_client_core tandem_service tandem_test_harness
  NEEDS heat_equation tandem tandemd)

tandem_test(fair_share_test SOURCES fair_share_test.cpp LIBRARIES tandem_fair_share)

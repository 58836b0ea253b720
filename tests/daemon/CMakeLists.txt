tandem_test(front_test SOURCES front_test.cpp roster_test.cpp LIBRARIES tandem_cli_parsers tandem_front tandem_test_harness)

tandem_test(daemon_test
  SOURCES
    caller.cpp client.cpp confinement_test.cpp identity_test.cpp inspection.cpp jobs_test.cpp lifecycle_test.cpp
    monitoring_test.cpp program_test.cpp service_test.cpp shared_gpu_test.cpp sharing_test.cpp
  LIBRARIES tandem_client_core tandem_service tandem_test_harness
  NEEDS heat_equation tandem tandemd)

foreach(test front_test daemon_test)
  target_compile_definitions(${test} PRIVATE TANDEM_SOURCE="${PROJECT_SOURCE_DIR}")
endforeach()

tandem_test(fair_share_test SOURCES fair_share_test.cpp LIBRARIES tandem_fair_share)

tandem_test(doctor_test SOURCES doctor_test.cpp LIBRARIES tandem_card_advice tandem_test_harness NEEDS tandem tandemd)

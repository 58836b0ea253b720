tandem_sycl_program(straying SOURCES straying.cpp OPTIONS -O0 FOLDER ${PROJECT_BINARY_DIR}/tests)

tandem_test(bounds_test SOURCES bounds_test.cpp LIBRARIES tandem_client_core tandem_test_harness
  NEEDS straying tandemd tandem)

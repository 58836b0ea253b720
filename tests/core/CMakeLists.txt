tandem_test(client_parts_test
  SOURCES ledger_test.cpp parts_test.cpp
  LIBRARIES tandem_client_core tandem_wire)

tandem_test(client_job_test
  SOURCES commands_test.cpp life_test.cpp mirrors_test.cpp random_graph_test.cpp
  LIBRARIES tandem_client_core tandem_test_harness
  NEEDS tandemd tandem)

add_executable(sample_client sample_client.cpp)
target_link_libraries(sample_client PRIVATE tandem_client_core)
set_target_properties(sample_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

tandem_test(client_programs_test
  SOURCES programs_test.cpp
  LIBRARIES tandem_client_core tandem_test_harness
  NEEDS tandemd tandem sample_client)

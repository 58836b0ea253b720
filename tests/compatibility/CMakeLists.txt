tandem_test(compatibility_test
  SOURCES journal_test.cpp wire_api_test.cpp ../detached/desk.cpp
  LIBRARIES tandem_front tandem_test_harness tandem_trace_messages
  NEEDS tandem tandemd)
target_compile_definitions(compatibility_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")

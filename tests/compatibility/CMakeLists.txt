tandem_test(compatibility_test
  SOURCES journal_test.cpp wire_api_test.cpp ../detached/desk.cpp
  LIBRARIES tandem_front tandem_test_harness tandem_trace_messages
  NEEDS tandem tandemd)
target_compile_definitions(compatibility_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")

# Never built: it puts the sample's source into compile_commands.json, for clang-tidy and editors.
add_library(sample_jobs OBJECT EXCLUDE_FROM_ALL sample_jobs.cpp)
target_link_libraries(sample_jobs PRIVATE tandem_sycl)
target_compile_definitions(sample_jobs PRIVATE TANDEM_IMAGE_ASSEMBLY="/dev/null")
target_compile_options(sample_jobs PRIVATE "SHELL:-Xclang -fsycl-is-host")

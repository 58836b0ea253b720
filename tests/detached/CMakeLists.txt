tandem_test(detached_test
  SOURCES desk.cpp journal_test.cpp life_test.cpp nodes_test.cpp survival_test.cpp
          ../daemon/inspection.cpp
  LIBRARIES tandem_front tandem_job_files tandem_test_harness
  NEEDS detached_eigenvalue tandem tandemd)
target_compile_definitions(detached_test PRIVATE TANDEM_SOURCE="${PROJECT_SOURCE_DIR}")

tandem_sycl_program(sycl_detached
  SOURCES sycl_test.cpp
  OPTIONS -O0
  LIBRARIES GTest::gmock GTest::gtest_main
  FOLDER ${PROJECT_BINARY_DIR}/tests)
add_dependencies(sycl_detached with-daemon tandemd tandem)
add_test(NAME sycl_detached COMMAND with-daemon --config "[devices]\ntest_devices = 1\n" $<TARGET_FILE:sycl_detached>)
add_test(NAME sycl_detached_tls COMMAND with-daemon --tls $<TARGET_FILE:sycl_detached>)

# With the Python that Debian's python3-numpy belongs to.
add_test(NAME job_files
  COMMAND with-daemon /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/job_files_test.py $<TARGET_FILE:tandem>)
set_tests_properties(sycl_detached sycl_detached_tls job_files PROPERTIES TIMEOUT 600)

# A plain C++ program, since the libraries need no SYCL compiler.
add_executable(libraries_test libraries_test.cpp)
target_link_libraries(libraries_test PRIVATE tandem_sycl GTest::gmock GTest::gtest_main)
target_compile_options(libraries_test PRIVATE -O0)
set_target_properties(libraries_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(libraries_test with-daemon tandemd)

# Eager plans split the node device's work at random.
add_test(NAME libraries
  COMMAND with-daemon --config "[devices]\ntest_devices = 1\neager_plans = true\n" $<TARGET_FILE:libraries_test>)
add_test(NAME libraries_tls COMMAND with-daemon --tls $<TARGET_FILE:libraries_test> --gtest_filter=*Buffers*:*Graph*)
set_tests_properties(libraries libraries_tls PROPERTIES TIMEOUT 600)

add_executable(unruly_worker unruly_worker.cpp)
target_link_libraries(unruly_worker PRIVATE Threads::Threads)
target_compile_options(unruly_worker PRIVATE -O0)
set_target_properties(unruly_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

tandem_test(launcher_test
  SOURCES launcher_test.cpp
  LIBRARIES tandem_launcher tandem_test_harness
  NEEDS unruly_worker)

tandem_test(guards_test
  SOURCES deployment_test.cpp guards_test.cpp
  LIBRARIES tandem_client_core tandem_launcher tandem_test_harness
  NEEDS installed_programs)
target_compile_definitions(guards_test PRIVATE TANDEM_CMAKE="${CMAKE_COMMAND}")

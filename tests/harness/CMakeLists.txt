tandem_library(tandem_test_harness SOURCES daemon.cpp forwarder.cpp machine.cpp process.cpp process_tree.cpp PUBLIC tandem_support)
tandem_library(tandem_test_kernels SOURCES compiling.cpp PUBLIC tandem_kernels)

add_executable(with-daemon with_daemon.cpp)
target_link_libraries(with-daemon PRIVATE tandem_test_harness)
set_target_properties(with-daemon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(with-daemon tandem tandemd)

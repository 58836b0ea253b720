include(suites.cmake)

tandem_sycl_program(sycl_conformance
  SOURCES ${sycl_conformance_sources}
  OPTIONS -O0
  LIBRARIES GTest::gtest_main
  FOLDER ${PROJECT_BINARY_DIR}/tests)
add_dependencies(sycl_conformance with-daemon tandemd tandem)

# Runs the suite against a daemon of its own; further arguments are with-daemon's.
function(add_conformance_run name)
  add_test(NAME ${name} COMMAND with-daemon ${ARGN} $<TARGET_FILE:sycl_conformance>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

add_conformance_run(sycl_conformance --config "[devices]\ntest_devices = 2\n")
add_conformance_run(sycl_conformance_tls --tls)
add_conformance_run(sycl_conformance_sse2 --config "[devices]\ncpu_architecture = \"x86-64\"\n")
add_test(NAME sycl_sub_groups_avx2
  COMMAND with-daemon --config "[devices]\ncpu_architecture = \"x86-64-v3\"\n" $<TARGET_FILE:sycl_conformance>
          --gtest_filter=*SubGroup*)
add_conformance_run(sycl_conformance_unvectorised --config "[devices]\ncpu_unvectorised = true\n")
add_test(NAME sycl_node_as_gpu
  COMMAND with-daemon env TANDEM_NODE_AS_GPU=1 $<TARGET_FILE:sycl_conformance> --gtest_filter=Platform.*:*Bundle*)

tandem_sycl_program(sycl_graphs
  SOURCES ${sycl_graphs_sources}
  OPTIONS -O0
  LIBRARIES GTest::gmock GTest::gtest_main
  FOLDER ${PROJECT_BINARY_DIR}/tests)
add_dependencies(sycl_graphs with-daemon tandemd tandem)
add_test(NAME sycl_graphs COMMAND with-daemon --config "[devices]\ntest_devices = 2\n" $<TARGET_FILE:sycl_graphs>)
add_test(NAME sycl_graphs_tls COMMAND with-daemon --tls $<TARGET_FILE:sycl_graphs>)
set_tests_properties(sycl_graphs sycl_graphs_tls PROPERTIES TIMEOUT 600)

# It builds plain programs, which cannot link a sanitized library.
if(NOT TANDEM_SANITIZE)
  tandem_test(driver_test SOURCES driver_test.cpp LIBRARIES tandem_test_harness
    NEEDS tandem-c++ tandem_sycl tandemd tandem)
endif()

pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
tandem_test(examples_test SOURCES examples_test.cpp LIBRARIES tandem_test_harness PkgConfig::stb
  NEEDS vector_add nbody heat_equation image_pipeline conjugate_gradients cascade tandem)

find_package(OpenCL REQUIRED)
find_program(SPIRV_AS spirv-as REQUIRED)
# The one that Debian's python3-pyopencl belongs to.
set(python /usr/bin/python3)

add_custom_command(OUTPUT constant.spv
  COMMAND ${SPIRV_AS} --target-env spv1.1 ${CMAKE_CURRENT_SOURCE_DIR}/constant.spvasm -o constant.spv
  DEPENDS constant.spvasm)
add_custom_command(OUTPUT squares.bc
  COMMAND ${CMAKE_C_COMPILER} --target=spir64 -cl-std=CL1.2 -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/squares.cl
          -o squares.bc
  DEPENDS squares.cl)
add_custom_command(OUTPUT relay.spv
  COMMAND ${CMAKE_C_COMPILER} --target=spirv64v1.2 -cl-std=CL2.0 -O0 -fintegrated-objemitter
          -c ${CMAKE_CURRENT_SOURCE_DIR}/relay.cl -o relay.spv
  DEPENDS relay.cl)

add_executable(opencl_test
  chains_test.cpp command_buffer_test.cpp events_test.cpp memory_test.cpp pipes_test.cpp platform_test.cpp programs_test.cpp
  svm_test.cpp constant.spv relay.spv squares.bc)
target_link_libraries(opencl_test PRIVATE OpenCL::OpenCL GTest::gmock GTest::gtest_main)
target_compile_definitions(opencl_test PRIVATE TANDEM_SAMPLES="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(opencl_test PRIVATE -O0)
set_target_properties(opencl_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(opencl_test tandem_opencl with-daemon)

set(environment OCL_ICD_VENDORS=${PROJECT_BINARY_DIR}/etc/OpenCL/vendors PYOPENCL_NO_CACHE=1)

# Runs a command against a daemon of its own; the arguments are with-daemon's.
function(add_opencl_run name)
  add_test(NAME ${name} COMMAND with-daemon ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endfunction()

add_opencl_run(opencl_test $<TARGET_FILE:opencl_test>)
add_opencl_run(opencl_test_devices --config "[devices]\ntest_devices = 1\n" $<TARGET_FILE:opencl_test>)
add_opencl_run(opencl_test_tls --tls $<TARGET_FILE:opencl_test>)

# Programs from elsewhere, which a sanitizer's library cannot be loaded into.
if(NOT TANDEM_SANITIZE)
  tandem_test(opencl_library_test SOURCES library_test.cpp LIBRARIES tandem_messages tandem_test_harness
    NEEDS tandem_opencl tandemd)
  target_compile_definitions(opencl_library_test PRIVATE TANDEM_PYTHON="${python}")
  set_tests_properties(opencl_library_test PROPERTIES ENVIRONMENT "${environment}")

  add_opencl_run(opencl_clinfo clinfo)
  add_opencl_run(opencl_clpeak clpeak --kernel-latency)
  add_opencl_run(opencl_clblast_axpy clblast_test_xaxpy -q)
  add_opencl_run(opencl_clblast_dot_tls --tls clblast_test_xdot -q)
  add_opencl_run(opencl_pyopencl ${python} ${CMAKE_CURRENT_SOURCE_DIR}/pyopencl_test.py)
  add_opencl_run(opencl_pyopencl_tls --tls ${python} ${CMAKE_CURRENT_SOURCE_DIR}/pyopencl_test.py)
  set(trace_test --config "[devices]\ntest_devices = 1\n" ${python} ${CMAKE_CURRENT_SOURCE_DIR}/trace_test.py)
  add_opencl_run(opencl_trace ${trace_test})
  add_opencl_run(opencl_trace_tls --tls ${trace_test} -k crash -k track)
  # These two exit with 0 whatever happens.
  set_tests_properties(opencl_clinfo PROPERTIES
    PASS_REGULAR_EXPRESSION "work group size multiple \\(kernel\\) +[1-9]" FAIL_REGULAR_EXPRESSION "error -|mismatch")
  set_tests_properties(opencl_clpeak PROPERTIES PASS_REGULAR_EXPRESSION "Kernel launch latency : [0-9.]+ us")
endif()

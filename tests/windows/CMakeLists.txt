# Programs for Windows, which Wine runs against the daemon of the Linux build.
function(add_wine_run name)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-wine ${PROJECT_BINARY_DIR} ${TANDEM_LINUX_BUILD}/tests/with-daemon --tls ${ARGN})
  # Each run ends the Wine server that all share.
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 RESOURCE_LOCK wine)
endfunction()

# add_sycl_suite(NAME SOURCES...)
function(add_sycl_suite name)
  # The processor stands in for MinGW's fma, which rounds twice, and for its _Float16, which does not fit clang's.
  tandem_sycl_program(${name}
    SOURCES ${ARGN} OPTIONS -O0 -mfma -mf16c LIBRARIES GTest::gtest_main FOLDER ${PROJECT_BINARY_DIR}/tests)
  add_wine_run(${name} wine $<TARGET_FILE:${name}>)
endfunction()

add_sycl_suite(layout_test layout_test.cpp other_file.cpp)

# The suites of the Linux build, with the lists that it has.
include(../sycl/suites.cmake)
foreach(suite sycl_conformance sycl_graphs)
  list(TRANSFORM ${suite}_sources PREPEND ../sycl/)
  add_sycl_suite(${suite} ${${suite}_sources})
endforeach()

# These trust the host's maths, and MinGW's casinf and cosl are imprecise near their zeros.
set_tests_properties(sycl_conformance PROPERTIES
  ENVIRONMENT GTEST_FILTER=-*HasTheInverseFunctionsOfComplexNumbers*:*IsPreciseInDouble*)

# add_plain_suite(NAME SOURCE LIBRARIES...)
function(add_plain_suite name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_wine_run(${name} wine $<TARGET_FILE:${name}>)
endfunction()

add_plain_suite(icd_test icd_test.cpp tandem_opencl_headers)
add_plain_suite(libraries_test ../libraries/libraries_test.cpp tandem_sycl)

tandem_sycl_program(timings SOURCES timings.cpp FOLDER ${PROJECT_BINARY_DIR}/tests)
add_wine_run(programs_test /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.py -v)
set_tests_properties(programs_test PROPERTIES
  ENVIRONMENT "WINDOWS_BUILD=${PROJECT_BINARY_DIR};LINUX_BUILD=${TANDEM_LINUX_BUILD}")

tandem_library(tandem_code_object SOURCES code_object.cpp PRIVATE tandem_llvm)

# A stand-in for libamdhip64 of each major version. Callers know its functions by CUDA's types, not HIP's.
add_library(hip_stand_in OBJECT stand_in/entry_points.cpp stand_in/runtime.cpp)
target_compile_options(hip_stand_in PUBLIC -O0 -fno-sanitize=function)
foreach(major 5 6 7)
  add_library(hip_stand_in_${major} MODULE stand_in/version.cpp)
  target_compile_definitions(hip_stand_in_${major} PRIVATE HIP_VERSION=${major}0221153)
  target_link_libraries(hip_stand_in_${major} PRIVATE hip_stand_in tandem_code_object)
  set_target_properties(hip_stand_in_${major} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

add_library(nvml_stand_in MODULE stand_in/nvml.cpp)
set_target_properties(nvml_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

find_library(COMGR_LIBRARY amd_comgr REQUIRED)
tandem_test(gpu_codegen_test
  SOURCES codegen_test.cpp comgr.cpp
  LIBRARIES ${COMGR_LIBRARY} tandem_code_object tandem_test_kernels tandem_support
  NEEDS sycl_conformance)
target_compile_definitions(gpu_codegen_test PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  CONFORMANCE_FOLDER="${PROJECT_BINARY_DIR}/tests/sycl/bitcode/sycl_conformance")

tandem_test(gpu_tiling_test
  SOURCES tiling_test.cpp ../cpu/random_kernel.cpp
  LIBRARIES tandem_cpu_test_kernel tandem_gpu_codegen)

tandem_test(gpu_device_test
  SOURCES contest_test.cpp grid_test.cpp hip_headers_test.cpp hip_test.cpp keeper_test.cpp kernel_test.cpp
          memory_test.cpp opencl_test.cpp rig.cpp ../cpu/random_kernel.cpp sensors_test.cpp
  LIBRARIES tandem_cpu_test_kernel tandem_devices tandem_gpu_device tandem_opencl_device tandem_test_device
            tandem_test_harness tandem_translated_arguments
  NEEDS hip_stand_in_5 hip_stand_in_6 hip_stand_in_7 nvml_stand_in tandem_opencl)

if(NOT TANDEM_SANITIZE)
  add_test(NAME gpu_device_test_opencl
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-opencl $<TARGET_FILE:gpu_device_test> --gtest_filter=Opencl.*:*/opencl*)
  set_tests_properties(gpu_device_test_opencl PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
endif()

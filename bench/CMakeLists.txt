set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
find_package(OpenCL REQUIRED)

# The workers look for these beside themselves.
foreach(source graphs.cl kernels.cl pipelines.cl batch1.cl batch2.cl batch3.cl batch4.cl batch5.cl batch6.cl
               batch7.cl)
  configure_file(${source} ${source} COPYONLY)
endforeach()

tandem_library(bench_workloads SOURCES batches.cpp pipelines.cpp workloads.cpp)
tandem_library(bench_worker SOURCES worker.cpp PUBLIC bench_workloads)

add_executable(opencl_worker opencl_runtime.cpp)
target_link_libraries(opencl_worker PRIVATE bench_worker OpenCL::OpenCL)
# The peers bring a newer libstdc++, which they cannot load if the system's is there first.
target_link_options(opencl_worker PRIVATE -static-libstdc++)

tandem_sycl_program(sycl_worker SOURCES sycl_runtime.cpp LIBRARIES bench_worker)

add_executable(compare compare.cpp)
target_link_libraries(compare PRIVATE bench_workloads CLI11::CLI11 fmt::fmt)
target_compile_options(compare PRIVATE -O0)

add_custom_target(benchmarks DEPENDS compare opencl_worker sycl_worker tandem_opencl tandemd)

add_executable(daemon_costs daemon_costs.cpp)
target_link_libraries(daemon_costs PRIVATE tandem_client_core tandem_test_harness)
add_dependencies(daemon_costs tandemd)

tandem_sycl_program(graphs SOURCES graphs.cpp)
add_dependencies(graphs tandemd)

tandem_sycl_program(idioms SOURCES idioms.cpp)
add_dependencies(idioms tandemd)

tandem_sycl_program(shared_memory SOURCES shared_memory.cpp)
add_dependencies(shared_memory tandemd)

add_executable(pipe_rates pipe_rates.cpp)
target_link_libraries(pipe_rates PRIVATE OpenCL::OpenCL)
target_link_options(pipe_rates PRIVATE -static-libstdc++)

add_executable(sharing sharing.cpp)
target_link_libraries(sharing PRIVATE tandem_client_core tandem_test_harness)
target_compile_options(sharing PRIVATE -O0)
add_dependencies(sharing tandem tandemd)

add_executable(bandwidth bandwidth.cpp)
target_link_libraries(bandwidth PRIVATE Threads::Threads)
target_compile_options(bandwidth PRIVATE -march=native)

tandem_sycl_program(balance SOURCES balance.cpp)
add_dependencies(balance tandemd)

add_executable(simulate simulate.cpp)
target_link_libraries(simulate PRIVATE tandem_simulator)

find_package(TBB QUIET)
if(TBB_FOUND)
  add_executable(libraries EXCLUDE_FROM_ALL libraries.cpp)
  target_link_libraries(libraries PRIVATE tandem_sycl tandem_host_libraries TBB::tbb fmt::fmt ${CMAKE_DL_LIBS})
  add_dependencies(libraries tandemd with-daemon)
endif()

add_executable(amd_registers EXCLUDE_FROM_ALL amd_registers.cpp)
target_link_libraries(amd_registers PRIVATE tandem_code_object tandem_test_kernels tandem_test_harness)
target_compile_definitions(amd_registers PRIVATE TANDEM_DEVICE_CLANG="${DEVICE_CLANG}")
target_compile_options(amd_registers PRIVATE -O0)

add_executable(bare_stream EXCLUDE_FROM_ALL bare_stream.cpp)
target_link_libraries(bare_stream PRIVATE tandem_service tandem_support)
add_library(slow_threads MODULE EXCLUDE_FROM_ALL slow_threads.cpp)
add_executable(wire EXCLUDE_FROM_ALL wire.cpp)
target_link_libraries(wire PRIVATE tandem_client_core tandem_test_harness)
add_dependencies(wire bare_stream benchmarks slow_threads tandem)

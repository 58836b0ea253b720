# The sources of the suites that tests/windows also builds.
set(sycl_conformance_sources
  bfloat16_test.cpp builtins_test.cpp host_test.cpp kernel_test.cpp memory_test.cpp output_test.cpp pipe_test.cpp
  reduction_test.cpp runtime_test.cpp shared_memory_test.cpp sub_group_test.cpp wide_types_test.cpp)
set(sycl_graphs_sources decision_test.cpp graph_test.cpp random_recordings_test.cpp stream_test.cpp)

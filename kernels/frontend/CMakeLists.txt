find_library(CLANG_LIBRARY clang-cpp HINTS ${LLVM_LIBRARY_DIR} REQUIRED)

tandem_library(tandem_frontend
  SOURCES argument_block.cpp arithmetic.cpp build.cpp call_graph.cpp canonical.cpp display_name.cpp
          entry_point.cpp extract.cpp facts.cpp opencl.cpp opencl_options.cpp small_arrays.cpp
  PUBLIC tandem_compile_messages
  PRIVATE tandem_device_library tandem_portable ${CLANG_LIBRARY})

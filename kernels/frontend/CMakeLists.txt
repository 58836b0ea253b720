find_library(CLANG_LIBRARY clang-cpp HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(SPIRV_TOOLS_LIBRARY SPIRV-Tools REQUIRED)
# A path that is given may also start from the installation's root.
find_program(SPIRV_TRANSLATOR llvm-spirv-15 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)

tandem_library(tandem_frontend
  SOURCES argument_block.cpp arithmetic.cpp build.cpp call_graph.cpp canonical.cpp display_name.cpp
          entry_point.cpp extract.cpp facts.cpp generic_pointers.cpp includes.cpp link.cpp opencl.cpp
          opencl_options.cpp pipes.cpp printing.cpp signature.cpp small_arrays.cpp spir.cpp spirv.cpp spirv_quirks.cpp
          sycl_queries.cpp sycl_constants.cpp
  PUBLIC tandem_compile_messages
  PRIVATE tandem_device_library tandem_portable tandem_program_formats tandem_support ${CLANG_LIBRARY}
          ${SPIRV_TOOLS_LIBRARY})
set_source_files_properties(spirv.cpp PROPERTIES COMPILE_DEFINITIONS TANDEM_SPIRV_TRANSLATOR="${SPIRV_TRANSLATOR}")
set_source_files_properties(spirv_quirks.cpp PROPERTIES COMPILE_DEFINITIONS SPV_ENABLE_UTILITY_CODE)

tandem_library(tandem_compiler_server
  SOURCES cache.cpp command_line.cpp identity.cpp server.cpp subprocess.cpp
  PUBLIC tandem_compile_messages tandem_support)
# The names that the linker uses are absent from a machine that only runs the daemon.
file(REAL_PATH ${LLVM_LIBRARY_DIR}/libLLVM.so llvm_file)
file(REAL_PATH ${CLANG_LIBRARY} clang_file)
set_source_files_properties(identity.cpp PROPERTIES COMPILE_DEFINITIONS
  "TANDEM_LLVM_LIBRARY=\"${llvm_file}\";TANDEM_CLANG_LIBRARY=\"${clang_file}\"")

add_executable(tandem-compiler-llvm llvm_main.cpp)
target_link_libraries(tandem-compiler-llvm PRIVATE tandem_compiler_server tandem_kernels tandem_llvm)

add_executable(tandem-compiler main.cpp)
target_link_libraries(tandem-compiler PRIVATE tandem_compiler_server)
add_dependencies(tandem-compiler tandem-compiler-llvm)
set_target_properties(tandem-compiler tandem-compiler-llvm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TANDEM_LIBEXEC})

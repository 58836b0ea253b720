tandem_library(tandem_compiler_server
  SOURCES cache.cpp identity.cpp server.cpp subprocess.cpp
  PUBLIC tandem_compile_messages tandem_support
  PRIVATE tandem_llvm)

add_executable(tandem-compiler main.cpp)
target_link_libraries(tandem-compiler PRIVATE tandem_compiler_server tandem_kernels tandem_llvm)
set_target_properties(tandem-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TANDEM_LIBEXEC})

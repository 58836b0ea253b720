tandem_protos(tandem_compile_messages ROOT ${PROJECT_SOURCE_DIR} FILES kernels/compile.proto PUBLIC tandem_messages)

add_library(tandem_llvm INTERFACE)
target_include_directories(tandem_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tandem_llvm INTERFACE LLVM)

add_subdirectory(portable)
add_subdirectory(frontend)
add_subdirectory(cpu)
add_subdirectory(gpu)

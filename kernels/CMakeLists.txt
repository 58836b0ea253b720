tandem_protos(tandem_compile_messages ROOT ${PROJECT_SOURCE_DIR} FILES kernels/compile.proto PUBLIC tandem_messages)

add_subdirectory(portable)
add_subdirectory(library)
add_subdirectory(frontend)
add_subdirectory(fusion)
add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(spirv)

tandem_library(tandem_kernels
  SOURCES compile.cpp
  PUBLIC tandem_compile_messages
  PRIVATE tandem_cpu_codegen tandem_frontend tandem_fusion tandem_gpu_codegen tandem_portable tandem_spirv_codegen)

tandem_library(tandem_spirv_codegen
  SOURCES generate.cpp integers.cpp legalise.cpp parameters.cpp
  PRIVATE tandem_frontend tandem_gpu_codegen tandem_translation)

tandem_library(tandem_translation SOURCES translation.cpp PUBLIC tandem_portable)

tandem_library(tandem_gpu_codegen
  SOURCES address_spaces.cpp entry.cpp generate.cpp unrolling.cpp
  PUBLIC tandem_portable
  PRIVATE tandem_translation)

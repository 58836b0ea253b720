tandem_library(tandem_translation SOURCES translation.cpp PUBLIC tandem_portable)

tandem_library(tandem_gpu_codegen
  SOURCES address_spaces.cpp addresses.cpp entry.cpp gathering.cpp generate.cpp interior.cpp jam.cpp proposals.cpp
          tiling.cpp unrolling.cpp waves.cpp wipe.cpp
  PUBLIC tandem_portable
  PRIVATE tandem_translation)

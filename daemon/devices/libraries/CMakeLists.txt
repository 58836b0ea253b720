# Debian ships pocketfft, which is one header under a BSD licence, only inside gemmi-dev.
find_path(POCKETFFT_FOLDER pocketfft_hdronly.h PATH_SUFFIXES gemmi/third_party pocketfft REQUIRED)

tandem_library(tandem_host_libraries SOURCES host_blas.cpp host_fft.cpp PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_include_directories(tandem_host_libraries SYSTEM PRIVATE ${POCKETFFT_FOLDER})

tandem_library(tandem_routines
  SOURCES factor_steps.cpp fourier_steps.cpp product_steps.cpp routine.cpp steps.cpp
  PUBLIC tandem_variants tandem_host_libraries
  PRIVATE fmt::fmt)

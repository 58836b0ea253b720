tandem_test(vectoriser_test
  SOURCES cpu_kernel.cpp footprints_test.cpp random_kernel.cpp random_kernels_test.cpp vectoriser_test.cpp
  LIBRARIES tandem_kernels tandem_variants tandem_support ${CMAKE_DL_LIBS})

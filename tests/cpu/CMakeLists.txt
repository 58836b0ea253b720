tandem_test(vectoriser_test
  SOURCES cpu_kernel.cpp random_kernel.cpp random_kernels_test.cpp vectoriser_test.cpp
  LIBRARIES tandem_kernels tandem_support ${CMAKE_DL_LIBS})

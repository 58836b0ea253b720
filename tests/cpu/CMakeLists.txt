tandem_test(vectoriser_test
  SOURCES cpu_kernel.cpp random_kernel.cpp random_kernels_test.cpp vectoriser_test.cpp
  LIBRARIES tandem_kernels tandem_variants tandem_support ${CMAKE_DL_LIBS})

tandem_test(footprints_test
  SOURCES cpu_kernel.cpp footprints_test.cpp patterns_test.cpp random_indices.cpp random_kernel.cpp
          random_patterns_test.cpp
  LIBRARIES tandem_kernels tandem_portable tandem_variants tandem_support ${CMAKE_DL_LIBS})

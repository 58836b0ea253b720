tandem_library(tandem_cpu_test_kernel SOURCES cpu_kernel.cpp PUBLIC tandem_test_kernels tandem_support ${CMAKE_DL_LIBS})

tandem_test(vectoriser_test
  SOURCES random_kernel.cpp random_kernels_test.cpp vectoriser_test.cpp
  LIBRARIES tandem_cpu_test_kernel tandem_variants)

tandem_test(footprints_test
  SOURCES footprints_test.cpp patterns_test.cpp random_indices.cpp random_kernel.cpp
          random_patterns_test.cpp
  LIBRARIES tandem_cpu_test_kernel tandem_portable tandem_variants)

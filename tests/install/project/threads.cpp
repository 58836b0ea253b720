// Host code that uses OpenMP.
#include <omp.h>

#include <cstdio>

int main() {
#pragma omp parallel num_threads(3)
#pragma omp single
  std::printf("%d threads\n", omp_get_num_threads());
}

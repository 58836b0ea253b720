// Has no kernel, so any compiler will do. The product needs the daemon's BLAS.
#include <iostream>
#include <oneapi/math.hpp>

#include "squares.hpp"

int main() try {
  sycl::queue queue;
  sycl::buffer<float> matrix{sycl::range(4)};
  sycl::buffer<float> product{sycl::range(4)};
  fill_with_squares(queue, matrix);
  constexpr auto plain = oneapi::math::transpose::nontrans;
  oneapi::math::blas::row_major::gemm(queue, plain, plain, 2, 2, 2, 1.0F, matrix, 2, matrix, 2, 0.0F, product, 2);
  for (const float value : sycl::host_accessor(product, sycl::read_only)) {
    std::cout << value << ' ';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

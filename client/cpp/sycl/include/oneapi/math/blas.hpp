#pragma once

#include <oneapi/math/exceptions.hpp>
#include <oneapi/math/types.hpp>

namespace oneapi::math {
namespace detail {

struct Vector {
  Memory memory;
  std::int64_t increment;
};

struct Matrix {
  Memory memory;
  std::int64_t pitch;
  transpose form = transpose::N;
  std::int64_t stride = 0;
};

struct GemmSizes {
  std::int64_t m, n, k;
  std::int64_t batch = 1;
};

// Scalars have the type that is named.
sycl::event gemm(sycl::queue& queue, layout order, Element type, GemmSizes sizes, const void* alpha, const Matrix& a,
                 const Matrix& b, const void* beta, const Matrix& c, Events after);
sycl::event gemv(sycl::queue& queue, layout order, Element type, std::int64_t m, std::int64_t n, const void* alpha,
                 const Matrix& a, const Vector& x, const void* beta, const Vector& y, Events after);
sycl::event axpy(sycl::queue& queue, Element type, std::int64_t n, const void* alpha, const Vector& x, const Vector& y,
                 Events after);
sycl::event dot(sycl::queue& queue, Element type, Element result_type, bool conjugates, std::int64_t n, const Vector& x,
                const Vector& y, Memory result, Events after);
sycl::event nrm2(sycl::queue& queue, Element type, std::int64_t n, const Vector& x, Memory result, Events after);

/// Copies an array that may lie in USM, in which case it first waits for the commands that precede it.
void read_array(sycl::queue& queue, void* destination, const void* source, std::size_t bytes, Events after);

template <typename T>
std::vector<T> read_array(sycl::queue& queue, const T* source, std::int64_t count, Events after) {
  if (count < 0) {
    throw invalid_argument("BLAS", "gemm_batch", "group_count or a group's size is negative");
  }
  std::vector<T> values(static_cast<std::size_t>(count));
  // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion): T may be a pointer.
  read_array(queue, values.data(), source, values.size() * sizeof(T), after);
  return values;
}

template <typename T, typename Result>
constexpr Element dot_result() {
  static_assert(std::is_floating_point_v<T> && (std::is_same_v<Result, T> || std::is_same_v<Result, double>),
                "dot takes real vectors, and gives their own type or double; complex ones have dotc and dotu");
  return number_of<Result>();
}

}  // namespace detail

namespace blas {

inline namespace column_major {
inline constexpr layout namespace_layout = layout::col_major;
#include <oneapi/math/blas_routines.inc>
}  // namespace column_major

namespace row_major {
inline constexpr layout namespace_layout = layout::row_major;
#include <oneapi/math/blas_routines.inc>  // NOLINT(readability-duplicate-include)
}  // namespace row_major

}  // namespace blas
}  // namespace oneapi::math

// Matrices are column-major. getrf and potrf wait for their result, so that they can throw lapack::computation_error.
#pragma once

#include <oneapi/math/exceptions.hpp>
#include <oneapi/math/types.hpp>

namespace oneapi::math {
namespace detail {

/// A factorisation's status passes through its scratchpad.
inline constexpr std::int64_t scratchpad_elements = 1;

sycl::event getrf(sycl::queue& queue, Element type, std::int64_t m, std::int64_t n, Memory a, std::int64_t lda,
                  Memory ipiv, Memory scratchpad, std::int64_t scratchpad_size, Events after);
sycl::event getrs(sycl::queue& queue, Element type, transpose trans, std::int64_t n, std::int64_t nrhs, Memory a,
                  std::int64_t lda, Memory ipiv, Memory b, std::int64_t ldb, Events after);
sycl::event potrf(sycl::queue& queue, Element type, uplo triangle, std::int64_t n, Memory a, std::int64_t lda,
                  Memory scratchpad, std::int64_t scratchpad_size, Events after);
sycl::event potrs(sycl::queue& queue, Element type, uplo triangle, std::int64_t n, std::int64_t nrhs, Memory a,
                  std::int64_t lda, Memory b, std::int64_t ldb, Events after);

}  // namespace detail

namespace lapack {

template <typename T>
std::int64_t getrf_scratchpad_size(sycl::queue& /*queue*/, std::int64_t /*m*/, std::int64_t /*n*/,
                                   std::int64_t /*lda*/) {
  return detail::scratchpad_elements;
}
template <typename T>
sycl::event getrf(sycl::queue& queue, std::int64_t m, std::int64_t n, T* a, std::int64_t lda, std::int64_t* ipiv,
                  detail::Given<T>* scratchpad, std::int64_t scratchpad_size,
                  const std::vector<sycl::event>& dependencies = {}) {
  return detail::getrf(queue, detail::number_of<T>(), m, n, a, lda, ipiv, scratchpad, scratchpad_size, dependencies);
}
template <typename T>
void getrf(sycl::queue& queue, std::int64_t m, std::int64_t n, sycl::buffer<T>& a, std::int64_t lda,
           sycl::buffer<std::int64_t>& ipiv, sycl::buffer<T>& scratchpad, std::int64_t scratchpad_size) {
  detail::getrf(queue, detail::number_of<T>(), m, n, a, lda, ipiv, scratchpad, scratchpad_size, {});
}

template <typename T>
std::int64_t getrs_scratchpad_size(sycl::queue& /*queue*/, transpose /*trans*/, std::int64_t /*n*/,
                                   std::int64_t /*nrhs*/, std::int64_t /*lda*/, std::int64_t /*ldb*/) {
  return detail::scratchpad_elements;
}
template <typename T>
sycl::event getrs(sycl::queue& queue, transpose trans, std::int64_t n, std::int64_t nrhs, const detail::Given<T>* a,
                  std::int64_t lda, const std::int64_t* ipiv, T* b, std::int64_t ldb, detail::Given<T>* /*scratchpad*/,
                  std::int64_t /*scratchpad_size*/, const std::vector<sycl::event>& dependencies = {}) {
  return detail::getrs(queue, detail::number_of<T>(), trans, n, nrhs, a, lda, ipiv, b, ldb, dependencies);
}
template <typename T>
void getrs(sycl::queue& queue, transpose trans, std::int64_t n, std::int64_t nrhs, sycl::buffer<T>& a, std::int64_t lda,
           sycl::buffer<std::int64_t>& ipiv, sycl::buffer<T>& b, std::int64_t ldb, sycl::buffer<T>& /*scratchpad*/,
           std::int64_t /*scratchpad_size*/) {
  detail::getrs(queue, detail::number_of<T>(), trans, n, nrhs, a, lda, ipiv, b, ldb, {});
}

template <typename T>
std::int64_t potrf_scratchpad_size(sycl::queue& /*queue*/, uplo /*triangle*/, std::int64_t /*n*/,
                                   std::int64_t /*lda*/) {
  return detail::scratchpad_elements;
}
template <typename T>
sycl::event potrf(sycl::queue& queue, uplo triangle, std::int64_t n, T* a, std::int64_t lda,
                  detail::Given<T>* scratchpad, std::int64_t scratchpad_size,
                  const std::vector<sycl::event>& dependencies = {}) {
  return detail::potrf(queue, detail::number_of<T>(), triangle, n, a, lda, scratchpad, scratchpad_size, dependencies);
}
template <typename T>
void potrf(sycl::queue& queue, uplo triangle, std::int64_t n, sycl::buffer<T>& a, std::int64_t lda,
           sycl::buffer<T>& scratchpad, std::int64_t scratchpad_size) {
  detail::potrf(queue, detail::number_of<T>(), triangle, n, a, lda, scratchpad, scratchpad_size, {});
}

template <typename T>
std::int64_t potrs_scratchpad_size(sycl::queue& /*queue*/, uplo /*triangle*/, std::int64_t /*n*/, std::int64_t /*nrhs*/,
                                   std::int64_t /*lda*/, std::int64_t /*ldb*/) {
  return detail::scratchpad_elements;
}
template <typename T>
sycl::event potrs(sycl::queue& queue, uplo triangle, std::int64_t n, std::int64_t nrhs, const detail::Given<T>* a,
                  std::int64_t lda, T* b, std::int64_t ldb, detail::Given<T>* /*scratchpad*/,
                  std::int64_t /*scratchpad_size*/, const std::vector<sycl::event>& dependencies = {}) {
  return detail::potrs(queue, detail::number_of<T>(), triangle, n, nrhs, a, lda, b, ldb, dependencies);
}
template <typename T>
void potrs(sycl::queue& queue, uplo triangle, std::int64_t n, std::int64_t nrhs, sycl::buffer<T>& a, std::int64_t lda,
           sycl::buffer<T>& b, std::int64_t ldb, sycl::buffer<T>& /*scratchpad*/, std::int64_t /*scratchpad_size*/) {
  detail::potrs(queue, detail::number_of<T>(), triangle, n, nrhs, a, lda, b, ldb, {});
}

}  // namespace lapack
}  // namespace oneapi::math

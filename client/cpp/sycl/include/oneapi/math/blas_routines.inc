// The routines of blas::column_major and blas::row_major, which differ only in `namespace_layout`.

template <typename T>
sycl::event gemm_batch(sycl::queue& queue, transpose transa, transpose transb, std::int64_t m, std::int64_t n,
                       std::int64_t k, detail::Given<T> alpha, const detail::Given<T>* a, std::int64_t lda,
                       std::int64_t stride_a, const detail::Given<T>* b, std::int64_t ldb, std::int64_t stride_b,
                       detail::Given<T> beta, T* c, std::int64_t ldc, std::int64_t stride_c, std::int64_t batch_size,
                       const std::vector<sycl::event>& dependencies = {}) {
  return detail::gemm(queue, namespace_layout, detail::number_of<T>(), {m, n, k, batch_size}, &alpha,
                      {a, lda, transa, stride_a}, {b, ldb, transb, stride_b}, &beta, {c, ldc, transpose::N, stride_c},
                      dependencies);
}
template <typename T>
void gemm_batch(sycl::queue& queue, transpose transa, transpose transb, std::int64_t m, std::int64_t n, std::int64_t k,
                detail::Given<T> alpha, sycl::buffer<T, 1>& a, std::int64_t lda, std::int64_t stride_a,
                sycl::buffer<T, 1>& b, std::int64_t ldb, std::int64_t stride_b, detail::Given<T> beta,
                sycl::buffer<T, 1>& c, std::int64_t ldc, std::int64_t stride_c, std::int64_t batch_size) {
  detail::gemm(queue, namespace_layout, detail::number_of<T>(), {m, n, k, batch_size}, &alpha,
               {a, lda, transa, stride_a}, {b, ldb, transb, stride_b}, &beta, {c, ldc, transpose::N, stride_c}, {});
}

template <typename T>
sycl::event gemm(sycl::queue& queue, transpose transa, transpose transb, std::int64_t m, std::int64_t n, std::int64_t k,
                 detail::Given<T> alpha, const detail::Given<T>* a, std::int64_t lda, const detail::Given<T>* b,
                 std::int64_t ldb, detail::Given<T> beta, T* c, std::int64_t ldc,
                 const std::vector<sycl::event>& dependencies = {}) {
  return gemm_batch(queue, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1, dependencies);
}
template <typename T>
void gemm(sycl::queue& queue, transpose transa, transpose transb, std::int64_t m, std::int64_t n, std::int64_t k,
          detail::Given<T> alpha, sycl::buffer<T, 1>& a, std::int64_t lda, sycl::buffer<T, 1>& b, std::int64_t ldb,
          detail::Given<T> beta, sycl::buffer<T, 1>& c, std::int64_t ldc) {
  gemm_batch(queue, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

/// Each product is a node of its own.
template <typename T>
sycl::event gemm_batch(sycl::queue& queue, const transpose* transa, const transpose* transb, const std::int64_t* m,
                       const std::int64_t* n, const std::int64_t* k, const T* alpha, const detail::Given<T>* const* a,
                       const std::int64_t* lda, const detail::Given<T>* const* b, const std::int64_t* ldb,
                       const T* beta, detail::Given<T>* const* c, const std::int64_t* ldc, std::int64_t group_count,
                       const std::int64_t* group_size, const std::vector<sycl::event>& dependencies = {}) {
  const auto read = [&](const auto* array, std::int64_t count) {
    return detail::read_array(queue, array, count, dependencies);
  };
  const auto forms_a = read(transa, group_count), forms_b = read(transb, group_count);
  const auto ms = read(m, group_count), ns = read(n, group_count), ks = read(k, group_count);
  const auto ldas = read(lda, group_count), ldbs = read(ldb, group_count), ldcs = read(ldc, group_count);
  const auto alphas = read(alpha, group_count), betas = read(beta, group_count);
  std::vector<sycl::event> all = dependencies;
  std::size_t group = 0;
  for (const std::int64_t size : read(group_size, group_count)) {
    const std::size_t first = all.size() - dependencies.size();
    const auto as = read(a + first, size), bs = read(b + first, size);
    const auto cs = read(c + first, size);
    for (std::size_t index = 0; index < cs.size(); ++index) {
      all.push_back(gemm(queue, forms_a[group], forms_b[group], ms[group], ns[group], ks[group], alphas[group],
                         as[index], ldas[group], bs[index], ldbs[group], betas[group], cs[index], ldcs[group],
                         dependencies));
    }
    ++group;
  }
  return queue.submit([&](sycl::handler& join) { join.depends_on(all); });
}

template <typename T>
sycl::event gemv(sycl::queue& queue, transpose trans, std::int64_t m, std::int64_t n, detail::Given<T> alpha,
                 const detail::Given<T>* a, std::int64_t lda, const detail::Given<T>* x, std::int64_t incx,
                 detail::Given<T> beta, T* y, std::int64_t incy, const std::vector<sycl::event>& dependencies = {}) {
  return detail::gemv(queue, namespace_layout, detail::number_of<T>(), m, n, &alpha, {a, lda, trans}, {x, incx}, &beta,
                      {y, incy}, dependencies);
}
template <typename T>
void gemv(sycl::queue& queue, transpose trans, std::int64_t m, std::int64_t n, detail::Given<T> alpha,
          sycl::buffer<T, 1>& a, std::int64_t lda, sycl::buffer<T, 1>& x, std::int64_t incx, detail::Given<T> beta,
          sycl::buffer<T, 1>& y, std::int64_t incy) {
  detail::gemv(queue, namespace_layout, detail::number_of<T>(), m, n, &alpha, {a, lda, trans}, {x, incx}, &beta,
               {y, incy}, {});
}

template <typename T>
sycl::event axpy(sycl::queue& queue, std::int64_t n, detail::Given<T> alpha, const detail::Given<T>* x,
                 std::int64_t incx, T* y, std::int64_t incy, const std::vector<sycl::event>& dependencies = {}) {
  return detail::axpy(queue, detail::number_of<T>(), n, &alpha, {x, incx}, {y, incy}, dependencies);
}
template <typename T>
void axpy(sycl::queue& queue, std::int64_t n, detail::Given<T> alpha, sycl::buffer<T, 1>& x, std::int64_t incx,
          sycl::buffer<T, 1>& y, std::int64_t incy) {
  detail::axpy(queue, detail::number_of<T>(), n, &alpha, {x, incx}, {y, incy}, {});
}

template <typename T, typename Result>
sycl::event dot(sycl::queue& queue, std::int64_t n, const T* x, std::int64_t incx, const T* y, std::int64_t incy,
                Result* result, const std::vector<sycl::event>& dependencies = {}) {
  return detail::dot(queue, detail::number_of<T>(), detail::dot_result<T, Result>(), false, n, {x, incx}, {y, incy},
                     result, dependencies);
}
template <typename T, typename Result>
void dot(sycl::queue& queue, std::int64_t n, sycl::buffer<T, 1>& x, std::int64_t incx, sycl::buffer<T, 1>& y,
         std::int64_t incy, sycl::buffer<Result, 1>& result) {
  detail::dot(queue, detail::number_of<T>(), detail::dot_result<T, Result>(), false, n, {x, incx}, {y, incy}, result,
              {});
}

template <typename T>
sycl::event dotc(sycl::queue& queue, std::int64_t n, const T* x, std::int64_t incx, const T* y, std::int64_t incy,
                 T* result, const std::vector<sycl::event>& dependencies = {}) {
  return detail::dot(queue, detail::number_of<T>(), detail::number_of<T>(), true, n, {x, incx}, {y, incy}, result,
                     dependencies);
}
template <typename T>
void dotc(sycl::queue& queue, std::int64_t n, sycl::buffer<T, 1>& x, std::int64_t incx, sycl::buffer<T, 1>& y,
          std::int64_t incy, sycl::buffer<T, 1>& result) {
  detail::dot(queue, detail::number_of<T>(), detail::number_of<T>(), true, n, {x, incx}, {y, incy}, result, {});
}

template <typename T>
sycl::event dotu(sycl::queue& queue, std::int64_t n, const T* x, std::int64_t incx, const T* y, std::int64_t incy,
                 T* result, const std::vector<sycl::event>& dependencies = {}) {
  return detail::dot(queue, detail::number_of<T>(), detail::number_of<T>(), false, n, {x, incx}, {y, incy}, result,
                     dependencies);
}
template <typename T>
void dotu(sycl::queue& queue, std::int64_t n, sycl::buffer<T, 1>& x, std::int64_t incx, sycl::buffer<T, 1>& y,
          std::int64_t incy, sycl::buffer<T, 1>& result) {
  detail::dot(queue, detail::number_of<T>(), detail::number_of<T>(), false, n, {x, incx}, {y, incy}, result, {});
}

template <typename T>
sycl::event nrm2(sycl::queue& queue, std::int64_t n, const T* x, std::int64_t incx, detail::RealOf<T>* result,
                 const std::vector<sycl::event>& dependencies = {}) {
  return detail::nrm2(queue, detail::number_of<T>(), n, {x, incx}, result, dependencies);
}
template <typename T>
void nrm2(sycl::queue& queue, std::int64_t n, sycl::buffer<T, 1>& x, std::int64_t incx,
          sycl::buffer<detail::RealOf<T>, 1>& result) {
  detail::nrm2(queue, detail::number_of<T>(), n, {x, incx}, result, {});
}

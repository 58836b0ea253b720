#include <fmt/core.h>

#include <oneapi/math/blas.hpp>

#include "client/cpp/sycl/math/call.hpp"

namespace oneapi::math::detail {
namespace {

using namespace sycl::detail;

bool is_zero(Element type, const void* value) {
  const auto number = static_cast<wire::Number>(type);
  const auto all_zero = [&](const auto* parts) { return parts[0] == 0 && (!is_complex(number) || parts[1] == 0); };
  return is_double(number) ? all_zero(static_cast<const double*>(value)) : all_zero(static_cast<const float*>(value));
}

Strided strided(const LibraryCall& call, const char* name, Element type, std::int64_t count, const Vector& vector) {
  const ArraySpan operand = call.operand(name, vector.memory, size_of(type), {{count, vector.increment}});
  const bool is_reversed = vector.increment < 0 && count > 0;
  return {operand, operand.address() + (is_reversed ? operand.bytes - size_of(type) : 0), vector.increment};
}

/// One operand of a product.
struct Factor {
  [[nodiscard]] Factor transposed() const {
    Factor other = *this;
    std::swap(other.matrices.row_step, other.matrices.column_step);
    return other;
  }

  ArraySpan operand;
  wire::Matrices matrices;
};

/// The sizes are those that it has in its form. If it is not `used`, only they are checked.
Factor factor(const LibraryCall& call, const char* name, layout order, Element type, const Matrix& matrix,
              GemmSizes sizes, bool used) {
  call.require(matrix.form == transpose::N || matrix.form == transpose::T || matrix.form == transpose::C,
               "a transposition is nontrans, trans or conjtrans");
  const bool is_by_columns = (order == layout::col_major) == (matrix.form == transpose::N);
  if (const std::int64_t least = std::max<std::int64_t>(is_by_columns ? sizes.m : sizes.n, 1); matrix.pitch < least) {
    call.require(false, fmt::format("ld{} is {}, and must be at least {}", name, matrix.pitch, least));
  }
  call.require(matrix.stride >= 0, "a stride is negative");
  wire::Matrices matrices{0, is_by_columns ? 1 : matrix.pitch, is_by_columns ? matrix.pitch : 1, matrix.stride,
                          matrix.form == transpose::C && is_complex(static_cast<wire::Number>(type))};
  const ArraySpan operand = call.operand(
      name, matrix.memory, size_of(type),
      {{sizes.m, matrices.row_step}, {sizes.n, matrices.column_step}, {used ? sizes.batch : 0, matrix.stride}});
  matrices.address = operand.address();
  return {operand, matrices};
}

Factor column(const Strided& vector) { return {vector.operand, {vector.address, vector.step, 0}}; }

sycl::event multiply(LibraryCall& call, Element type, GemmSizes sizes, const void* alpha, const Factor& a,
                     const Factor& b, const void* beta, const Factor& c) {
  // As in BLAS, an operand whose factor is zero is not read.
  const std::int64_t depth = is_zero(type, alpha) ? 0 : sizes.k;
  const wire::Product product{a.matrices,
                              b.matrices,
                              c.matrices,
                              depth,
                              depth > 0 ? scalar_of(type, alpha) : wire::Scalar{},
                              scalar_of(type, beta),
                              !is_zero(type, beta)};
  call.launch({routine_kernel(type, "gemm"), product, sycl::range<3>(sizes.batch, sizes.n, sizes.m)},
              {a.operand, b.operand, c.operand.written()});
  return call.finish();
}

}  // namespace

sycl::event gemm(sycl::queue& queue, layout order, Element type, GemmSizes sizes, const void* alpha, const Matrix& a,
                 const Matrix& b, const void* beta, const Matrix& c, Events after) {
  const auto [m, n, k, batch] = sizes;
  LibraryCall call(queue, "BLAS", batch == 1 ? "gemm" : "gemm_batch", after);
  call.require(std::min({m, n, k, batch}) >= 0, "a size is negative");
  const bool multiplies = m > 0 && n > 0 && !is_zero(type, alpha);
  const Factor left = factor(call, "a", order, type, a, {m, k, 0, batch}, multiplies);
  const Factor right = factor(call, "b", order, type, b, {k, n, 0, batch}, multiplies);
  const Factor result = factor(call, "c", order, type, c, {m, n, 0, batch}, true);
  if (std::min({m, n, batch}) == 0) {
    return call.finish();
  }
  const auto [length, lines] = order == layout::col_major ? std::pair(m, n) : std::pair(n, m);
  call.require(batch == 1 || c.stride >= (lines - 1) * c.pitch + length, "stride_c is less than one result takes");
  return order == layout::col_major ? multiply(call, type, sizes, alpha, left, right, beta, result)
                                    : multiply(call, type, {n, m, k, batch}, alpha, right.transposed(),
                                               left.transposed(), beta, result.transposed());
}

sycl::event gemv(sycl::queue& queue, layout order, Element type, std::int64_t m, std::int64_t n, const void* alpha,
                 const Matrix& a, const Vector& x, const void* beta, const Vector& y, Events after) {
  LibraryCall call(queue, "BLAS", "gemv", after);
  call.require(m >= 0 && n >= 0, "a size is negative");
  call.require(x.increment != 0 && y.increment != 0, "an increment is zero");
  const auto [rows, depth] = a.form == transpose::N ? std::pair(m, n) : std::pair(n, m);
  const bool multiplies = !is_zero(type, alpha);
  const Factor matrix = factor(call, "a", order, type, a, {rows, depth, 0}, multiplies);
  if (m == 0 || n == 0) {
    return call.finish();
  }
  return multiply(call, type, {rows, 1, depth}, alpha, matrix,
                  column(strided(call, "x", type, multiplies ? depth : 0, x)), beta,
                  column(strided(call, "y", type, rows, y)));
}

sycl::event axpy(sycl::queue& queue, Element type, std::int64_t n, const void* alpha, const Vector& x, const Vector& y,
                 Events after) {
  LibraryCall call(queue, "BLAS", "axpy", after);
  call.require(n >= 0, "n is negative");
  call.require(y.increment != 0 || n <= 1, "incy is zero");
  const Strided from = strided(call, "x", type, n, x);
  const Strided to = strided(call, "y", type, n, y);
  if (n > 0 && !is_zero(type, alpha)) {
    const wire::Scalar factor = scalar_of(type, alpha);
    const Macros macros{from.step == 1 && to.step == 1 ? "DENSE=1" : "DENSE=0"};
    call.launch({library_kernel(Source::elementwise, type, macros, "axpy"),
                 block_of(from.address, from.step, to.address, to.step, factor[0], factor[1]), sycl::range<1>(n)},
                {from.operand, to.operand.written()});
  }
  return call.finish();
}

sycl::event dot(sycl::queue& queue, Element type, Element result_type, bool conjugates, std::int64_t n, const Vector& x,
                const Vector& y, Memory result, Events after) {
  LibraryCall call(queue, "BLAS", "dot", after);
  call.require(n >= 0, "n is negative");
  fold(call, type, {conjugates ? "DOT=1" : "DOT=0", "RESULT=" + part_name(result_type)}, n,
       strided(call, "x", type, n, x), strided(call, "y", type, n, y), size_of(result_type),
       call.operand("result", result, size_of(result_type), {}));
  return call.finish();
}

sycl::event nrm2(sycl::queue& queue, Element type, std::int64_t n, const Vector& x, Memory result, Events after) {
  LibraryCall call(queue, "BLAS", "nrm2", after);
  call.require(n >= 0, "n is negative");
  const std::int64_t part_bytes = real_bytes(static_cast<wire::Number>(type));
  fold(call, type, {"NORM"}, n, strided(call, "x", type, n, x), {{}, 0, 1}, 4 * part_bytes,
       call.operand("result", result, part_bytes, {}));
  return call.finish();
}

void read_array(sycl::queue& queue, void* destination, const void* source, std::size_t bytes, Events after) {
  LibraryCall call(queue, "BLAS", "gemm_batch", after);
  call.require(source != nullptr || bytes == 0, "an array is null");
  if (!job().find_allocation(source)) {
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(destination));
    return;
  }
  if (call.is_recorded()) {
    throw unimplemented("BLAS", "gemm_batch", "in a recorded graph, the groups' arrays must be in ordinary memory");
  }
  call.copy(destination, call.operand("an array", source, 1, {{static_cast<std::int64_t>(bytes)}}));
  call.finish().wait();
}

}  // namespace oneapi::math::detail

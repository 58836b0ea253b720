#include <fmt/core.h>

#include <climits>
#include <oneapi/math/lapack.hpp>

#include "client/cpp/sycl/math/call.hpp"

namespace oneapi::math::detail {
namespace {

using namespace sycl::detail;

/// Positions of arguments are LAPACK's own.
class LapackCall : public LibraryCall {
 public:
  LapackCall(sycl::queue& queue, Element type, const char* name, Events after)
      : LibraryCall(queue, "LAPACK", name, after), type_(type), name_(name) {}

  void check_size(const char* name, std::int64_t value, std::int64_t least, std::int64_t position) const {
    if (value < least || value > INT_MAX) {
      require(false, fmt::format("{} is {}, and must be from {} to {}", name, value, least, INT_MAX), position);
    }
  }

  [[nodiscard]] char letter_of(uplo triangle) const {
    require(triangle == uplo::U || triangle == uplo::L, "uplo is neither upper nor lower", 1);
    return triangle == uplo::U ? 'U' : 'L';
  }

  [[nodiscard]] ArraySpan matrix(const std::string& name, Memory memory, std::int64_t rows, std::int64_t columns,
                                 std::int64_t pitch, std::int64_t pitch_position) const {
    check_size(("ld" + name).c_str(), pitch, std::max<std::int64_t>(rows, 1), pitch_position);
    return operand(name.c_str(), memory, size_of(type_), {{rows}, {columns, pitch}});
  }

  /// Waits, unless it is being recorded.
  sycl::event factorise(wire::Factors factors, const ArraySpan& a, const ArraySpan& pivots, Memory scratchpad,
                        std::int64_t scratchpad_size, std::int64_t size_position, const char* breakdown) {
    if (scratchpad_size < scratchpad_elements) {
      throw lapack::invalid_argument(name_, "the scratchpad is too small", -size_position, scratchpad_elements);
    }
    if (a.bytes == 0) {
      return finish();
    }
    std::int32_t info = 0;
    const ArraySpan status = is_recorded() ? ArraySpan() : operand("scratchpad", scratchpad, sizeof info, {}).written();
    factors.matrix = words(a.written(), true);
    factors.pivots = words(pivots.written(), false);
    factors.result = words(status, false);
    run(factors, {a.written(), pivots.written(), status});
    sycl::event factorised = finish();
    if (status.bytes > 0) {
      copy(&info, ArraySpan{status, false});
      finish().wait();
    }
    if (info != 0) {
      throw lapack::computation_error(name_, fmt::format(fmt::runtime(breakdown), info), info);
    }
    return factorised;
  }

  sycl::event solve(wire::Factors factors, const ArraySpan& a, const ArraySpan& pivots, const ArraySpan& b) {
    if (b.bytes > 0) {
      factors.matrix = words(a, true);
      factors.pivots = words(pivots, true);
      factors.result = words(b.written(), true);
      run(factors, {a, pivots, b.written()});
    }
    return finish();
  }

 private:
  static wire::Words words(const ArraySpan& operand, bool reads) {
    const auto count = static_cast<std::int64_t>(operand.bytes / sizeof(std::uint32_t));
    return {operand.address(), reads ? count : 0, operand.writes ? count : 0};
  }

  void run(const wire::Factors& factors, std::initializer_list<ArraySpan> operands) {
    launch({routine_kernel(type_, name_, sizeof factors), factors, {}}, operands);
  }

  Element type_;
  const char* name_;
};

}  // namespace

sycl::event getrf(sycl::queue& queue, Element type, std::int64_t m, std::int64_t n, Memory a, std::int64_t lda,
                  Memory ipiv, Memory scratchpad, std::int64_t scratchpad_size, Events after) {
  LapackCall call(queue, type, "getrf", after);
  call.check_size("m", m, 0, 1);
  call.check_size("n", n, 0, 2);
  const ArraySpan matrix = call.matrix("a", a, m, n, lda, 4);
  return call.factorise({{}, {}, {}, m, n, lda}, matrix,
                        call.operand("ipiv", ipiv, sizeof(std::int64_t), {{std::min(m, n)}}), scratchpad,
                        scratchpad_size, 7, "the matrix is singular: pivot {} is zero");
}

sycl::event getrs(sycl::queue& queue, Element type, transpose trans, std::int64_t n, std::int64_t nrhs, Memory a,
                  std::int64_t lda, Memory ipiv, Memory b, std::int64_t ldb, Events after) {
  LapackCall call(queue, type, "getrs", after);
  call.require(trans == transpose::N || trans == transpose::T || trans == transpose::C, "trans has no such value", 1);
  call.check_size("n", n, 0, 2);
  call.check_size("nrhs", nrhs, 0, 3);
  const ArraySpan matrix = call.matrix("a", a, n, n, lda, 5);
  const ArraySpan sides = call.matrix("b", b, n, nrhs, ldb, 8);
  return call.solve({{}, {}, {}, n, nrhs, lda, ldb, "NT C"[static_cast<int>(trans)]}, matrix,
                    call.operand("ipiv", ipiv, sizeof(std::int64_t), {{n}}), sides);
}

sycl::event potrf(sycl::queue& queue, Element type, uplo triangle, std::int64_t n, Memory a, std::int64_t lda,
                  Memory scratchpad, std::int64_t scratchpad_size, Events after) {
  LapackCall call(queue, type, "potrf", after);
  const char form = call.letter_of(triangle);
  call.check_size("n", n, 0, 2);
  return call.factorise({{}, {}, {}, n, n, lda, 0, form}, call.matrix("a", a, n, n, lda, 4), {}, scratchpad,
                        scratchpad_size, 6, "the leading minor of order {} is not positive definite");
}

sycl::event potrs(sycl::queue& queue, Element type, uplo triangle, std::int64_t n, std::int64_t nrhs, Memory a,
                  std::int64_t lda, Memory b, std::int64_t ldb, Events after) {
  LapackCall call(queue, type, "potrs", after);
  const char form = call.letter_of(triangle);
  call.check_size("n", n, 0, 2);
  call.check_size("nrhs", nrhs, 0, 3);
  const ArraySpan matrix = call.matrix("a", a, n, n, lda, 5);
  return call.solve({{}, {}, {}, n, nrhs, lda, ldb, form}, matrix, {}, call.matrix("b", b, n, nrhs, ldb, 7));
}

}  // namespace oneapi::math::detail

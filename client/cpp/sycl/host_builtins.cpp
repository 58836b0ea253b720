// The device library's functions, for host code.
#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>
#include <sycl/builtins/maths.hpp>
#include <sycl/stream.hpp>

namespace {

/// Wider than either precision, so the results are rounded once.
using Wide = long double;
constexpr Wide pi = std::numbers::pi_v<Wide>;

[[noreturn]] void refuse() {
  sycl::detail::fail(sycl::errc::invalid, "work-items, barriers and local memory exist only in kernels");
}

Wide wide_rsqrt(Wide x) { return 1 / std::sqrt(x); }
Wide wide_cbrt(Wide x) { return std::cbrt(x); }
Wide wide_exp10(Wide x) { return std::pow(Wide{10}, x); }
Wide wide_asinpi(Wide x) { return std::asin(x) / pi; }
Wide wide_acospi(Wide x) { return std::acos(x) / pi; }
Wide wide_atanpi(Wide x) { return std::atan(x) / pi; }
Wide wide_atan2pi(Wide y, Wide x) { return std::atan2(y, x) / pi; }

// The arguments are reduced exactly, so that the zeros are exact.
Wide wide_sinpi(Wide x) {
  const Wide turn = std::remainder(x, 2);
  const Wide folded = std::abs(turn) > 0.5 ? std::copysign(1, turn) - turn : turn;
  return folded == 0 ? std::copysign(0, x) : std::sin(pi * folded);
}
Wide wide_cospi(Wide x) { return std::sin(pi * (0.5 - std::abs(std::remainder(x, 2)))); }
Wide wide_tanpi(Wide x) { return wide_sinpi(x) / wide_cospi(x); }

Wide wide_powr(Wide x, Wide y) {
  const bool is_undefined = x < 0 || std::isnan(y * std::log(x));
  return is_undefined ? std::numeric_limits<Wide>::quiet_NaN() : std::pow(std::abs(x), y);
}

Wide wide_rootn(Wide x, int degree) {
  const bool is_odd = degree % 2 != 0;
  if (degree == 0 || (x < 0 && !is_odd)) {
    return std::numeric_limits<Wide>::quiet_NaN();
  }
  return std::copysign(std::pow(std::abs(x), 1 / static_cast<Wide>(degree)), is_odd ? x : 1);
}

Wide wide_lgamma_r(Wide x, int& sign) {
  // Gamma changes its sign at each of the poles, which are at zero and the negative integers.
  const bool is_negative = x == 0 ? std::signbit(x) : x < 0 && x != std::floor(x) && std::fmod(std::floor(x), 2) < 0;
  sign = is_negative ? -1 : 1;
  return std::lgamma(x);
}

/// C gives three bits of the quotient, and devices give seven.
Wide wide_remquo(Wide x, Wide y, int& quotient) {
  constexpr int modulus = 128;
  const Wide reduced = std::fmod(x, modulus * y);
  const Wide remainder = std::remainder(x, y);
  quotient = std::isnan(remainder) ? 0 : static_cast<int>(std::lround((reduced - remainder) / y)) % modulus;
  return remainder;
}

}  // namespace

std::uint64_t sycl::detail::new_stream_number() {
  static std::atomic<std::uint64_t> count;
  return count++;
}

extern "C" {

std::uint64_t __tandem_global_id(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_local_id(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_group_id(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_global_size(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_group_size(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_group_count(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_global_offset(std::uint32_t /*dimension*/) { refuse(); }
char* __tandem_local_memory() { refuse(); }
char* __tandem_new_local_memory(std::uint64_t /*bytes*/, std::uint64_t /*alignment*/) { refuse(); }
void __tandem_barrier() { refuse(); }
std::uint32_t __tandem_required_sub_group_size() { refuse(); }
void __tandem_sub_group_barrier(std::uint32_t /*position*/, std::uint32_t /*width*/) { refuse(); }
std::uint32_t __tandem_shuffle_32(std::uint32_t /*position*/, std::uint32_t /*width*/, std::uint32_t /*value*/,
                                  std::uint32_t /*source*/) {
  refuse();
}
std::uint64_t __tandem_shuffle_64(std::uint32_t /*position*/, std::uint32_t /*width*/, std::uint64_t /*value*/,
                                  std::uint32_t /*source*/) {
  refuse();
}

#define TANDEM_DEFINE(name)                                          \
  float __tandem_cl_##name##_f32(float x) { return wide_##name(x); } \
  double __tandem_cl_##name##_f64(double x) { return wide_##name(x); }
TANDEM_OPENCL_UNARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE

#define TANDEM_DEFINE(name)                                                      \
  float __tandem_cl_##name##_f32(float x, float y) { return wide_##name(x, y); } \
  double __tandem_cl_##name##_f64(double x, double y) { return wide_##name(x, y); }
TANDEM_OPENCL_BINARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE

#define TANDEM_DEFINE(Real, suffix)                                                         \
  Real __tandem_cl_pown_##suffix(Real x, int degree) { return std::pow(Wide{x}, degree); }  \
  Real __tandem_cl_rootn_##suffix(Real x, int degree) { return wide_rootn(x, degree); }     \
  Real __tandem_cl_lgamma_r_##suffix(Real x, int* sign) { return wide_lgamma_r(x, *sign); } \
  Real __tandem_cl_remquo_##suffix(Real x, Real y, int* quotient) { return wide_remquo(x, y, *quotient); }
TANDEM_DEFINE(float, f32)
TANDEM_DEFINE(double, f64)
#undef TANDEM_DEFINE

#define TANDEM_DEFINE(name) \
  float __tandem_cl_native_##name##_f32(float x) { return sycl::name(x); }
TANDEM_NATIVE_UNARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE
}

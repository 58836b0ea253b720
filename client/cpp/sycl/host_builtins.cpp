// The device library's functions, for host code.
#include <cmath>
#include <limits>
#include <numbers>
#include <sycl/builtins/maths.hpp>
#include <sycl/exception.hpp>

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

}  // namespace

extern "C" {

std::uint64_t __tandem_global_id(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_local_id(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_group_id(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_global_size(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_group_size(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_group_count(std::uint32_t /*dimension*/) { refuse(); }
std::uint64_t __tandem_global_offset(std::uint32_t /*dimension*/) { refuse(); }
char* __tandem_local_memory() { refuse(); }
void __tandem_barrier() { refuse(); }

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

#define TANDEM_DEFINE(name) \
  float __tandem_cl_native_##name##_f32(float x) { return sycl::name(x); }
TANDEM_NATIVE_UNARY(TANDEM_DEFINE)
#undef TANDEM_DEFINE
}

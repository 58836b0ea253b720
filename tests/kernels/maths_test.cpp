// The device library's maths against the host's long double, with multiply-adds fused and not.
// TANDEM_MATHS_SAMPLES sets the number of inputs for each function, and has the worst errors printed.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>

#include "tests/kernels/harness.hpp"

namespace tandem::kernels::testing {
namespace {

using Exact = long double;

struct Case {
  const char* expression;
  Exact (*exact)(Exact x, Exact y);
  double float_limit;
  double double_limit;
};

// NOLINTNEXTLINE(misc-unused-*): GoogleTest finds it by name.
void PrintTo(const Case& tested, std::ostream* stream) { *stream << tested.expression; }

#define UNARY(name, ...) {#name "(x)", [](Exact x, Exact) { return name##l(x); }, __VA_ARGS__}
#define BINARY(name, ...) {#name "(x, y)", [](Exact x, Exact y) { return name##l(x, y); }, __VA_ARGS__}

Exact powrl(Exact x, Exact y) {
  const bool undefined =
      x < 0 || std::isnan(x) || std::isnan(y) || (y == 0 && (x == 0 || std::isinf(x))) || (x == 1 && std::isinf(y));
  return undefined ? NAN : powl(fabsl(x), y);
}

Exact rsqrtl(Exact x) { return 1 / sqrtl(x); }

Exact sinpil(Exact x) {
  const Exact turn = remainderl(x, 2);
  const Exact nearest_zero = fabsl(turn) > 0.5 ? copysignl(1, turn) - turn : turn;
  return nearest_zero == 0 ? copysignl(0, x) : sinl(nearest_zero * std::numbers::pi_v<Exact>);
}

Exact cospil(Exact x) { return sinpil(0.5L - fabsl(remainderl(x, 2))); }
Exact tanpil(Exact x) { return sinpil(x) / cospil(x); }
Exact asinpil(Exact x) { return asinl(x) / std::numbers::pi_v<Exact>; }
Exact atanpil(Exact x) { return atanl(x) / std::numbers::pi_v<Exact>; }

/// As convert_char_sat does it.
Exact small_integer(Exact y) { return std::isnan(y) ? 0 : truncl(std::clamp(y, -128.0L, 127.0L)); }

Exact rootnl(Exact x, Exact n) {
  const bool is_odd = fmodl(n, 2) != 0;
  return n == 0 || (x < 0 && !is_odd) ? NAN : copysignl(powl(fabsl(x), 1 / n), is_odd ? x : 1);
}

/// With OpenCL's limits in units in the last place.
const Case cases[] = {
    UNARY(exp, 3, 3),
    UNARY(exp2, 3, 3),
    UNARY(exp10, 3, 3),
    UNARY(log, 3, 3),
    UNARY(log2, 3, 3),
    UNARY(log10, 3, 3),
    UNARY(sin, 4, 4),
    UNARY(cos, 4, 4),
    UNARY(tan, 5, 5),
    UNARY(tanh, 5, 5),
    BINARY(pow, 16, 16),
    BINARY(powr, 16, 16),
    UNARY(rsqrt, 2, 2),
    UNARY(sqrt, 3, 0.501),
    UNARY(cbrt, 2, 2),
    UNARY(expm1, 3, 3),
    UNARY(log1p, 2, 2),
    UNARY(asin, 4, 4),
    UNARY(acos, 4, 4),
    UNARY(atan, 5, 5),
    BINARY(atan2, 6, 6),
    UNARY(sinh, 4, 4),
    UNARY(cosh, 4, 4),
    UNARY(asinh, 4, 4),
    UNARY(acosh, 4, 4),
    UNARY(atanh, 5, 5),
    UNARY(erf, 16, 16),
    UNARY(erfc, 16, 16),
    BINARY(hypot, 4, 4),
    BINARY(fmod, 0, 0),
    UNARY(round, 0, 0),
    BINARY(remainder, 0, 0),
    {"sincos(x, &y)", [](Exact x, Exact) { return sinl(x); }, 4, 4},
    {"(sincos(x, &y), y)", [](Exact x, Exact) { return cosl(x); }, 4, 4},
    {"ldexp(x, convert_int_sat(y))",
     [](Exact x, Exact y) { return ldexpl(x, std::isnan(y) ? 0 : std::clamp(y, -1e4L, 1e4L)); }, 0.5, 0.5},
    UNARY(sinpi, 4, 4),
    UNARY(cospi, 4, 4),
    UNARY(tanpi, 6, 6),
    UNARY(asinpi, 5, 5),
    UNARY(atanpi, 5, 5),
    {"pown(x, convert_char_sat(y))", [](Exact x, Exact y) { return powl(x, small_integer(y)); }, 16, 16},
    {"pown(x, 16777219)", [](Exact x, Exact) { return powl(x, 16777219); }, 16, 16},
    {"rootn(x, convert_char_sat(y))", [](Exact x, Exact y) { return rootnl(x, small_integer(y)); }, 16, 16},
    {"remquo(x, y, &quotient)", [](Exact x, Exact y) { return remainderl(x, y); }, 0, 0},
    UNARY(logb, 0, 0),
    UNARY(tgamma, 16, 16),
    BINARY(fdim, 0.501, 0.501),
    {"pow(x, 3)", [](Exact x, Exact) { return powl(x, 3); }, 16, 16},
};

template <typename Real>
double error_in_last_places(Real result, Exact exact) {
  using Limits = std::numeric_limits<Real>;
  if (std::isnan(exact) || std::isnan(result)) {
    return std::isnan(exact) && std::isnan(result) ? 0 : INFINITY;
  }
  if (std::signbit(result) != std::signbit(exact) && (exact == 0 || std::isinf(exact))) {
    return INFINITY;
  }
  const Exact overflow = ldexpl(1, Limits::max_exponent);
  const auto bounded = [&](Exact value) { return fmaxl(-overflow, fminl(overflow, value)); };
  if ((exact == 0 || fabsl(exact) > Limits::max() * Exact{2}) && result != static_cast<Real>(exact)) {
    return INFINITY;
  }
  const int exponent = std::clamp(ilogbl(bounded(exact)), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return ldexpl(fabsl(bounded(result) - bounded(exact)), Limits::digits - 1 - exponent);
}

template <typename Real>
struct Inputs {
  std::vector<Real> x;
  std::vector<Real> y;
};

/// All pairs of special values, then numbers of every magnitude, and those where range reductions are hardest.
template <typename Real>
Inputs<Real> make_inputs(std::size_t count) {
  using Limits = std::numeric_limits<Real>;
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  std::vector<Real> specials;
  for (const Real value : std::initializer_list<Real>{0, 0.5, 1, 2, 3, 0x1p17, 0x1p23 + 1, 0x1p24, Limits::denorm_min(),
                                                      Limits::min(), Limits::max(), INFINITY, NAN}) {
    specials.insert(specials.end(), {value, -value});
  }
  Inputs<Real> inputs;
  for (const Real x : specials) {
    inputs.x.insert(inputs.x.end(), specials.size(), x);
    inputs.y.insert(inputs.y.end(), specials.begin(), specials.end());
  }
  std::mt19937_64 random(1);
  const auto within = [&](double bound) { return std::uniform_real_distribution(-bound, bound)(random); };
  const auto pick = [&]() -> Real {
    switch (random() % 7) {
      case 0: {
        const Real any = std::bit_cast<Real>(static_cast<Bits>(random()));
        return std::isnan(any) ? NAN : any;
      }
      case 1:
        return within(2);
      case 2:
        return within(Limits::max_exponent * 1.2);
      case 3:
        return 1 + within(std::exp2(within(10) - 10));
      case 4:
        return std::round(std::exp2(within(10) + 10)) * std::numbers::pi_v<Exact> / 2;
      case 5:
        return std::round(within(40));
      default:
        return within(std::exp2(within(20)));
    }
  };
  while (inputs.x.size() < count) {
    const Real x = inputs.x.emplace_back(pick());
    // Half of the exponents spread a power over the whole range.
    inputs.y.push_back(random() % 2 == 0 ? pick() : within(Limits::max_exponent * 1.2) / std::log2(std::abs(x)));
  }
  return inputs;
}

template <typename Real>
void check_precision(const Case& tested, const char* type, double limit) {
  static const char* const samples = std::getenv("TANDEM_MATHS_SAMPLES");
  static const Inputs<Real> inputs = make_inputs<Real>(samples == nullptr ? 30'000 : std::stoul(samples));
  const PortableKernel kernel = extract(opencl(fmt::format(R"(
    kernel void apply(global {0}* results, global {0}* xs, global {0}* ys) {{
      size_t i = get_global_id(0);
      {0} x = xs[i], y = ys[i];
      int quotient;
      results[i] = {1};
    }})",
                                                           type, tested.expression)));
  std::vector<Exact> exact(inputs.x.size());
  std::ranges::transform(inputs.x, inputs.y, exact.begin(), tested.exact);
  for (const bool fuse : {true, false}) {
    std::vector<Real> results(exact.size());
    Runnable(kernel, fuse).run(results.size(), results.data(), inputs.x.data(), inputs.y.data());
    std::vector<double> errors(exact.size());
    std::ranges::transform(results, exact, errors.begin(), error_in_last_places<Real>);
    const std::size_t worst = std::ranges::max_element(errors) - errors.begin();
    const std::string report =
        fmt::format("{} {} {}: {:.2f} ULP at x = {}, y = {}, giving {} for {}\n", type, tested.expression,
                    fuse ? "fused" : "unfused", errors[worst], inputs.x[worst], inputs.y[worst], results[worst],
                    static_cast<Real>(exact[worst]));
    EXPECT_LE(errors[worst], limit) << report;
    if (samples != nullptr) {
      fmt::print("{}", report);
    }
  }
}

class Precision : public ::testing::TestWithParam<Case> {};

TEST_P(Precision, InSingle) { check_precision<float>(GetParam(), "float", GetParam().float_limit); }
TEST_P(Precision, InDouble) { check_precision<double>(GetParam(), "double", GetParam().double_limit); }

INSTANTIATE_TEST_SUITE_P(Maths, Precision, ::testing::ValuesIn(cases));

TEST(Maths, ResultsThatPeopleExpectToBeExactAre) {
  alignas(32) std::array<float, 8> results{};
  Runnable(extract(opencl(R"(
    kernel void exact(global float8* out, float zero) {
      *out = (float8)(exp(zero), cos(zero), log(zero + 1), log2(zero + 1024), exp2(zero - 3), pow(zero + 2, zero + 10),
                      pow(zero + 10, zero + 2), tanh(zero + 50));
    })")))
      .run(1, results.data(), 0.0F);
  EXPECT_EQ(results, (std::array<float, 8>{1, 1, 0, 10, 0.125, 1024, 100, 1}));
}

TEST(Maths, CommonFunctionsHaveNoBranchOrTable) {
  const std::string text = text_of(extract(opencl(R"(
    kernel void all(global float4* v, global double* d) {
      *v = exp(*v) + exp2(*v) + exp10(*v) + log(*v) + log2(*v) + log10(*v) + tanh(*v) + pow(*v, v[1]) + powr(*v, v[1]);
      v[2] = atan2(*v, v[1]) + asin(*v) + acos(*v) + asinh(*v) + erf(*v) + erfc(*v) + cbrt(*v) + sinpi(*v);
      *d = exp(*d) + log(*d) + atan(*d) + log1p(*d) + erfc(*d) + cbrt(*d) + cospi(*d);
    })")));
  EXPECT_EQ(text.find(" br "), std::string::npos) << text;
  EXPECT_EQ(text.find(" constant "), std::string::npos);
}

}  // namespace
}  // namespace tandem::kernels::testing

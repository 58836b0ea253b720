// vec, marray and the built-in functions.
#define SYCL_SIMPLE_SWIZZLES

#include <bit>
#include <complex>
#include <numbers>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

using Exact = long double;
constexpr Exact pi = std::numbers::pi_v<Exact>;

// Each is: the call in a kernel, the exact value, and the standard's limit in units of the last place. 0 < x, y < 1.
#define MATHS_CASES(CASE)                                                   \
  CASE(sycl::sqrt(x), std::sqrt(x), 3)                                      \
  CASE(sycl::rsqrt(x), 1 / std::sqrt(x), 2)                                 \
  CASE(sycl::cbrt(x), std::cbrt(x), 2)                                      \
  CASE(sycl::exp(8 * x), std::exp(8 * x), 3)                                \
  CASE(sycl::exp2(x), std::exp2(x), 3)                                      \
  CASE(sycl::exp10(x), std::pow(10, x), 3)                                  \
  CASE(sycl::expm1(x), std::expm1(x), 3)                                    \
  CASE(sycl::log(x), std::log(x), 3)                                        \
  CASE(sycl::log2(x), std::log2(x), 3)                                      \
  CASE(sycl::log10(x), std::log10(x), 3)                                    \
  CASE(sycl::log1p(x), std::log1p(x), 2)                                    \
  CASE(sycl::sin(64 * x), std::sin(64 * x), 4)                              \
  CASE(sycl::cos(64 * x), std::cos(64 * x), 4)                              \
  CASE(sycl::tan(x), std::tan(x), 5)                                        \
  CASE(sycl::sinpi(x), std::sin(pi* x), 4)                                  \
  CASE(sycl::asin(x), std::asin(x), 4)                                      \
  CASE(sycl::acospi(x), std::acos(x) / pi, 5)                               \
  CASE(sycl::atan2(x, -y), std::atan2(x, -y), 6)                            \
  CASE(sycl::tanh(x), std::tanh(x), 5)                                      \
  CASE(sycl::erf(x), std::erf(x), 16)                                       \
  CASE(sycl::tgamma(x), std::tgamma(x), 16)                                 \
  CASE(sycl::pow(x, y), std::pow(x, y), 16)                                 \
  CASE(sycl::powr(x, y), std::pow(x, y), 16)                                \
  CASE(sycl::pown(-x, 3), -x * x * x, 16)                                   \
  CASE(sycl::rootn(-x, 5), -std::pow(x, 0.2L), 16)                          \
  CASE(sycl::hypot(x, y), std::hypot(x, y), 4)                              \
  CASE(sycl::fmod(8 * x, y), std::fmod(8 * x, y), 0)                        \
  CASE(sycl::fma(x, y, x), x* y + x, 0.501)                                 \
  CASE(sycl::ldexp(x, 5), 32 * x, 0)                                        \
  CASE(sycl::round(16 * x), std::round(16 * x), 0)                          \
  CASE(sycl::maxmag(-x, y), x > y ? -x : y, 0)                              \
  CASE(sycl::clamp(x, T{0.25}, T{0.5}), std::clamp<Exact>(x, 0.25, 0.5), 0) \
  CASE(sycl::degrees(x), x * 180 / pi, 2)                                   \
  CASE(std::scalbln(x, 3), 8 * x, 0)                                        \
  CASE(std::exp(x), std::exp(x), 3)                                         \
  CASE(std::abs(std::complex<T>(x, y)), std::hypot(x, y), 4)

#define COMPUTED(call, exact, limit) call,
#define EXACT(call, exact, limit) std::tuple<const char*, Exact, double>{#call, exact, limit},

class Maths : public OnDevice {
 protected:
  template <typename T>
  void check_precision() {
    constexpr size_t count = 203;
    std::mt19937 engine(1);
    const auto input =
        tabulate(count + 1, [&](size_t) { return std::uniform_real_distribution<T>(0.01, 0.99)(engine); });
    const auto evaluate = [](T x, T y) { return std::array{MATHS_CASES(COMPUTED)}; };
    const auto results =
        compute(count, [=, values = upload(input)](size_t i) { return evaluate(values[i], values[i + 1]); });
    for (size_t i = 0; i < count; ++i) {
      const Exact x = input[i];
      const Exact y = input[i + 1];
      const auto on_host = evaluate(x, y);
      size_t column = 0;
      for (const auto& [call, exact, limit] : {MATHS_CASES(EXACT)}) {
        const Exact allowed =
            exact == 0 ? 0 : limit * std::ldexp(Exact{std::numeric_limits<T>::epsilon()}, std::ilogb(exact));
        ASSERT_LE(std::abs(results[i][column] - exact), allowed) << call << " with x = " << x << ", y = " << y;
        ASSERT_LE(std::abs(on_host[column] - exact), allowed) << call << " on the host with x = " << x;
        ++column;
      }
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Every, Maths, testing::Range<size_t>(0, sycl::device::get_devices().size()));

TEST_P(Maths, IsPreciseInFloat) { check_precision<float>(); }

TEST_P(Maths, IsPreciseInDouble) { check_precision<double>(); }

TEST_P(Maths, GivesSecondResultsAndGeometry) {
  const auto results = compute(1, [one = 1.0F](size_t) {
    int exponent = 0;
    float whole = 0;
    float floor = 0;
    sycl::float2 cosine;
    const float mantissa = sycl::frexp(48 * one, &exponent);
    const float fraction = sycl::modf(-2.25F * one, &whole);
    const float above = sycl::fract(-2.25F * one, sycl::private_ptr<float>(&floor));
    const sycl::float2 sine = sycl::sincos(sycl::float2(0, 0.5F * one), &cosine);
    const sycl::float3 side(3 * one, 0, 4);
    return std::array<float, 16>{mantissa * exponent,
                                 fraction,
                                 whole,
                                 above,
                                 floor,
                                 sine.y(),
                                 cosine.x(),
                                 sycl::length(side),
                                 sycl::length(side * 0x1p100F) * 0x1p-100F,
                                 sycl::normalize(side * 0x1p-100F).z(),
                                 sycl::cross(side, sycl::float3(0, 1, 0)).x(),
                                 sycl::distance(side, side.zyx()),
                                 sycl::mix(2 * one, 6.0F, 0.25F),
                                 sycl::smoothstep(0.0F, 4.0F, one),
                                 sycl::native::exp(one),
                                 sycl::native::rsqrt(4 * one)};
  });
  const std::array<double, 16> expected{4.5, -0.25, -2, 0.75,      -3, 0.4794255, 1,         5,
                                        5,   0.8,   -4, 1.4142136, 3,  0.15625,   2.7182818, 0.5};
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(results[0][i], expected[i], i < 14 ? 2e-6 : 2e-3) << i;
  }
}

TEST_P(Maths, HasTheInverseFunctionsOfComplexNumbers) {
  using Complex = std::complex<float>;
  const std::vector<Complex> points{{0.5F, 0.25F}, {-3, 2},     {0.1F, -7}, {1e-5F, -1e-6F},
                                    {2, 0.0F},     {-2, -0.0F}, {-0.0F, 3}};
  const auto evaluate = [](Complex z) {
    return std::array{std::asin(z),  std::acos(z),  std::atan(z), std::asinh(z),
                      std::acosh(z), std::atanh(z), std::proj(z)};
  };
  const auto results = compute(points.size(), [=, values = upload(points)](size_t i) { return evaluate(values[i]); });
  for (size_t i = 0; i < points.size(); ++i) {
    for (size_t column = 0; const Complex expected : evaluate(points[i])) {
      EXPECT_LE(std::abs(results[i][column++] - expected), 2e-6 * std::abs(expected)) << points[i] << expected;
    }
  }
}

class IntegerFunctions : public OnDevice {
 protected:
  template <typename T>
  void check_against_wide_arithmetic() {
    using Results = std::array<T, 11>;
    using Limits = std::numeric_limits<T>;
    using Unsigned = std::make_unsigned_t<T>;
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    constexpr size_t count = 500;
    std::mt19937_64 engine(2);
    const auto input = tabulate(count + 2, [&](size_t) {
      const std::array<T, 7> choices{0, 1, T(-1), Limits::min(), Limits::max(), T(engine()), T(engine() % 100)};
      return choices.at(engine() % choices.size());
    });
    const auto results = compute(count, [values = upload(input)](size_t i) {
      const T x = values[i], y = values[i + 1], z = values[i + 2];
      return Results{sycl::add_sat(x, y), sycl::sub_sat(x, y), sycl::mad_sat(x, y, z), sycl::mul_hi(x, y),
                     sycl::hadd(x, y),    sycl::rhadd(x, y),   sycl::abs_diff(x, y),   sycl::rotate(x, y),
                     sycl::clz(x),        sycl::ctz(x),        sycl::popcount(x)};
    });
    EXPECT_EQ(results, tabulate(count, [&](size_t i) {
                const Wide x = input[i], y = input[i + 1], z = input[i + 2];
                const auto saturate = [](auto value) {
                  return T(std::clamp<decltype(value)>(value, Limits::min(), Limits::max()));
                };
                const auto bits = Unsigned(x);
                return Results{saturate(x + y),           saturate(__int128(x - y)),
                               saturate(x * y + z),       T(x * y >> 8 * sizeof(T)),
                               T((x + y) >> 1),           T((x + y + 1) >> 1),
                               T(x > y ? x - y : y - x),  T(std::rotl(bits, int(y & 63))),
                               T(std::countl_zero(bits)), T(std::countr_zero(bits)),
                               T(std::popcount(bits))};
              }));
  }
};

INSTANTIATE_TEST_SUITE_P(Every, IntegerFunctions, testing::Range<size_t>(0, sycl::device::get_devices().size()));

TEST_P(IntegerFunctions, MatchWideArithmetic) {
  check_against_wide_arithmetic<std::int16_t>();
  check_against_wide_arithmetic<std::uint32_t>();
  check_against_wide_arithmetic<std::int64_t>();
  check_against_wide_arithmetic<std::uint64_t>();
}

static_assert(sizeof(sycl::float3) == 16 && alignof(sycl::float3) == 16 && sizeof(sycl::mfloat3) == 12);
static_assert(std::is_trivially_copyable_v<sycl::int4> && std::is_same_v<decltype(sycl::double2() < 1), sycl::long2>);

TEST_P(OnDevice, VecsAndMarraysWorkElementByElement) {
  using Four = std::array<int, 4>;
  const int* const numbers = upload<int>({0, 0, 0, 0, 1, 2, 3, 4});
  const auto results = compute(1, [=](size_t) {
    const auto plain = [](const auto& array) { return Four{array[0], array[1], array[2], array[3]}; };
    sycl::int4 v;
    v.load(1, sycl::global_ptr<const int>(numbers));
    sycl::int4 swizzled = v;
    swizzled.xy() = swizzled.yx();
    swizzled.hi() += v.even() * 10;
    swizzled.swizzle<0>() = 9;
    const sycl::float4 real = v.convert<float>() * 0.5F;
    sycl::marray<int, 4> many(sycl::mint2(v.x(), v.y()), 7, 8);
    many <<= 1;
    return std::array{plain(2 * v + v.wzyx() % 3),
                      plain(swizzled),
                      plain(sycl::int4(v.odd(), -v.lo())),
                      plain(v > 2),
                      plain(real.convert<int, sycl::rounding_mode::rte>()),
                      plain(real.as<sycl::int4>() >> 23),
                      plain(sycl::select(v, -v, sycl::isgreater(real, sycl::float4(1)))),
                      plain(sycl::max(many, 5) - sycl::abs(-many)),
                      Four{sycl::any(v == 4), sycl::all(v < 4), sycl::all(many > 0), sycl::isnan(real.x())}};
  });
  EXPECT_EQ(results[0],
            (std::array{Four{3, 4, 8, 9}, Four{9, 1, 13, 34}, Four{2, 4, -1, -2}, Four{0, 0, -1, -1}, Four{0, 1, 2, 2},
                        Four{126, 127, 127, 128}, Four{1, 2, -3, -4}, Four{3, 1, 0, 0}, Four{1, 0, 1, 0}}));
}

TEST(Swizzles, AreViewsThatNestAndAssign) {
  sycl::int4 v(1, 2, 3, 4);
  const auto reversed = v.wzyx();
  reversed.lo().yx() = sycl::int2(30, 40);
  ++v.xy();
  v.x() = 7;
  EXPECT_EQ(reversed.w(), 7);
  v.wzyx() = v;
  reversed.swizzle<0>() *= reversed.swizzle<1>();
  EXPECT_EQ((std::array{v[0], v[1], v[2], v[3]}), (std::array{40, 30, 3, 21}));
  EXPECT_EQ(static_cast<int>(v.swizzle<0>() > v.swizzle<1>()), -1);
  EXPECT_EQ(sycl::dot(v.xxy().convert<float>(), sycl::float4(1, 2, 3, 4).xyz()), 210);
  const auto bytes = ~sycl::vec<std::byte, 2>(std::byte{1}, std::byte{3}) ^ std::byte{0xf0};
  EXPECT_EQ((bytes.as<sycl::vec<std::uint16_t, 1>>()[0]), 0x0c0e);
}

static_assert(std::is_same_v<decltype(sycl::half() * 2), sycl::half> &&
              std::is_same_v<decltype(sycl::half() * 2.0), double>);
static_assert(sycl::known_identity_v<sycl::maximum<>, sycl::half> == -std::numeric_limits<float>::infinity());
static_assert(std::is_same_v<decltype(sycl::isless(sycl::half2(), sycl::half2())), sycl::short2>);

template <typename To, typename From>
std::array<To, 4> in_every_mode(From value) {
  using enum sycl::rounding_mode;
  const sycl::vec<From, 1> one(value);
  return {one.template convert<To, rte>()[0], one.template convert<To, rtz>()[0], one.template convert<To, rtp>()[0],
          one.template convert<To, rtn>()[0]};
}

/// Rounds to `digits` bits and no finer than 2^`least`, in the same order, with no limit on the exponent.
std::array<Exact, 4> rounded(Exact value, int digits, int least) {
  const Exact unit = std::ldexp(1.0L, std::max(value == 0 ? 0 : std::ilogb(value) + 1 - digits, least));
  const Exact units = value / unit;
  return {std::rint(units) * unit, std::trunc(units) * unit, std::ceil(units) * unit, std::floor(units) * unit};
}

TEST_P(Maths, ConversionsRoundAsAsked) {
  constexpr size_t count = 2000;
  std::mt19937_64 engine(3);
  // Few bits are set, so that ties and near ties are common.
  const auto whole = tabulate(count, [&](size_t) {
    const auto bit = [&] { return std::int64_t{1} << engine() % 63; };
    return static_cast<std::int64_t>((engine() >> 52 << engine() % 51) ^ bit()) * (engine() % 2 == 0 ? 1 : -1);
  });
  const auto real = tabulate(count, [&](size_t i) {
    return std::ldexp(static_cast<double>(whole[i]), static_cast<int>(i % 42) - 27 - std::ilogb(whole[i] | 1));
  });
  const auto convert = [](std::int64_t n, double x) {
    const auto widen = [](const auto& four) {
      return std::array{four[0] * 1.0F, four[1] * 1.0F, four[2] * 1.0F, four[3] * 1.0F};
    };
    return std::array{in_every_mode<float>(n), in_every_mode<float>(x), widen(in_every_mode<sycl::half>(x)),
                      widen(in_every_mode<short>(x / 2))};
  };
  const auto results =
      compute(count, [=, n = upload(whole), x = upload(real)](size_t i) { return convert(n[i], x[i]); });
  for (size_t i = 0; i < count; ++i) {
    const std::array exact{rounded(whole[i], 24, 0), rounded(real[i], 24, -149), rounded(real[i], 11, -24),
                           rounded(real[i] / 2, 64, 0)};
    ASSERT_EQ(results[i], convert(whole[i], real[i]));
    for (size_t row = 0; row < exact.size(); ++row) {
      ASSERT_TRUE(std::ranges::equal(results[i][row], exact[row])) << row << ' ' << whole[i] << ' ' << real[i];
    }
  }
}

TEST_P(Maths, EveryHalfConvertsAndComputesAsTheCompilersOwnTypeDoes) {
  constexpr size_t count = 1 << 16;
  const auto evaluate = [](auto x, auto y) {
    using Half = decltype(x);
    return std::array<float, 4>{x, Half(x * y), Half(x + y), Half(static_cast<float>(x) * 1.0009F)};
  };
  const auto operand = [](size_t i) { return static_cast<std::uint16_t>(i * 40503); };
  const auto results = compute(count, [=](size_t i) {
    return evaluate(sycl::bit_cast<sycl::half>(static_cast<std::uint16_t>(i)), sycl::bit_cast<sycl::half>(operand(i)));
  });
  for (size_t i = 0; i < count; ++i) {
    const auto expected =
        evaluate(std::bit_cast<_Float16>(static_cast<std::uint16_t>(i)), std::bit_cast<_Float16>(operand(i)));
    ASSERT_TRUE(std::ranges::equal(results[i], expected, [](float a, float b) {
      return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
    })) << i;
  }
}

using Narrow = std::integral_constant<std::uint16_t, 5>;
static_assert(std::is_same_v<decltype(sycl::nan(Narrow())), sycl::half>);
static_assert(std::is_same_v<decltype(sycl::popcount(Narrow())), std::uint16_t>);

TEST(Platform, SmoothstepOfHalvesFollowsItsFormula) {
  for (sycl::half x = 0.4F; x < 0.7F; x += sycl::half(0.01F)) {
    const sycl::half low = 0.399F;
    const sycl::half high = 0.713F;
    const sycl::half t = (x - low) / (high - low);
    EXPECT_EQ(static_cast<float>(sycl::smoothstep(low, high, x)), static_cast<float>(t * t * (3 - 2 * t)));
  }
}

TEST_P(Maths, TakesHalvesAndGivesQuotientsAndSigns) {
  const auto evaluate = [](sycl::half one) {
    sycl::int2 quotients;
    int sign = 0;
    sycl::half whole;
    const sycl::half2 remainders = sycl::remquo(sycl::half2(100, -7) * one, sycl::half2(3, 2), &quotients);
    return std::array<float, 12>{remainders.y(),
                                 static_cast<float>(quotients.x() * 10 + quotients.y()),
                                 sycl::round(1000 * sycl::lgamma_r(-0.5F * one, &sign)) * static_cast<float>(sign),
                                 sycl::nextafter(one, -one),
                                 sycl::nextafter(one - 1, -one),
                                 sycl::fract(-sycl::ldexp(one, -20), &whole) + static_cast<float>(whole),
                                 sycl::fma(one * 683, one * 3, sycl::ldexp(one, -24)),
                                 sycl::length(sycl::half2(3000, 4000) * one),
                                 sycl::exp(one),
                                 static_cast<float>(sycl::isnormal(sycl::ldexp(one, -15))),
                                 static_cast<float>(sycl::isnan(sycl::nan(std::uint16_t{5}))),
                                 sycl::step(0.5F, sycl::float2(0, one)).y()};
  };
  const std::array<float, 12> expected{1, 326, -1266, 1 - 0x1p-11F, -0x1p-24F, -0x1p-11F, 2050, 5000, 2.71875F,
                                       0, 1,   1};
  EXPECT_EQ(evaluate(1), expected);
  EXPECT_EQ(compute(1, [=, one = sycl::half(1)](size_t) { return evaluate(one); })[0], expected);
}

}  // namespace
}  // namespace tandem::test

#include <array>
#include <cmath>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

namespace oneapi = sycl::ext::oneapi;
using oneapi::bfloat16;
using Limits = std::numeric_limits<bfloat16>;

static_assert(std::is_same_v<decltype(bfloat16() * 2.0), bfloat16>);
static_assert(std::is_same_v<decltype(sycl::half() + bfloat16()), bfloat16>);
static_assert(std::is_same_v<decltype(sycl::exp(bfloat16())), float>);
static_assert(sycl::known_identity_v<sycl::maximum<>, bfloat16> == -Limits::infinity());
static_assert(bfloat16(1) + Limits::epsilon() > 1 && bfloat16(1) + Limits::epsilon() / 2 == 1);
static_assert(Limits::max() * 2 == Limits::infinity() && Limits::denorm_min() / 2 == 0 && Limits::denorm_min() > 0);

std::uint16_t bits_of(bfloat16 value) { return sycl::bit_cast<std::uint16_t>(value); }

TEST_P(OnDevice, Bfloat16RoundsToTheNearestAndTiesToEven) {
  // Each finite positive value, then the floats below, at and above the tie with the next one.
  constexpr std::array<std::uint32_t, 4> lower_halves{0, 0x7fff, 0x8000, 0x8001};
  const size_t count = 4 * size_t{bits_of(Limits::infinity())};
  const auto rounded = [=](size_t i) {
    return bits_of(sycl::bit_cast<float>(static_cast<std::uint32_t>(i / 4 << 16) | lower_halves[i % 4]));
  };
  const auto expected =
      tabulate(count, [](size_t i) { return static_cast<std::uint16_t>(i / 4 + (i % 4 == 3 || i % 8 == 6 ? 1 : 0)); });
  EXPECT_EQ(compute(count, rounded), expected);
  EXPECT_EQ(tabulate(count, rounded), expected);

  // A NaN whose payload lies in the bits that are dropped, and a double that a float would turn into a tie.
  EXPECT_TRUE(oneapi::isnan(bfloat16(sycl::bit_cast<float>(0x7f800001))));
  EXPECT_EQ(bfloat16(1 + 0x1p-8 + 0x1p-40), 1 + 0x1p-7);
}

TEST_P(OnDevice, Bfloat16HasArithmeticAndMaths) {
  const auto* const given = upload<bfloat16>({3, 0.5F, 1 + 0x1p-4F, 0x1p-100F});
  const auto calculate = [=](size_t /*index*/) {
    bfloat16 sum = given[0];
    sum += 254;
    const sycl::vec<bfloat16, 2> pair =
        sycl::vec<float, 2>(given[0] * 0.5F, 1.001F).convert<bfloat16, sycl::rounding_mode::rtp>();
    const sycl::marray<bfloat16, 2> roots = oneapi::experimental::sqrt(sycl::marray<bfloat16, 2>(4, 9) * given[0] * 3);
    return std::array<float, 9>{sum, -given[0] / given[1], sycl::half(given[1]), pair.convert<float>()[0], pair[1],
                                roots[1], oneapi::fmax(given[1], Limits::quiet_NaN()),
                                // The product is a tie, which the tiny addend decides.
                                oneapi::fma(given[2], given[2], given[3]), oneapi::fma(given[2], given[2], -given[3])};
  };
  const std::array<float, 9> expected{256, -6, 0.5F, 1.5F, 1 + 0x1p-7F, 9, 0.5F, 1.125F + 0x1p-7F, 1.125F};
  if (device.has(sycl::aspect::fp64)) {
    EXPECT_EQ(compute(1, calculate).front(), expected);
  }
}

}  // namespace
}  // namespace tandem::test

#include "elementary.h"

// log2 x, for positive finite x, as the result plus `low`. The power multiplies its error by up to 150, so it needs
// some 29 good bits. It is (2 / ln 2) atanh s, with s as in the double logarithm.
static float precise_log2(float x, private float* low) {
  const float factor = 0x1.715476p+1f;
  const float factor_low = 0x1.4ae0cp-25f;
  float exponent;
  const float f = split_for_log(x, &exponent);
  const float reciprocal = 1.0f / (2.0f + f);
  const float s = f * reciprocal;
  const float s_low = fma(-s, f, mad(-2.0f, s, f)) * reciprocal;
  const float square = s * s;
  const float head = factor * s;
  float rest = mad(s_low, mad(square, factor, factor), fma(factor, s, -head));
  rest = mad(s, POLYNOMIAL_4(square, factor_low, 0x1.ec70d2p-1f, 0x1.274ca2p-1f, 0x1.b93e0ep-2f), rest);
  const float sum = exponent + head;
  rest += (exponent - sum) + head;
  const float high = sum + rest;
  *low = (sum - high) + rest;
  return high;
}

// 2^(y log2 x) with the special cases that this formula gives, which are powr's.
static BUILTIN float power_of_magnitude(float x, float y) {
  float log_low;
  const float log_high = log_or_special(x, precise_log2(x, &log_low));
  const float product = y * log_high;
  const float product_low = mad(y, log_low, fma(y, log_high, -product));
  const float bounded = limited(product, -152.0f, 129.0f);
  const float rounded = bounded + FLOAT_ROUNDER;
  const float r = (bounded - (rounded - FLOAT_ROUNDER)) + (bounded == product ? product_low : 0.0f);
  return scaled(POLYNOMIAL_7(r, 1.0f, 0x1.62e43p-1f, 0x1.ebfbdcp-3f, 0x1.c6af78p-5f, 0x1.3b2dd2p-7f, 0x1.5f0abep-10f,
                             0x1.417c4ep-13f),
                rounded);
}

// ln x likewise, to some 62 bits: 2s + 2s^3/3 in two words each, and the rest of Taylor's series in one.
static double precise_log(double x, private double* low) {
  double exponent;
  const double f = split_for_log(x, &exponent);
  const double reciprocal = 1.0 / (2.0 + f);
  const double s = f * reciprocal;
  const double s_low = fma(-s, f, mad(-2.0, s, f)) * reciprocal;
  const double square = s * s;
  const double cube = square * s;
  const double cube_low = mad(fma(s, s, -square), s, fma(square, s, -cube));
  const double third = 2.0 / 3 * cube;
  const double tail =
      POLYNOMIAL_10(square, 0x1.999999999999ap-2, 0x1.2492492492492p-2, 0x1.c71c71c71c71cp-3,
                    0x1.745d1745d1746p-3, 0x1.3b13b13b13b14p-3, 0x1.1111111111111p-3,
                    0x1.e1e1e1e1e1e1ep-4, 0x1.af286bca1af28p-4, 0x1.8618618618618p-4,
                    0x1.642c8590b2164p-4);
  double rest = mad(2.0 / 3, cube_low, mad(0x1.5555555555555p-55, cube, fma(2.0 / 3, cube, -third)));
  rest = mad(2.0 * s_low, POLYNOMIAL_3(square, 1.0, 1.0, 1.0), mad(exponent, LN2_LOW, rest));
  const double whole = exponent * LN2_HIGH;
  const double first = whole + 2.0 * s;
  const double second = first + third;
  rest = mad(cube * square, tail, rest + ((whole - first) + 2.0 * s) + ((first - second) + third));
  const double high = second + rest;
  *low = (second - high) + rest;
  return high;
}

static BUILTIN double power_of_magnitude(double x, double y) {
  double log_low;
  const double log_high = log_or_special(x, precise_log(x, &log_low));
  const double product = y * log_high;
  const double product_low = mad(y, log_low, fma(y, log_high, -product));
  const double bounded = limited(product, -747.0, 710.0);
  const double rounded = mad(bounded, M_LOG2E, DOUBLE_ROUNDER);
  const double r = minus_multiple_of_ln2(bounded, rounded - DOUBLE_ROUNDER);
  return scaled_exp(r + (bounded == product ? product_low : 0.0), rounded);
}

#define DEFINE_POWERS(type)                                                          \
  BUILTIN type powr(type x, type y) { return power_of_magnitude(x, y); }             \
  BUILTIN type pow(type x, type y) {                                                 \
    if (__builtin_constant_p(y) && (y == 2 || y == 3)) {                             \
      return y == 2 ? x * x : x * x * x;                                             \
    }                                                                                \
    const bool is_one = (y == 0) | (fabs(x) == 1);                                   \
    const type power = power_of_magnitude(fabs(x), y);                               \
    const bool is_integer = trunc(y) == y;                                           \
    const bool is_odd = is_integer & (trunc(0.5f * y) != 0.5f * y);                  \
    const bool is_undefined = (x < 0) & (x > -INFINITY) & !is_integer;               \
    const type with_sign = copysign(is_one ? (type)1 : power, is_odd ? x : (type)1); \
    return is_undefined ? NAN : with_sign;                                           \
  }                                                                                  \
  BINARY_ON_VECTORS(type, pow)                                                       \
  BINARY_ON_VECTORS(type, powr)

DEFINE_POWERS(float)
DEFINE_POWERS(double)

// Only a double holds every exponent.
#define DEFINE_INTEGER_POWER(type)                                                   \
  BUILTIN type pown(type x, int n) {                                                 \
    if ((uint)n < 8) {                                                               \
      const type square = x * x;                                                     \
      return (n & 1 ? x : 1) * (n & 2 ? square : 1) * (n & 4 ? square * square : 1); \
    }                                                                                \
    type power = power_of_magnitude(fabs(x), (type)n);                               \
    if (sizeof(type) == sizeof(float) && RARELY(abs(n) > 1 << 24)) {                 \
      power = power_of_magnitude(fabs((double)x), (double)n);                        \
    }                                                                                \
    return copysign(power, n & 1 ? x : (type)1);                                     \
  }                                                                                  \
  FOR_EACH_SPLIT(SPLIT_WITH_INT, type, pown)

DEFINE_INTEGER_POWER(float)
DEFINE_INTEGER_POWER(double)

// A guess within 4% of x^(-1/3), from a third of the bits that hold the exponent.
static BUILTIN float inverse_cube_root_guess(float x) {
  return as_float((int)mad((float)as_int(x), -1.0f / 3, (float)0x54a23500));
}
static BUILTIN double inverse_cube_root_guess(double x) {
  const int high = mad((float)(int)(as_long(x) >> 32), -1.0f / 3, (float)0x553ef100);
  return as_double((long)high << 32);
}

#define DEFINE_CUBE_ROOT(type)                                                                         \
  /* Four times as many good bits of x^(-1/3). */                                                      \
  static BUILTIN type refined(type inverse, type x) {                                                  \
    const type miss = mad(-x * inverse, inverse * inverse, (type)1);                                   \
    return mad(inverse * miss, POLYNOMIAL_3(miss, (type)1 / 3, (type)2 / 9, (type)14 / 81), inverse);  \
  }                                                                                                    \
  BUILTIN type cbrt(type x) {                                                                          \
    const type size = fabs(x) * (fabs(x) < 1 ? 0x1p72f : 0x1p-24f);                                    \
    const type single = refined(inverse_cube_root_guess(size), size);                                  \
    const type inverse = sizeof(type) > sizeof(float) ? refined(single, size) : single;                \
    const type rough = size * (inverse * inverse);                                                     \
    const type root = mad(mad(-rough * rough, rough, size), inverse * inverse * ((type)1 / 3), rough); \
    const type ordinary = copysign(root * (fabs(x) < 1 ? 0x1p-24f : 0x1p8f), x);                       \
    return either((x == 0) | (fabs(x) == INFINITY), x, ordinary);                                      \
  }                                                                                                    \
  UNARY_ON_VECTORS(type, cbrt)

DEFINE_CUBE_ROOT(float)
DEFINE_CUBE_ROOT(double)

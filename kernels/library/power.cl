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
static float power_of_magnitude(float x, float y) {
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

BUILTIN float powr(float x, float y) { return power_of_magnitude(x, y); }

#define RETURN_IF_SQUARE_OR_CUBE(x, y)                 \
  if (__builtin_constant_p(y) && (y == 2 || y == 3)) { \
    return y == 2 ? x * x : x * x * x;                 \
  }

BUILTIN float pow(float x, float y) {
  RETURN_IF_SQUARE_OR_CUBE(x, y)
  const bool is_one = (y == 0.0f) | (fabs(x) == 1.0f);
  const float power = power_of_magnitude(fabs(x), y);
  const bool is_integer = trunc(y) == y;
  const bool is_odd = is_integer & (trunc(0.5f * y) != 0.5f * y);
  const bool is_undefined = (x < 0.0f) & (x > -INFINITY) & !is_integer;
  const float with_sign = copysign(is_one ? 1.0f : power, is_odd ? x : 1.0f);
  return is_undefined ? NAN : with_sign;
}

double libclc_pow(double x, double y) __asm__("libclc._Z3powdd");
double libclc_powr(double x, double y) __asm__("libclc._Z4powrdd");

// libclc overflows on the greatest exponents. From this even integer on, all give the same power.
static double tamed(double y) { return isinf(y) ? y : limited(y, -0x1p70, 0x1p70); }

BUILTIN double pow(double x, double y) {
  RETURN_IF_SQUARE_OR_CUBE(x, y)
  return libclc_pow(x, tamed(y));
}

BUILTIN double powr(double x, double y) { return libclc_powr(x, tamed(y)); }

BINARY_ON_VECTORS(float, pow)
BINARY_ON_VECTORS(float, powr)
BINARY_ON_VECTORS(double, pow)
BINARY_ON_VECTORS(double, powr)

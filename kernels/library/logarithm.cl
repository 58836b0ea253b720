#include "elementary.h"

// Of (1 + f) times 2^exponent.
static BUILTIN float log_of_parts(float f, float exponent) {
  const float tail = POLYNOMIAL_8(f, -0x1.fffffap-2f, 0x1.5556f4p-2f, -0x1.0004bp-2f, 0x1.98d2b4p-3f, -0x1.535a16p-3f,
                                  0x1.3182c2p-3f, -0x1.251618p-3f, 0x1.65faf2p-4f);
  return mad(exponent, M_LN2_F, mad(f * f, tail, f));
}

BUILTIN float log2(float x) {
  float exponent;
  const float f = split_for_log(x, &exponent);
  const float slope = POLYNOMIAL_9(f, 0x1.715476p+0f, -0x1.715472p-1f, 0x1.ec736ep-2f, -0x1.715b68p-2f, 0x1.26dc2ep-2f,
                                   -0x1.e984b8p-3f, 0x1.b96764p-3f, -0x1.a768dep-3f, 0x1.01577cp-3f);
  return log_or_special(x, mad(f, slope, exponent));
}

BUILTIN float log10(float x) {
  float exponent;
  const float f = split_for_log(x, &exponent);
  const float slope = POLYNOMIAL_9(f, 0x1.bcb7bp-2f, -0x1.bcb7b2p-3f, 0x1.287d56p-3f, -0x1.bcbc64p-4f, 0x1.62bd4ep-4f,
                                   -0x1.26ec58p-4f, 0x1.0d09f2p-4f, -0x1.fd2864p-5f, 0x1.229c22p-5f);
  return log_or_special(x, mad(exponent, 0x1.344p-2f, mad(f, slope, exponent * 0x1.3509f8p-18f)));
}

// log(1 + f) is 2 atanh s with s = f / (2 + f), and 2s is f - sf.
static double log_of_mantissa(double f) {
  const double s = f / (2.0 + f);
  const double square = s * s;
  const double tail =
      POLYNOMIAL_7(square, 0x1.5555555555592p-1, 0x1.999999997ff29p-2, 0x1.24924941e0206p-2, 0x1.c71c521567af8p-3,
                   0x1.74663cb20e993p-3, 0x1.39a1eed42c7b4p-3, 0x1.2f037d7e14fb6p-3);
  return mad(s, mad(square, tail, -f), f);
}

static BUILTIN double log_of_parts(double f, double exponent) { return mad(exponent, M_LN2, log_of_mantissa(f)); }

BUILTIN double log2(double x) {
  double exponent;
  const double rest = log_of_mantissa(split_for_log(x, &exponent));
  return log_or_special(x, mad(rest, M_LOG2E, exponent));
}

BUILTIN double log10(double x) {
  double exponent;
  const double rest = log_of_mantissa(split_for_log(x, &exponent));
  return log_or_special(x, mad(exponent, 0x1.34413509f6p-2, mad(rest, M_LOG10E, exponent * 0x1.9fef311f12b36p-42)));
}

// Beyond `large`, 1 is lost beside x, and x^2 may overflow.
#define DEFINE_LOGARITHMS(type, bits_type, large)                                                        \
  BUILTIN type log(type x) {                                                                             \
    type exponent;                                                                                       \
    const type f = split_for_log(x, &exponent);                                                          \
    return log_or_special(x, log_of_parts(f, exponent));                                                 \
  }                                                                                                      \
  /* The mantissa is computed again from x, without the rounding of the sum. */                          \
  BUILTIN type log1p(type x) {                                                                           \
    const type sum = 1 + x;                                                                              \
    type exponent;                                                                                       \
    const type f = split_for_log(sum, &exponent);                                                        \
    const type scale = as_##type(as_##bits_type(1 + f) - as_##bits_type(sum) + as_##bits_type((type)1)); \
    const type precise = either(x < large, mad(x, scale, scale - 1), f);                                 \
    return copysign(log_or_special(sum, log_of_parts(precise, exponent)), x);                            \
  }                                                                                                      \
  BUILTIN type asinh(type x) {                                                                           \
    const type size = fabs(x);                                                                           \
    const type excess = size + size * size / (1 + sqrt(mad(size, size, (type)1)));                       \
    return copysign(log1p(either(size > large, size, excess)) + (size > large ? (type)M_LN2 : 0), x);    \
  }                                                                                                      \
  BUILTIN type acosh(type x) {                                                                           \
    const type above = x < 1 ? NAN : x - 1;                                                              \
    const type excess = above + sqrt(mad(above, above, 2 * above));                                      \
    return log1p(either(x > large, x, excess)) + (x > large ? (type)M_LN2 : 0);                          \
  }                                                                                                      \
  BUILTIN type atanh(type x) { return copysign(0.5f * log1p(2 * fabs(x) / (1 - fabs(x))), x); }          \
  UNARY_ON_VECTORS(type, log)                                                                            \
  UNARY_ON_VECTORS(type, log2)                                                                           \
  UNARY_ON_VECTORS(type, log10)                                                                          \
  UNARY_ON_VECTORS(type, log1p)                                                                          \
  UNARY_ON_VECTORS(type, asinh)                                                                          \
  UNARY_ON_VECTORS(type, acosh)                                                                          \
  UNARY_ON_VECTORS(type, atanh)

DEFINE_LOGARITHMS(float, uint, 0x1p30f)
DEFINE_LOGARITHMS(double, ulong, 0x1p60)

#include "elementary.h"

BUILTIN float exp(float x) {
  x = limited(x, -105.0f, 89.0f);
  const float rounded = mad(x, M_LOG2E_F, FLOAT_ROUNDER);
  const float r = minus_multiple_of_ln2(x, rounded - FLOAT_ROUNDER);
  return scaled(POLYNOMIAL_6(r, 1.0f, 0x1.fffff6p-1f, 0x1.fffdc2p-2f, 0x1.555a7ap-3f, 0x1.573b96p-5f, 0x1.0fa43p-7f),
                rounded);
}

BUILTIN float exp2(float x) {
  x = limited(x, -152.0f, 129.0f);
  const float rounded = x + FLOAT_ROUNDER;
  const float r = x - (rounded - FLOAT_ROUNDER);
  return scaled(POLYNOMIAL_6(r, 1.0f, 0x1.62e42ap-1f, 0x1.ebf9bap-3f, 0x1.c6b6b4p-5f, 0x1.3ceb82p-7f, 0x1.5bf112p-10f),
                rounded);
}

BUILTIN float exp10(float x) {
  x = limited(x, -46.0f, 39.0f);
  const float rounded = mad(x, 0x1.a934fp+1f, FLOAT_ROUNDER);
  const float n = rounded - FLOAT_ROUNDER;
  const float r = mad(n, -0x1.3509f8p-18f, mad(n, -0x1.344p-2f, x));
  return scaled(POLYNOMIAL_7(r, 1.0f, 0x1.26bb1cp+1f, 0x1.53524ap+1f, 0x1.046f9ap+1f, 0x1.2bd9e4p+0f, 0x1.156bcap-1f,
                             0x1.a664bp-3f),
                rounded);
}

BUILTIN double exp(double x) {
  x = limited(x, -747.0, 710.0);
  const double rounded = mad(x, M_LOG2E, DOUBLE_ROUNDER);
  return scaled_exp(minus_multiple_of_ln2(x, rounded - DOUBLE_ROUNDER), rounded);
}

BUILTIN double exp2(double x) {
  x = limited(x, -1077.0, 1025.0);
  const double rounded = x + DOUBLE_ROUNDER;
  return scaled_exp((x - (rounded - DOUBLE_ROUNDER)) * M_LN2, rounded);
}

BUILTIN double exp10(double x) {
  x = limited(x, -325.0, 309.0);
  const double rounded = mad(x, M_LN10 * M_LOG2E, DOUBLE_ROUNDER);
  const double n = rounded - DOUBLE_ROUNDER;
  return scaled_exp(mad(n, -0x1.9fef311f12b36p-42, mad(n, -0x1.34413509f6p-2, x)) * M_LN10, rounded);
}

// From `flat` on, exp(-x) is lost beside 1, and from `huge` on half of exp(x) overflows.
#define DEFINE_HYPERBOLIC(type, rounder, flat, huge)                                                  \
  /* exp x is (1 + the result) 2^n. */                                                                \
  static BUILTIN type reduced_expm1(type x, private type* rounded) {                                  \
    *rounded = mad(x, (type)M_LOG2E, rounder);                                                        \
    const type r = minus_multiple_of_ln2(x, *rounded - rounder);                                      \
    return mad(r * r, exp_tail(r), r);                                                                \
  }                                                                                                   \
  BUILTIN type expm1(type x) {                                                                        \
    type rounded;                                                                                     \
    const type rest = reduced_expm1(limited(x, -2 * flat, huge), &rounded);                           \
    const type scale = scaled((type)1, rounded);                                                      \
    return copysign(either(x > 2 * flat, scaled(1 + rest, rounded), mad(rest, scale, scale - 1)), x); \
  }                                                                                                   \
  static BUILTIN type half_of_exp(type magnitude) {                                                   \
    type rounded;                                                                                     \
    const type rest = reduced_expm1(limited(magnitude, -2 * flat, huge), &rounded);                   \
    return scaled(1 + rest, rounded - 1);                                                             \
  }                                                                                                   \
  BUILTIN type cosh(type x) { return half_of_exp(fabs(x)) + 0.25f / half_of_exp(fabs(x)); }           \
  BUILTIN type sinh(type x) {                                                                         \
    const type e = expm1(fabs(x));                                                                    \
    return copysign(fabs(x) > flat ? half_of_exp(fabs(x)) : 0.5f * (e + e / (e + 1)), x);             \
  }                                                                                                   \
  BUILTIN type tanh(type x) {                                                                         \
    type rounded;                                                                                     \
    const type rest = reduced_expm1(2 * (fabs(x) > flat ? flat : fabs(x)), &rounded);                 \
    const type scale = scaled((type)1, rounded);                                                      \
    const type e = mad(rest, scale, scale - 1);                                                       \
    return copysign(e / (e + 2), x);                                                                  \
  }                                                                                                   \
  UNARY_ON_VECTORS(type, exp)                                                                         \
  UNARY_ON_VECTORS(type, exp2)                                                                        \
  UNARY_ON_VECTORS(type, exp10)                                                                       \
  UNARY_ON_VECTORS(type, expm1)                                                                       \
  UNARY_ON_VECTORS(type, cosh)                                                                        \
  UNARY_ON_VECTORS(type, sinh)                                                                        \
  UNARY_ON_VECTORS(type, tanh)

DEFINE_HYPERBOLIC(float, FLOAT_ROUNDER, 10.0f, 90.0f)
DEFINE_HYPERBOLIC(double, DOUBLE_ROUNDER, 20.0, 712.0)

#include "elementary.h"

// x - n ln 2. The constant's first part is short enough for its product to be exact.
static float minus_multiple_of_ln2(float x, float n) { return mad(n, -0x1.7f7d1cp-20f, mad(n, -0x1.62e4p-1f, x)); }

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
  const double n = rounded - DOUBLE_ROUNDER;
  const double r = mad(n, -0x1.9ef35793c7673p-41, mad(n, -0x1.62e42fefa2p-1, x));
  const double tail =
      POLYNOMIAL_10(r, 0x1.000000000000ap-1, 0x1.55555555554fep-3, 0x1.555555555068p-5, 0x1.1111111126aa4p-7,
                    0x1.6c16c1848b3cap-10, 0x1.a01a013054bddp-13, 0x1.a019991b8a2c2p-16, 0x1.71df178ee95d1p-19,
                    0x1.28ae43bc0afa9p-22, 0x1.ad95e3a1ef93cp-26);
  return scaled(POLYNOMIAL_3(r, 1.0, 1.0, tail), rounded);
}

// With e = exp(2|x|) - 1, tanh |x| is e / (e + 2). From 10 on it rounds to 1.
BUILTIN float tanh(float x) {
  const float magnitude = fabs(x);
  const float doubled = 2.0f * (magnitude > 10.0f ? 10.0f : magnitude);
  const float rounder = 0x1.8p23f + 127;
  const float rounded = mad(doubled, M_LOG2E_F, rounder);
  const float r = minus_multiple_of_ln2(doubled, rounded - rounder);
  const float tail = POLYNOMIAL_5(r, 0x1.fffffep-2f, 0x1.5554bp-3f, 0x1.555712p-5f, 0x1.1227bap-7f, 0x1.6b7866p-10f);
  const float scale = as_float(as_uint(rounded) << 23);
  const float e = mad(mad(r * r, tail, r), scale, scale - 1.0f);
  return copysign(e / (e + 2.0f), x);
}

UNARY_ON_VECTORS(float, exp)
UNARY_ON_VECTORS(float, exp2)
UNARY_ON_VECTORS(float, exp10)
UNARY_ON_VECTORS(double, exp)
UNARY_ON_VECTORS(float, tanh)

#include "elementary.h"

// (atan t / t - 1) / s, for s = t^2 up to 1.
static BUILTIN float atan_tail(float s) {
  return POLYNOMIAL_8(s, -0x1.5554dcp-2f, 0x1.9978eap-3f, -0x1.230a7ap-3f, 0x1.b4ddbep-4f, -0x1.354ebep-4f,
                      0x1.61e9d4p-5f, -0x1.0c124ap-6f, 0x1.7e9cc4p-9f);
}
static BUILTIN double atan_tail(double s) {
  const double square = s * s;
  const double even = POLYNOMIAL_10(square, -0x1.5555555555525p-2, -0x1.249249237c3acp-3, -0x1.745d11a42648p-4,
                                    -0x1.110e4dc815bbfp-4, -0x1.ae5dcf6fd5186p-5, -0x1.599eabba4fc5dp-5,
                                    -0x1.e9d94035ccd8fp-6, -0x1.c746937aa51d2p-7, -0x1.79d1c56a756bdp-9,
                                    -0x1.3eb9f844a921p-13);
  const double odd = POLYNOMIAL_10(square, 0x1.99999999954b1p-3, 0x1.c71c717f2c51dp-4, 0x1.3b13662a2d0ep-4,
                                   0x1.e1bb80377d70ep-5, 0x1.82d8bfe40c4c3p-5, 0x1.2c23c921ff495p-5,
                                   0x1.681541794e901p-6, 0x1.d752fad2273d3p-8, 0x1.b369cd9ef48ddp-11,
                                   0x1.bb283e83b57a4p-17);
  return mad(s, odd, even);
}

// (asin t / t - 1) / s, for s = t^2 up to 1/4.
static BUILTIN float asin_tail(float s) {
  return POLYNOMIAL_5(s, 0x1.5555cap-3f, 0x1.33016ep-4f, 0x1.74899p-5f, 0x1.8bbc82p-6f, 0x1.59c5b2p-5f);
}
static BUILTIN double asin_tail(double s) {
  const double square = s * s;
  const double even = POLYNOMIAL_6(square, 0x1.5555555555387p-3, 0x1.6db6db41da25dp-5, 0x1.6e89efbae768ap-6,
                                   0x1.c6f8d0d9285fap-7, 0x1.aac6a6b573c8p-8, -0x1.0ae06e6278d4ap-6);
  const double odd = POLYNOMIAL_6(square, 0x1.333333336f821p-4, 0x1.f1c72c6adbc07p-6, 0x1.1c6c23adcb8a6p-6,
                                  0x1.8ee27a32c40dep-7, 0x1.40a4dba0a894p-6, 0x1.05c764ad68785p-5);
  return mad(s, odd, even);
}

#define DEFINE_INVERSES(type)                                                                             \
  /* The arctangent of y / x, where neither is negative. */                                               \
  static BUILTIN type angle_of(type y, type x) {                                                          \
    const type slope = (y > x ? x : y) / (y > x ? y : x);                                                 \
    const type square = slope * slope;                                                                    \
    const type angle = mad(slope * square, atan_tail(square), slope);                                     \
    return y > x ? (type)M_PI_2 - angle : angle;                                                          \
  }                                                                                                       \
  BUILTIN type atan(type x) { return copysign(angle_of(fabs(x), (type)1), x); }                           \
  BUILTIN type atan2(type y, type x) {                                                                    \
    /* Two zeros or two infinities have no quotient. */                                                   \
    const bool is_diagonal = fabs(x) == fabs(y);                                                          \
    const type angle = angle_of(is_diagonal ? (type)(x != 0) : fabs(y), is_diagonal ? (type)1 : fabs(x)); \
    return copysign(signbit(x) ? (type)M_PI - angle : angle, y);                                          \
  }                                                                                                       \
  /* asin |x| up to 1/2, and half of acos |x| beyond. */                                                  \
  static BUILTIN type reduced_asin(type x) {                                                              \
    const type square = fabs(x) > 0.5f ? mad(fabs(x), (type)-0.5f, (type)0.5f) : x * x;                   \
    const type sine = either(fabs(x) > 0.5f, sqrt(square), fabs(x));                                      \
    return mad(sine * square, asin_tail(square), sine);                                                   \
  }                                                                                                       \
  BUILTIN type asin(type x) {                                                                             \
    const type angle = reduced_asin(x);                                                                   \
    return copysign(fabs(x) > 0.5f ? mad(angle, (type)-2, (type)M_PI_2) : angle, x);                      \
  }                                                                                                       \
  BUILTIN type acos(type x) {                                                                             \
    const type angle = reduced_asin(x);                                                                   \
    const type far = x < 0 ? mad(angle, (type)-2, (type)M_PI) : 2 * angle;                                \
    return fabs(x) > 0.5f ? far : (type)M_PI_2 - copysign(angle, x);                                      \
  }                                                                                                       \
  UNARY_ON_VECTORS(type, atan)                                                                            \
  UNARY_ON_VECTORS(type, asin)                                                                            \
  UNARY_ON_VECTORS(type, acos)                                                                            \
  BINARY_ON_VECTORS(type, atan2)

DEFINE_INVERSES(float)
DEFINE_INVERSES(double)

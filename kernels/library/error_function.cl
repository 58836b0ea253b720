#include "elementary.h"

// -ln(erfc x) / x, up to `flat`. It is precise only as far as erf needs it.
static BUILTIN float decay_rate(float x) {
  return POLYNOMIAL_8(x, 0x1.20dd76p+0f, 0x1.45f28p-1f, 0x1.a52808p-4f, -0x1.3cfbc8p-6f, 0x1.0564d6p-12f,
                      0x1.3e5b8cp-10f, -0x1.7f65a4p-12f, 0x1.4142c6p-15f);
}
static BUILTIN double decay_rate(double x) {
  const double square = x * x;
  const double even = POLYNOMIAL_11(square, 0x1.20dd750429b6cp+0, 0x1.a4f4e2a165739p-4, -0x1.b6b7336c8401ap-13,
                                    -0x1.356b361fc0db4p-11, 0x1.0ce87676f36afp-14, 0x1.3d7051f266546p-19,
                                    -0x1.7872ce3faa6e5p-19, -0x1.407cca4809a9fp-22, -0x1.0eadd380d2acdp-27,
                                    -0x1.cab76a26eaa3fp-38, 0x1.ff690d03a9323p-42);
  const double odd = POLYNOMIAL_11(square, 0x1.45f306dc9cb3bp-1, -0x1.396685783e157p-6, 0x1.bca7163f9bb72p-10,
                                   0x1.b4b4464b8137dp-16, -0x1.e6a929a150b6ap-16, 0x1.0db7f43c08e1dp-18,
                                   0x1.267be242833b8p-20, 0x1.f51aadcf556a8p-25, 0x1.5890014df34e3p-31,
                                   -0x1.38d1dec48476ep-38, -0x1.1a14f3845df2ap-46);
  return mad(x, odd, even);
}

// With u = x / (x + pivot) and t = 2u - 1, erfc x is exp(-x^2) (1 - u) (1 - u + u times this).
static BUILTIN float erfc_tail(float t) {
  return POLYNOMIAL_9(t, 0x1.619c76p-6f, 0x1.2a3f1ap-2f, -0x1.8229a6p-7f, -0x1.93e0bcp-6f, 0x1.9c8034p-9f,
                      0x1.aeb366p-9f, -0x1.f80d9ap-13f, -0x1.f8e0eep-12f, -0x1.a70e4ep-15f);
}
static BUILTIN double erfc_tail(double t) {
  const double higher = POLYNOMIAL_11(t, 0x1.4d676a63a09b5p-14, 0x1.2b36696abf28p-17, -0x1.6839d7d039119p-17,
                                      0x1.5dd9b3dcc5881p-20, 0x1.18a346c90f4f8p-20, -0x1.618266d033d04p-22,
                                      -0x1.9a4a80fa7588dp-24, 0x1.becc83e25a321p-25, 0x1.69c610d8a7b4fp-27,
                                      -0x1.80a9b5e6e995ap-28, -0x1.8c38996831796p-30);
  return POLYNOMIAL_11(t, -0x1.ced9a81ee3d58p-2, 0x1.ed6dbb19179cbp-1, -0x1.277cb9afe162p-1, 0x1.3a0ea844f2a52p-2,
                       -0x1.21528e52d6e72p-3, 0x1.bc8a8801ccc4dp-5, -0x1.075d6a70d50a5p-6, 0x1.7abb3eecc4d65p-9,
                       0x1.5d407e7c82ef5p-13, -0x1.41edeece79e2ep-12, higher);
}

// From `flat` on erf rounds to 1, and from `vanished` on erfc to 0.
#define DEFINE_ERROR_FUNCTIONS(type, flat, vanished, pivot)                           \
  BUILTIN type erf(type x) {                                                          \
    const type size = fabs(x) > flat ? flat : fabs(x);                                \
    return copysign(expm1(-size * decay_rate(size)), x);                              \
  }                                                                                   \
  BUILTIN type erfc(type x) {                                                         \
    const type size = fabs(x) > vanished ? vanished : fabs(x);                        \
    const type reciprocal = 1 / (size + pivot);                                       \
    const type u = size * reciprocal;                                                 \
    const type rest = pivot * reciprocal;                                             \
    const type scaled = mad(u, erfc_tail(mad(u, (type)2, (type)-1)), rest) * rest;    \
    const type square = size * size;                                                  \
    const type result = exp(-square) * mad(scaled, fma(-size, size, square), scaled); \
    return x < 0 ? 2 - result : result;                                               \
  }                                                                                   \
  UNARY_ON_VECTORS(type, erf)                                                         \
  UNARY_ON_VECTORS(type, erfc)

DEFINE_ERROR_FUNCTIONS(float, 4.0f, 10.1f, 2.0f)
DEFINE_ERROR_FUNCTIONS(double, 6.0, 27.3, 4.0)

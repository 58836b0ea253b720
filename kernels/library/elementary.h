// Range reductions for the exponentials and logarithms.
//
// The maths in this library is inlined and then vectorised across work-items, so it has no tables, and no branch that
// ordinary arguments take. Polynomials are minimax fits on the reduced range. A `mad` may or may not be fused, and
// the results meet OpenCL's limits either way; `fma` appears only where the exact product is needed.
#pragma once

#include "common.h"

#pragma OPENCL FP_CONTRACT OFF

// Adding this rounds a small number to an integer, which is left in the low bits with twice the exponent bias added.
#define FLOAT_ROUNDER (0x1.8p23f + 2 * 127)
#define DOUBLE_ROUNDER (0x1.8p52 + 2 * 1023)

// Both values are computed. With `?:`, LLVM would move a costly one behind a branch.
static inline BUILTIN float either(bool first, float a, float b) { return first ? a : b; }
static inline BUILTIN double either(bool first, double a, double b) { return first ? a : b; }

// Unlike `clamp`, it keeps a NaN, and is two instructions on x86.
#define DEFINE_LIMITED(type)                                        \
  static inline BUILTIN type limited(type x, type low, type high) { \
    x = x < low ? low : x;                                          \
    return x > high ? high : x;                                     \
  }
DEFINE_LIMITED(float)
DEFINE_LIMITED(double)

// x times 2^n, where `rounded` is n plus the rounder. Two factors let the result overflow or be subnormal.
#define DEFINE_SCALED(type, bits_type, mantissa_bits)                                          \
  static inline BUILTIN type scaled(type x, type rounded) {                                    \
    const bits_type both = as_##bits_type(rounded);                                            \
    const bits_type first = both >> 1;                                                         \
    return x * as_##type(first << mantissa_bits) * as_##type((both - first) << mantissa_bits); \
  }
DEFINE_SCALED(float, uint, 23)
DEFINE_SCALED(double, ulong, 52)

// x - n ln 2. The constant's first part is short enough for its product to be exact.
#define LN2_HIGH 0x1.62e42fefa2p-1
#define LN2_LOW 0x1.9ef35793c7673p-41
static inline BUILTIN float minus_multiple_of_ln2(float x, float n) {
  return mad(n, -0x1.7f7d1cp-20f, mad(n, -0x1.62e4p-1f, x));
}
static inline BUILTIN double minus_multiple_of_ln2(double x, double n) {
  return mad(n, -LN2_LOW, mad(n, -LN2_HIGH, x));
}

// (exp r - 1 - r) / r^2, for |r| up to half of ln 2.
static inline BUILTIN float exp_tail(float r) {
  return POLYNOMIAL_5(r, 0x1.fffffep-2f, 0x1.5554bp-3f, 0x1.555712p-5f, 0x1.1227bap-7f, 0x1.6b7866p-10f);
}
static inline BUILTIN double exp_tail(double r) {
  return POLYNOMIAL_10(r, 0x1.000000000000ap-1, 0x1.55555555554fep-3, 0x1.555555555068p-5, 0x1.1111111126aa4p-7,
                       0x1.6c16c1848b3cap-10, 0x1.a01a013054bddp-13, 0x1.a019991b8a2c2p-16, 0x1.71df178ee95d1p-19,
                       0x1.28ae43bc0afa9p-22, 0x1.ad95e3a1ef93cp-26);
}

// exp r times 2^n, where `rounded` is n plus the rounder.
static inline double scaled_exp(double r, double rounded) {
  return scaled(POLYNOMIAL_3(r, 1.0, 1.0, exp_tail(r)), rounded);
}

// Writes a positive finite x as m times 2^exponent, with m between sqrt(1/2) and sqrt(2), and returns m - 1.
static inline BUILTIN float split_for_log(float x, private float* exponent) {
  const int root_of_half = 0x3f3504f3;
  const bool is_subnormal = x < FLT_MIN;
  const int shifted = as_int(is_subnormal ? x * 0x1p23f : x) - root_of_half;
  *exponent = (shifted >> 23) - (is_subnormal ? 23 : 0);
  return as_float((shifted & 0x7fffff) + root_of_half) - 1.0f;
}

static inline BUILTIN double split_for_log(double x, private double* exponent) {
  const ulong root_of_half = 0x3fe6a09e667f3bcd;
  const bool is_subnormal = x < DBL_MIN;
  const ulong shifted = as_ulong(is_subnormal ? x * 0x1p52 : x) + (as_ulong(1.0) - root_of_half);
  // AVX2 cannot convert 64-bit integers, so the biased exponent is planted in a mantissa.
  *exponent = as_double((shifted >> 52) | as_ulong(0x1p52)) - (is_subnormal ? 0x1p52 + 1023 + 52 : 0x1p52 + 1023);
  return as_double((shifted & 0xfffffffffffff) + root_of_half) - 1.0;
}

// `ordinary` if x is positive and finite, else the logarithm of x to any base.
#define DEFINE_LOG_OR_SPECIAL(type)                                  \
  static inline BUILTIN type log_or_special(type x, type ordinary) { \
    const type not_positive = x == 0 ? -INFINITY : NAN;              \
    const type positive = x < INFINITY ? ordinary : x;               \
    return x > 0 ? positive : not_positive;                          \
  }
DEFINE_LOG_OR_SPECIAL(float)
DEFINE_LOG_OR_SPECIAL(double)

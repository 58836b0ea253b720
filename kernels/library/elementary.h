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

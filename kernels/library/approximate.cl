// Built-ins that need not be correctly rounded. This file is compiled with -fapprox-func, which lets a GPU use its
// quick square root and division.
#include "common.h"

#define FORWARD(width, prefix, name) \
  BUILTIN float##width prefix##name(float##width x) { return name(x); }

#define DEFINE_APPROXIMATE(width, prefix)                                                     \
  BUILTIN float##width prefix##sqrt(float##width x) { return __builtin_elementwise_sqrt(x); } \
  BUILTIN float##width prefix##recip(float##width x) { return 1.0f / x; }                     \
  FORWARD(width, prefix, rsqrt)                                                               \
  FORWARD(width, prefix, sin)                                                                 \
  FORWARD(width, prefix, cos)                                                                 \
  FORWARD(width, prefix, tan)                                                                 \
  FORWARD(width, prefix, exp)                                                                 \
  FORWARD(width, prefix, exp2)                                                                \
  FORWARD(width, prefix, exp10)                                                               \
  FORWARD(width, prefix, log)                                                                 \
  FORWARD(width, prefix, log2)                                                                \
  FORWARD(width, prefix, log10)                                                               \
  BUILTIN float##width prefix##powr(float##width x, float##width y) { return exp2(y * log2(x)); }

#define DEFINE_RSQRT(width, type) \
  BUILTIN type##width rsqrt(type##width x) { return 1.0f / __builtin_elementwise_sqrt(x); }

#define DEFINE_DIVIDE(width, type) \
  BUILTIN type##width native_divide(type##width x, type##width y) { return x / y; }

FOR_EACH_WIDTH(DEFINE_DIVIDE, float)
FOR_EACH_WIDTH(DEFINE_RSQRT, float)
FOR_EACH_WIDTH(DEFINE_APPROXIMATE, native_)
FOR_EACH_WIDTH(DEFINE_APPROXIMATE, half_)

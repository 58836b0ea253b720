// Simple built-ins that libclc makes slower than OpenCL requires, or gets wrong.
#include "common.h"

// Operands beyond 24 bits give an implementation-defined result. Cutting them off would hide an index's stride.
#define DEFINE_24_BIT(width, type)                                                      \
  BUILTIN type##width mul24(type##width a, type##width b) {                             \
    return as_##type##width(as_uint##width(a) * as_uint##width(b));                     \
  }                                                                                     \
  BUILTIN type##width mad24(type##width a, type##width b, type##width c) {              \
    return as_##type##width(as_uint##width(a) * as_uint##width(b) + as_uint##width(c)); \
  }

FOR_EACH_WIDTH(DEFINE_24_BIT, int)
FOR_EACH_WIDTH(DEFINE_24_BIT, uint)

// Unlike fmin and fmax these are undefined for NaN, so each is one instruction on x86.
#define DEFINE_MIN_MAX(width, type)                                               \
  BUILTIN type##width min(type##width a, type##width b) { return b < a ? b : a; } \
  BUILTIN type##width max(type##width a, type##width b) { return a < b ? b : a; }

FOR_EACH_WIDTH(DEFINE_MIN_MAX, float)
FOR_EACH_WIDTH(DEFINE_MIN_MAX, double)

// A GPU's quick division fails for the largest divisors, which only native_divide may do.
#define DEFINE_HALF_DIVIDE(width, type) \
  BUILTIN type##width half_divide(type##width x, type##width y) { return x / y; }

FOR_EACH_WIDTH(DEFINE_HALF_DIVIDE, float)

#define SPLIT_CONVERSION(width, first_width, first, second_width, second, to, from, suffix)                       \
  BUILTIN to##width convert_##to##width##suffix(from##width x) {                                                  \
    return (to##width)(convert_##to##first_width##suffix(x.first), convert_##to##second_width##suffix(x.second)); \
  }

// libclc's saturating conversions leave the result for NaN undefined, where OpenCL wants 0.
#define DEFINE_SATURATING(to, least, greatest, from, suffix, round)  \
  BUILTIN to convert_##to##suffix(from x) {                          \
    const from number = round(least == 0 || x == x ? x : 0);         \
    const from raised = number > (from)least ? number : (from)least; \
    return raised < (from)greatest ? (to)raised : greatest;          \
  }                                                                  \
  FOR_EACH_SPLIT(SPLIT_CONVERSION, to, from, suffix)

#define DEFINE_ROUNDINGS(...)                    \
  DEFINE_SATURATING(__VA_ARGS__, _sat, )         \
  DEFINE_SATURATING(__VA_ARGS__, _sat_rtz, )     \
  DEFINE_SATURATING(__VA_ARGS__, _sat_rte, rint) \
  DEFINE_SATURATING(__VA_ARGS__, _sat_rtp, ceil) \
  DEFINE_SATURATING(__VA_ARGS__, _sat_rtn, floor)

#define DEFINE_CONVERSIONS(from)                    \
  DEFINE_ROUNDINGS(char, CHAR_MIN, CHAR_MAX, from)  \
  DEFINE_ROUNDINGS(uchar, 0, UCHAR_MAX, from)       \
  DEFINE_ROUNDINGS(short, SHRT_MIN, SHRT_MAX, from) \
  DEFINE_ROUNDINGS(ushort, 0, USHRT_MAX, from)      \
  DEFINE_ROUNDINGS(int, INT_MIN, INT_MAX, from)     \
  DEFINE_ROUNDINGS(uint, 0, UINT_MAX, from)         \
  DEFINE_ROUNDINGS(long, LONG_MIN, LONG_MAX, from)  \
  DEFINE_ROUNDINGS(ulong, 0, ULONG_MAX, from)

DEFINE_CONVERSIONS(float)
DEFINE_CONVERSIONS(double)

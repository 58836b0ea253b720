// The built-ins under the names that C++ kernels use: C's own, and __tandem_cl_NAME_f32 or _f64 for all.
#include "common.h"

// Defines a function whose symbol is `symbol`, which OpenCL C may already use for a built-in.
#define EXPORT(result, symbol, parameters, value)       \
  result exported_##symbol parameters __asm__(#symbol); \
  result exported_##symbol parameters { return value; }

// Each shape takes the real type, the symbol to define and the built-in to call.
#define UNARY(real, symbol, name) EXPORT(real, symbol, (real x), name(x))
#define BINARY(real, symbol, name) EXPORT(real, symbol, (real x, real y), name(x, y))
#define TERNARY(real, symbol, name) EXPORT(real, symbol, (real x, real y, real z), name(x, y, z))
#define WITH_INT(real, symbol, name) EXPORT(real, symbol, (real x, int n), name(x, n))
#define WITH_LONG(real, symbol, name) EXPORT(real, symbol, (real x, long n), name(x, convert_int_sat(n)))
#define TO_INT(real, symbol, name) EXPORT(int, symbol, (real x), name(x))
#define TO_LONG(real, symbol, name) EXPORT(long, symbol, (real x), (long)name(x))
#define ALSO_REAL(real, symbol, name) EXPORT(real, symbol, (real x, real* second), name(x, second))
#define ALSO_INT(real, symbol, name) EXPORT(real, symbol, (real x, int* second), name(x, second))
#define BINARY_ALSO_INT(real, symbol, name) EXPORT(real, symbol, (real x, real y, int* second), name(x, y, second))
#define TWO_OUTPUTS(real, symbol, name) \
  EXPORT(void, symbol, (real x, real* first, real* second), (void)(*first = name(x, second)))

#define SINGLE_ONLY(SHAPE, name) SHAPE(float, __tandem_cl_##name##_f32, name)
#define OPENCL_ONLY(SHAPE, name) SINGLE_ONLY(SHAPE, name) SHAPE(double, __tandem_cl_##name##_f64, name)
#define C_ONLY(SHAPE, symbol, name) SHAPE(float, symbol##f, name) SHAPE(double, symbol, name)
#define IN_BOTH(SHAPE, name) OPENCL_ONLY(SHAPE, name) C_ONLY(SHAPE, name, name)

IN_BOTH(UNARY, acos) IN_BOTH(UNARY, acosh) IN_BOTH(UNARY, asin) IN_BOTH(UNARY, asinh) IN_BOTH(UNARY, atan)
IN_BOTH(UNARY, atanh) IN_BOTH(UNARY, cbrt) IN_BOTH(UNARY, ceil) IN_BOTH(UNARY, cos) IN_BOTH(UNARY, cosh)
IN_BOTH(UNARY, erf) IN_BOTH(UNARY, erfc) IN_BOTH(UNARY, exp) IN_BOTH(UNARY, exp10) IN_BOTH(UNARY, exp2)
IN_BOTH(UNARY, expm1) IN_BOTH(UNARY, fabs) IN_BOTH(UNARY, floor) IN_BOTH(UNARY, lgamma) IN_BOTH(UNARY, log)
IN_BOTH(UNARY, log10) IN_BOTH(UNARY, log1p) IN_BOTH(UNARY, log2) IN_BOTH(UNARY, logb) IN_BOTH(UNARY, rint)
IN_BOTH(UNARY, round) IN_BOTH(UNARY, sin) IN_BOTH(UNARY, sinh) IN_BOTH(UNARY, sqrt) IN_BOTH(UNARY, tan)
IN_BOTH(UNARY, tanh) IN_BOTH(UNARY, tgamma) IN_BOTH(UNARY, trunc)
IN_BOTH(BINARY, atan2) IN_BOTH(BINARY, copysign) IN_BOTH(BINARY, fdim) IN_BOTH(BINARY, fmax) IN_BOTH(BINARY, fmin)
IN_BOTH(BINARY, fmod) IN_BOTH(BINARY, hypot) IN_BOTH(BINARY, nextafter) IN_BOTH(BINARY, pow) IN_BOTH(BINARY, remainder)
IN_BOTH(TERNARY, fma)
IN_BOTH(WITH_INT, ldexp)
IN_BOTH(TO_INT, ilogb)
IN_BOTH(ALSO_REAL, modf)
IN_BOTH(ALSO_INT, frexp)
IN_BOTH(BINARY_ALSO_INT, remquo)

C_ONLY(UNARY, nearbyint, rint)
C_ONLY(WITH_INT, scalbn, ldexp) C_ONLY(WITH_LONG, scalbln, ldexp)
C_ONLY(TO_LONG, lrint, rint) C_ONLY(TO_LONG, llrint, rint) C_ONLY(TO_LONG, lround, round)
C_ONLY(TO_LONG, llround, round)
C_ONLY(TWO_OUTPUTS, sincos, sincos)

OPENCL_ONLY(UNARY, acospi) OPENCL_ONLY(UNARY, asinpi) OPENCL_ONLY(UNARY, atanpi) OPENCL_ONLY(UNARY, cospi)
OPENCL_ONLY(UNARY, degrees) OPENCL_ONLY(UNARY, radians) OPENCL_ONLY(UNARY, rsqrt) OPENCL_ONLY(UNARY, sign)
OPENCL_ONLY(UNARY, sinpi) OPENCL_ONLY(UNARY, tanpi)
OPENCL_ONLY(BINARY, atan2pi) OPENCL_ONLY(BINARY, maxmag) OPENCL_ONLY(BINARY, minmag) OPENCL_ONLY(BINARY, powr)
OPENCL_ONLY(BINARY, step)
OPENCL_ONLY(TERNARY, clamp) OPENCL_ONLY(TERNARY, mad) OPENCL_ONLY(TERNARY, mix) OPENCL_ONLY(TERNARY, smoothstep)
OPENCL_ONLY(WITH_INT, pown) OPENCL_ONLY(WITH_INT, rootn)
OPENCL_ONLY(ALSO_REAL, fract) OPENCL_ONLY(ALSO_REAL, sincos)
OPENCL_ONLY(ALSO_INT, lgamma_r)

SINGLE_ONLY(UNARY, native_cos) SINGLE_ONLY(UNARY, native_exp) SINGLE_ONLY(UNARY, native_exp10)
SINGLE_ONLY(UNARY, native_exp2) SINGLE_ONLY(UNARY, native_log) SINGLE_ONLY(UNARY, native_log10)
SINGLE_ONLY(UNARY, native_log2) SINGLE_ONLY(UNARY, native_recip) SINGLE_ONLY(UNARY, native_rsqrt)
SINGLE_ONLY(UNARY, native_sin) SINGLE_ONLY(UNARY, native_sqrt) SINGLE_ONLY(UNARY, native_tan)
SINGLE_ONLY(BINARY, native_divide) SINGLE_ONLY(BINARY, native_powr)
SINGLE_ONLY(UNARY, half_cos) SINGLE_ONLY(UNARY, half_exp) SINGLE_ONLY(UNARY, half_exp10) SINGLE_ONLY(UNARY, half_exp2)
SINGLE_ONLY(UNARY, half_log) SINGLE_ONLY(UNARY, half_log10) SINGLE_ONLY(UNARY, half_log2)
SINGLE_ONLY(UNARY, half_recip) SINGLE_ONLY(UNARY, half_rsqrt) SINGLE_ONLY(UNARY, half_sin)
SINGLE_ONLY(UNARY, half_sqrt) SINGLE_ONLY(UNARY, half_tan)
SINGLE_ONLY(BINARY, half_divide) SINGLE_ONLY(BINARY, half_powr)

EXPORT(int, abs, (int n), abs(n))
EXPORT(long, labs, (long n), abs(n))
EXPORT(long, llabs, (long n), abs(n))

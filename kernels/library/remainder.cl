// Remainders are exact, so while the quotient is a whole number that the type holds, one fused step gives them.
#include "elementary.h"

// In single precision, libclc's mistreat subnormal numbers.
double libclc_fmod(double x, double y) __asm__("libclc._Z4fmoddd");
double libclc_remainder(double x, double y) __asm__("libclc._Z9remainderdd");

#define DEFINE_REMAINDERS(type, greatest_quotient)                       \
  BUILTIN type fmod(type x, type y) {                                    \
    const type quotient = trunc(fabs(x) / fabs(y));                      \
    const type rest = fma(-quotient, fabs(y), fabs(x));                  \
    if (RARELY(!(quotient < greatest_quotient) | isnan(rest))) {         \
      return libclc_fmod(x, y);                                          \
    }                                                                    \
    /* The division may have rounded up to a whole number. */            \
    return copysign(rest < 0 ? rest + fabs(y) : rest, x);                \
  }                                                                      \
  BUILTIN type remainder(type x, type y) {                               \
    const type rest = fma(-rint(fabs(x) / fabs(y)), fabs(y), fabs(x));   \
    /* Ties, quotients that were rounded too far, and special values. */ \
    if (RARELY(!(2 * fabs(rest) < fabs(y)))) {                           \
      return libclc_remainder(x, y);                                     \
    }                                                                    \
    return signbit(x) ? -rest : rest;                                    \
  }                                                                      \
  BINARY_ON_VECTORS(type, fmod)                                          \
  BINARY_ON_VECTORS(type, remainder)

DEFINE_REMAINDERS(float, 0x1p23f)
DEFINE_REMAINDERS(double, 0x1p52)

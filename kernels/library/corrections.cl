// Mends the cases in which libclc's maths misses OpenCL's requirements.
#include "common.h"

// libclc's loses the sign of a zero.
#define KEEP_ZERO(name, symbol)                              \
  double libclc_##name(double x) __asm__("libclc." #symbol); \
  BUILTIN double name(double x) {                            \
    const double result = libclc_##name(x);                  \
    return x == 0 ? x : result;                              \
  }                                                          \
  UNARY_ON_VECTORS(double, name)

KEEP_ZERO(asinpi, _Z6asinpid)
KEEP_ZERO(atanpi, _Z6atanpid)

static double power_of_two(int exponent) { return as_double((long)(exponent + 1023) << 52); }

// libclc's overflows on large exponents. The last factor is the most extreme, so that only it can round a result
// that is not 0.
BUILTIN double ldexp(double x, int exponent) {
  const int last = clamp(exponent, -1022, 1023);
  const int middle = clamp(exponent - last, -1022, 1023);
  const int first = clamp(exponent - last - middle, -1022, 1023);
  return x * power_of_two(first) * power_of_two(middle) * power_of_two(last);
}

BUILTIN float ldexp(float x, int exponent) { return x * power_of_two(clamp(exponent, -300, 300)); }

#define LDEXP_BY_SCALAR(width, first_width, first, second_width, second, type) \
  BUILTIN type##width ldexp(type##width x, int n) { return ldexp(x, (int##width)n); }

FOR_EACH_SPLIT(SPLIT_WITH_INT, float, ldexp)
FOR_EACH_SPLIT(SPLIT_WITH_INT, double, ldexp)
FOR_EACH_SPLIT(LDEXP_BY_SCALAR, float)
FOR_EACH_SPLIT(LDEXP_BY_SCALAR, double)

// In single precision, libclc's rootn and remquo mistreat subnormal numbers.
BUILTIN float rootn(float x, int n) { return rootn((double)x, n); }
FOR_EACH_SPLIT(SPLIT_WITH_INT, float, rootn)

#define REMQUO_IN_DOUBLE(width, space)                                                        \
  BUILTIN float##width remquo(float##width x, float##width y, space int##width* quotient) {   \
    int##width* const anywhere = quotient;                                                    \
    return convert_float##width(remquo(convert_double##width(x), convert_double##width(y), anywhere)); \
  }
#define DEFINE_REMQUO(space) FOR_EACH_WIDTH(REMQUO_IN_DOUBLE, space)

FOR_EACH_WRITABLE_SPACE(DEFINE_REMQUO)

// libclc's gets special cases wrong. This is Stirling's series, at a point moved to 10 or beyond by the recurrence or
// by reflection.
BUILTIN double tgamma(double x) {
  const bool is_reflected = x < -10;
  double steps = 0;
  double product = 1;
  for (; !is_reflected && x + steps < 10; ++steps) {
    product *= x + steps;
  }
  const double far = fmin(fabs(x + steps), 200.0);
  const double lost_in_sum = fabs(x) < 10 ? x - (far - steps) : 0;
  const double series = POLYNOMIAL_7(1 / (far * far), 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188,
                                     -691.0 / 360360, 1.0 / 156);
  const double root_of_two_pi = 0x1.40d931ff62706p+1;
  // The gamma function at `far` is `root` times `rest`, which may overflow where the result does not.
  const double root = pow(far, far / 2 - 0.25);
  const double rest = root * exp(-far) * root_of_two_pi * exp(series / far + lost_in_sum * log(far));
  const double result = is_reflected ? M_PI / (sinpi(x) * far * rest) / root : root * rest / product;
  if (x == 0) {
    return 1 / x;
  }
  if (x == trunc(x)) {
    return x < 0 ? NAN : rint(result);
  }
  return isnan(x) ? x : result;
}

BUILTIN float tgamma(float x) { return tgamma((double)x); }
UNARY_ON_VECTORS(float, tgamma)
UNARY_ON_VECTORS(double, tgamma)

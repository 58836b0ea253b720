#include "elementary.h"

// An angle as a number of quarter turns, of which two bits count, and a rest of about pi/4 at most.
typedef struct {
  uint quarters;
  float rest;
} Reduced;

static ulong funnel_shift(ulong high, ulong low, uint shift) {
  return __builtin_elementwise_fshl(high, low, (ulong)shift);
}

// Multiplies the mantissa, in fixed point, by the 96 bits of 2/pi that matter at this exponent.
static Reduced reduce_huge(float angle) {
  // 32 zeros, and then the bits of 2/pi.
  const ulong word0 = 0x00000000a2f9836e, word1 = 0x4e441529fc2757d1, word2 = 0xf534ddc0db629599,
              word3 = 0x3c439041fe5163ab;
  const uint start = (as_uint(angle) >> 23) - 120;
  const ulong first = start < 64 ? word0 : start < 128 ? word1 : word2;
  const ulong second = start < 64 ? word1 : start < 128 ? word2 : word3;
  const ulong third = start < 64 ? word2 : word3;
  const ulong mantissa = (as_uint(angle) & 0x7fffff) | 0x800000;
  const ulong quarters =
      mantissa * funnel_shift(first, second, start) + (mantissa * (funnel_shift(second, third, start) >> 32) >> 32);

  const long fraction = as_long(quarters << 2) >> 2;
  const float high = fraction;
  const float low = fraction - (long)high;
  const float unit = 0x1.921fb6p-62f;
  const float rest = fma(high, unit, mad(high, -0x1.777a5cp-87f, low * unit));
  return (Reduced){(quarters + (1UL << 61)) >> 62, angle < INFINITY ? rest : NAN};
}

// For an angle that is not negative.
static Reduced reduce(float angle) {
  const float rounder = 0x1.8p23f;
  const float rounded = mad(angle, M_2_PI_F, rounder);
  const float n = rounded - rounder;
  Reduced reduced = {as_uint(rounded), fma(n, 0x1.ee59dap-50f, fma(n, 0x1.777a5cp-25f, fma(n, -M_PI_2_F, angle)))};
  if (RARELY(angle > 0x1p17f)) {
    reduced = reduce_huge(angle);
  }
  return reduced;
}

static float small_sin(float r) {
  return mad(r * (r * r), POLYNOMIAL_3(r * r, -0x1.555542p-3f, 0x1.110602p-7f, -0x1.98dbp-13f), r);
}

static float small_cos(float r) {
  return POLYNOMIAL_5(r * r, 1.0f, -0.5f, 0x1.555548p-5f, -0x1.6c0afp-10f, 0x1.998f3p-16f);
}

static float negated_if_top_bit(float x, uint bits) { return as_float(as_uint(x) ^ (bits & 0x80000000)); }

static float sin_of(Reduced angle, uint sign) {
  const float sine = small_sin(angle.rest);
  const float cosine = small_cos(angle.rest);
  return negated_if_top_bit(angle.quarters & 1 ? cosine : sine, (angle.quarters << 30) ^ sign);
}

static float cos_of(Reduced angle) { return sin_of((Reduced){angle.quarters + 1, angle.rest}, 0); }

BUILTIN float sin(float x) { return sin_of(reduce(fabs(x)), as_uint(x)); }

BUILTIN float cos(float x) { return cos_of(reduce(fabs(x))); }

BUILTIN float tan(float x) {
  const Reduced angle = reduce(fabs(x));
  const float sine = small_sin(angle.rest);
  const float cosine = small_cos(angle.rest);
  const bool is_odd = angle.quarters & 1;
  return negated_if_top_bit((is_odd ? cosine : sine) / (is_odd ? sine : cosine), (angle.quarters << 31) ^ as_uint(x));
}

#define DEFINE_SINCOS(space)                           \
  BUILTIN float sincos(float x, space float* cosine) { \
    const Reduced angle = reduce(fabs(x));             \
    *cosine = cos_of(angle);                           \
    return sin_of(angle, as_uint(x));                  \
  }                                                    \
  FOR_EACH_SPLIT(SPLIT_SINCOS, float, space)

FOR_EACH_WRITABLE_SPACE(DEFINE_SINCOS)
UNARY_ON_VECTORS(float, sin)
UNARY_ON_VECTORS(float, cos)
UNARY_ON_VECTORS(float, tan)

double libclc_sincos(double x, private double* cosine) __asm__("libclc._Z6sincosdPd");

// The sine and the cosine of so many quarter turns and the rest r, with the sign of x. The polynomials are Taylor's.
static BUILTIN double2 sine_and_cosine_of(ulong quarters, double r, double x) {
  const double square = r * r;
  const double sine_tail =
      POLYNOMIAL_8(square, -0x1.5555555555555p-3, 0x1.1111111111111p-7, -0x1.a01a01a01a01ap-13,
                   0x1.71de3a556c734p-19, -0x1.ae64567f544e4p-26, 0x1.6124613a86d09p-33,
                   -0x1.ae7f3e733b81fp-41, 0x1.952c77030ad4ap-49);
  const double cosine_tail =
      POLYNOMIAL_8(square, -0x1p-1, 0x1.5555555555555p-5, -0x1.6c16c16c16c17p-10,
                   0x1.a01a01a01a01ap-16, -0x1.27e4fb7789f5cp-22, 0x1.1eed8eff8d898p-29,
                   -0x1.93974a8c07c9dp-37, 0x1.ae7f3e733b81fp-45);
  const ulong sine = as_ulong(mad(r * square, sine_tail, r));
  const ulong cosine = as_ulong(mad(square, cosine_tail, 1.0));
  const ulong sign = 1UL << 63;
  return (double2)(as_double((quarters & 1 ? cosine : sine) ^ (((quarters << 62) ^ as_ulong(x)) & sign)),
                   as_double((quarters & 1 ? sine : cosine) ^ (((quarters + 1) << 62) & sign)));
}

static double2 sine_and_cosine(double x) {
  const double angle = fabs(x);
  const double rounder = 0x1.8p52;
  const double rounded = mad(angle, M_2_PI, rounder);
  const double n = rounded - rounder;
  const double r = fma(n, 0x1.f1976b7ed8fbcp-110, fma(n, -0x1.1a62633145c07p-54, fma(n, -M_PI_2, angle)));
  double2 both = sine_and_cosine_of(as_ulong(rounded), r, x);
  if (RARELY(angle > 0x1p30)) {
    double huge_cosine;
    both.x = libclc_sincos(x, &huge_cosine);
    both.y = huge_cosine;
  }
  return both;
}

BUILTIN double sin(double x) { return sine_and_cosine(x).x; }

BUILTIN double cos(double x) { return sine_and_cosine(x).y; }

BUILTIN double tan(double x) {
  const double2 both = sine_and_cosine(x);
  return both.x / both.y;
}

#define DEFINE_DOUBLE_SINCOS(space)                       \
  BUILTIN double sincos(double x, space double* cosine) { \
    const double2 both = sine_and_cosine(x);              \
    *cosine = both.y;                                     \
    return both.x;                                        \
  }                                                       \
  FOR_EACH_SPLIT(SPLIT_SINCOS, double, space)

FOR_EACH_WRITABLE_SPACE(DEFINE_DOUBLE_SINCOS)
UNARY_ON_VECTORS(double, sin)
UNARY_ON_VECTORS(double, cos)
UNARY_ON_VECTORS(double, tan)

static BUILTIN float2 sine_and_cosine_of(uint quarters, float r, float x) {
  return (float2)(sin_of((Reduced){quarters, r}, as_uint(x)), cos_of((Reduced){quarters, r}));
}

// Half turns are reduced exactly. A zero has the sign of x if it is a sine, and is positive if it is a cosine.
#define DEFINE_HALF_TURNS(type, bits_type, rounder)                             \
  static BUILTIN type##2 sine_and_cosine_of_half_turns(type x) {                \
    const type within_turn = mad(rint(0.5f * fabs(x)), (type)-2, fabs(x));      \
    const type rounded = mad(within_turn, (type)2, rounder);                    \
    const type rest = mad(rounded - rounder, (type)-0.5f, within_turn);         \
    return sine_and_cosine_of(as_##bits_type(rounded), rest * (type)M_PI, x);   \
  }                                                                             \
  BUILTIN type sinpi(type x) {                                                  \
    const type sine = sine_and_cosine_of_half_turns(x).x;                       \
    return sine == 0 ? copysign((type)0, x) : sine;                             \
  }                                                                             \
  BUILTIN type cospi(type x) { return sine_and_cosine_of_half_turns(x).y + 0; } \
  BUILTIN type tanpi(type x) { return sinpi(x) / cospi(x); }                    \
  UNARY_ON_VECTORS(type, sinpi)                                                 \
  UNARY_ON_VECTORS(type, cospi)                                                 \
  UNARY_ON_VECTORS(type, tanpi)

DEFINE_HALF_TURNS(float, uint, 0x1.8p23f)
DEFINE_HALF_TURNS(double, ulong, 0x1.8p52)

// C's complex functions in one precision, included once for each. Multiplication and division treat infinities as
// C's Annex G does; the other functions follow their formulas.

// A struct is passed just as a complex number is.
#define COMPLEX struct C_NAME(complex)
COMPLEX {
  REAL re;
  REAL im;
};

// An infinity becomes 1 and all else 0, with its sign.
static BUILTIN REAL unit_if_infinite(REAL x) { return copysign(isinf(x) ? (REAL)1 : (REAL)0, x); }

static BUILTIN COMPLEX direction(REAL re, REAL im) {
  if (isinf(re) || isinf(im)) {
    return (COMPLEX){unit_if_infinite(re), unit_if_infinite(im)};
  }
  return (COMPLEX){isnan(re) ? 0 : re, isnan(im) ? 0 : im};
}

static BUILTIN COMPLEX product(COMPLEX x, COMPLEX y) {
  return (COMPLEX){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

static BUILTIN COMPLEX times(COMPLEX z, REAL factor) { return (COMPLEX){z.re * factor, z.im * factor}; }
static BUILTIN COMPLEX times_i(COMPLEX z) { return (COMPLEX){-z.im, z.re}; }
static BUILTIN COMPLEX over_i(COMPLEX z) { return (COMPLEX){z.im, -z.re}; }

COMPLEX MULTIPLY(REAL a, REAL b, REAL c, REAL d) {
  const COMPLEX plain = product((COMPLEX){a, b}, (COMPLEX){c, d});
  if (isnan(plain.re) && isnan(plain.im) && (isinf(a) || isinf(b) || isinf(c) || isinf(d))) {
    return times(product(direction(a, b), direction(c, d)), (REAL)INFINITY);
  }
  return plain;
}

// Smith's method, which squares no operand.
COMPLEX DIVIDE(REAL a, REAL b, REAL c, REAL d) {
  const bool is_flat = fabs(c) >= fabs(d);
  const REAL ratio = is_flat ? d / c : c / d;
  const REAL divisor = is_flat ? c + d * ratio : d + c * ratio;
  const COMPLEX plain = {(is_flat ? a + b * ratio : a * ratio + b) / divisor,
                         (is_flat ? b - a * ratio : b * ratio - a) / divisor};
  if (RARELY(isnan(plain.re) && isnan(plain.im))) {
    if (c == 0 && d == 0) {
      return times((COMPLEX){a, b}, copysign((REAL)INFINITY, c));
    }
    const bool is_infinite = (isinf(a) || isinf(b)) && isfinite(c) && isfinite(d);
    const bool is_zero = (isinf(c) || isinf(d)) && isfinite(a) && isfinite(b);
    if (is_infinite || is_zero) {
      return times(product(direction(a, b), direction(c, -d)), is_zero ? (REAL)0 : (REAL)INFINITY);
    }
  }
  return plain;
}

REAL C_NAME(cabs)(COMPLEX z) { return hypot(z.re, z.im); }
REAL C_NAME(carg)(COMPLEX z) { return atan2(z.im, z.re); }
COMPLEX C_NAME(clog)(COMPLEX z) { return (COMPLEX){log(C_NAME(cabs)(z)), C_NAME(carg)(z)}; }

COMPLEX C_NAME(cexp)(COMPLEX z) {
  const REAL length = exp(z.re);
  return (COMPLEX){length * cos(z.im), z.im == 0 ? z.im : length * sin(z.im)};
}

COMPLEX C_NAME(cpow)(COMPLEX z, COMPLEX power) {
  if (z.re == 0 && z.im == 0) {
    return (COMPLEX){power.re == 0 && power.im == 0 ? 1 : 0, 0};
  }
  return C_NAME(cexp)(product(power, C_NAME(clog)(z)));
}

COMPLEX C_NAME(csqrt)(COMPLEX z) {
  const REAL greater = sqrt(fabs(z.re) / 2 + C_NAME(cabs)(z) / 2);
  const REAL lesser = greater == 0 ? 0 : fabs(z.im) / (2 * greater);
  return (COMPLEX){z.re < 0 ? lesser : greater, copysign(z.re < 0 ? greater : lesser, z.im)};
}

COMPLEX C_NAME(csinh)(COMPLEX z) { return (COMPLEX){sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im)}; }
COMPLEX C_NAME(ccosh)(COMPLEX z) { return (COMPLEX){cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im)}; }

COMPLEX C_NAME(ctanh)(COMPLEX z) {
  const REAL hyperbolic = tanh(z.re);
  const REAL circular = tan(z.im);
  return DIVIDE(hyperbolic, circular, 1, hyperbolic * circular);
}

COMPLEX C_NAME(csin)(COMPLEX z) { return over_i(C_NAME(csinh)(times_i(z))); }
COMPLEX C_NAME(ccos)(COMPLEX z) { return C_NAME(ccosh)(times_i(z)); }
COMPLEX C_NAME(ctan)(COMPLEX z) { return over_i(C_NAME(ctanh)(times_i(z))); }

// The inverse functions in Kahan's forms, which keep small results precise and respect the sign of zero on the cuts.
COMPLEX C_NAME(casin)(COMPLEX z) {
  const COMPLEX less = C_NAME(csqrt)((COMPLEX){1 - z.re, -z.im});
  const COMPLEX more = C_NAME(csqrt)((COMPLEX){1 + z.re, z.im});
  return (COMPLEX){atan2(z.re, product(less, more).re), asinh(less.re * more.im - less.im * more.re)};
}

COMPLEX C_NAME(cacosh)(COMPLEX z) {
  const COMPLEX less = C_NAME(csqrt)((COMPLEX){z.re - 1, z.im});
  const COMPLEX more = C_NAME(csqrt)((COMPLEX){z.re + 1, z.im});
  return (COMPLEX){asinh(less.re * more.re + less.im * more.im), 2 * atan2(less.im, more.re)};
}

COMPLEX C_NAME(catanh)(COMPLEX z) {
  const REAL x = fabs(z.re);
  const REAL size = log1p(4 * x / ((1 - x) * (1 - x) + z.im * z.im)) / 4;
  return (COMPLEX){copysign(size, z.re), atan2(2 * z.im, (1 - x) * (1 + x) - z.im * z.im) / 2};
}

COMPLEX C_NAME(cacos)(COMPLEX z) {
  const COMPLEX hyperbolic = C_NAME(cacosh)(z);
  return signbit(z.im) ? times_i(hyperbolic) : over_i(hyperbolic);
}

COMPLEX C_NAME(casinh)(COMPLEX z) { return over_i(C_NAME(casin)(times_i(z))); }
COMPLEX C_NAME(catan)(COMPLEX z) { return over_i(C_NAME(catanh)(times_i(z))); }

COMPLEX C_NAME(cproj)(COMPLEX z) {
  return isinf(z.re) || isinf(z.im) ? (COMPLEX){INFINITY, copysign((REAL)0, z.im)} : z;
}

#undef COMPLEX
#undef REAL
#undef C_NAME
#undef MULTIPLY
#undef DIVIDE

// What the device library's sources share.
#pragma once

// Without these declarations, defining one overload of a built-in would hide all the others.
#include <opencl-c.h>

#define BUILTIN __attribute__((overloadable))
#define RARELY(condition) __builtin_expect((condition), 0)

// Calls DEFINE(width, ...) for the scalar and for each vector.
#define FOR_EACH_WIDTH(DEFINE, ...) \
  DEFINE(, __VA_ARGS__)             \
  DEFINE(2, __VA_ARGS__)            \
  DEFINE(3, __VA_ARGS__)            \
  DEFINE(4, __VA_ARGS__)            \
  DEFINE(8, __VA_ARGS__)            \
  DEFINE(16, __VA_ARGS__)

#define FOR_EACH_WRITABLE_SPACE(DEFINE) DEFINE(private) DEFINE(global) DEFINE(local) DEFINE(generic)

// Calls DEFINE(width, first part's width and selector, second part's width and selector, ...) for each vector.
#define FOR_EACH_SPLIT(DEFINE, ...)    \
  DEFINE(2, , x, , y, __VA_ARGS__)     \
  DEFINE(3, 2, xy, , z, __VA_ARGS__)   \
  DEFINE(4, 2, lo, 2, hi, __VA_ARGS__) \
  DEFINE(8, 4, lo, 4, hi, __VA_ARGS__) \
  DEFINE(16, 8, lo, 8, hi, __VA_ARGS__)

#define SPLIT_UNARY(width, first_width, first, second_width, second, type, name) \
  BUILTIN type##width name(type##width a) { return (type##width)(name(a.first), name(a.second)); }
#define SPLIT_BINARY(width, first_width, first, second_width, second, type, name) \
  BUILTIN type##width name(type##width a, type##width b) {                        \
    return (type##width)(name(a.first, b.first), name(a.second, b.second));       \
  }
#define SPLIT_SINCOS(width, first_width, first, second_width, second, type, space)                            \
  BUILTIN type##width sincos(type##width x, space type##width* cosine) {                                      \
    type##first_width first_cosine;                                                                           \
    type##second_width second_cosine;                                                                         \
    const type##width sine = (type##width)(sincos(x.first, &first_cosine), sincos(x.second, &second_cosine)); \
    *cosine = (type##width)(first_cosine, second_cosine);                                                     \
    return sine;                                                                                              \
  }
#define SPLIT_WITH_INT(width, first_width, first, second_width, second, type, name) \
  BUILTIN type##width name(type##width x, int##width n) {                           \
    return (type##width)(name(x.first, n.first), name(x.second, n.second));         \
  }

// Define a built-in on vectors by its scalar version.
#define UNARY_ON_VECTORS(type, name) FOR_EACH_SPLIT(SPLIT_UNARY, type, name)
#define BINARY_ON_VECTORS(type, name) FOR_EACH_SPLIT(SPLIT_BINARY, type, name)

// Horner's rule, with the constant term first.
#define POLYNOMIAL_2(x, c0, c1) mad(x, c1, c0)
#define POLYNOMIAL_3(x, c0, ...) mad(x, POLYNOMIAL_2(x, __VA_ARGS__), c0)
#define POLYNOMIAL_4(x, c0, ...) mad(x, POLYNOMIAL_3(x, __VA_ARGS__), c0)
#define POLYNOMIAL_5(x, c0, ...) mad(x, POLYNOMIAL_4(x, __VA_ARGS__), c0)
#define POLYNOMIAL_6(x, c0, ...) mad(x, POLYNOMIAL_5(x, __VA_ARGS__), c0)
#define POLYNOMIAL_7(x, c0, ...) mad(x, POLYNOMIAL_6(x, __VA_ARGS__), c0)
#define POLYNOMIAL_8(x, c0, ...) mad(x, POLYNOMIAL_7(x, __VA_ARGS__), c0)
#define POLYNOMIAL_9(x, c0, ...) mad(x, POLYNOMIAL_8(x, __VA_ARGS__), c0)
#define POLYNOMIAL_10(x, c0, ...) mad(x, POLYNOMIAL_9(x, __VA_ARGS__), c0)
#define POLYNOMIAL_11(x, c0, ...) mad(x, POLYNOMIAL_10(x, __VA_ARGS__), c0)

// The atomics of OpenCL C 2.0 and later. Orders and scopes are almost always constants, which leave one instruction.
#include "common.h"

#define IN_SCOPE(operation, ...)                                                                   \
  (scope == memory_scope_all_devices ? __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_SYSTEM) \
   : scope == memory_scope_device    ? __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_DEVICE) \
                                     : __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_WRKGRP))

#define UNWRAP(...) __VA_ARGS__

// Defines the two shorter forms of a function by the one that takes a scope.
#define SHORTER_FORMS(result, name, parameters, arguments)                                      \
  BUILTIN result name##_explicit(UNWRAP parameters, memory_order order) {                       \
    return name##_explicit(UNWRAP arguments, order, memory_scope_device);                       \
  }                                                                                             \
  BUILTIN result name parameters { return name##_explicit(UNWRAP arguments, memory_order_seq_cst); }

// In all of these, `bits` is the integer type that LLVM is to see.
#define DEFINE_UPDATE(name, operation, type, operand, bits)                                                        \
  BUILTIN type name##_explicit(volatile atomic_##type* place, operand value, memory_order order, memory_scope scope) { \
    return as_##type(IN_SCOPE(operation, (bits*)place, as_##bits(value), order));                                  \
  }                                                                                                                \
  SHORTER_FORMS(type, name, (volatile atomic_##type* place, operand value), (place, value))

#define DEFINE_COMPARE(name, type, bits)                                                                             \
  BUILTIN bool name##_explicit(volatile atomic_##type* place, type* expected, type value, memory_order success,      \
                               memory_order failure, memory_scope scope) {                                           \
    bits found = as_##bits(*expected);                                                                               \
    const bool exchanged = IN_SCOPE(compare_exchange_n, (bits*)place, &found, as_##bits(value), false, success, failure); \
    if (!exchanged) {                                                                                                \
      *expected = as_##type(found);                                                                                  \
    }                                                                                                                \
    return exchanged;                                                                                                \
  }                                                                                                                  \
  BUILTIN bool name##_explicit(volatile atomic_##type* place, type* expected, type value, memory_order success,      \
                               memory_order failure) {                                                               \
    return name##_explicit(place, expected, value, success, failure, memory_scope_device);                           \
  }                                                                                                                  \
  BUILTIN bool name(volatile atomic_##type* place, type* expected, type value) {                                     \
    return name##_explicit(place, expected, value, memory_order_seq_cst, memory_order_seq_cst);                      \
  }

#define DEFINE_FOR_ANY_TYPE(type, bits)                                                                              \
  BUILTIN void atomic_init(volatile atomic_##type* place, type value) { *(type*)place = value; }                     \
  BUILTIN type atomic_load_explicit(volatile atomic_##type* place, memory_order order, memory_scope scope) {         \
    return as_##type(IN_SCOPE(load_n, (bits*)place, order));                                                         \
  }                                                                                                                  \
  SHORTER_FORMS(type, atomic_load, (volatile atomic_##type* place), (place))                                         \
  BUILTIN void atomic_store_explicit(volatile atomic_##type* place, type value, memory_order order, memory_scope scope) { \
    IN_SCOPE(store_n, (bits*)place, as_##bits(value), order);                                                        \
  }                                                                                                                  \
  SHORTER_FORMS(void, atomic_store, (volatile atomic_##type* place, type value), (place, value))                     \
  DEFINE_UPDATE(atomic_exchange, exchange_n, type, type, bits)                                                       \
  DEFINE_COMPARE(atomic_compare_exchange_strong, type, bits)                                                         \
  DEFINE_COMPARE(atomic_compare_exchange_weak, type, bits)

#define DEFINE_FETCH(operation, type, operand) \
  DEFINE_UPDATE(atomic_fetch_##operation, fetch_##operation, type, operand, type)

#define DEFINE_FOR_INTEGER(type)  \
  DEFINE_FOR_ANY_TYPE(type, type) \
  DEFINE_FETCH(add, type, type)   \
  DEFINE_FETCH(sub, type, type)   \
  DEFINE_FETCH(and, type, type)   \
  DEFINE_FETCH(or, type, type)    \
  DEFINE_FETCH(xor, type, type)   \
  DEFINE_FETCH(min, type, type)   \
  DEFINE_FETCH(max, type, type)

DEFINE_FOR_INTEGER(int)
DEFINE_FOR_INTEGER(uint)
DEFINE_FOR_INTEGER(long)
DEFINE_FOR_INTEGER(ulong)
DEFINE_FOR_ANY_TYPE(float, int)
DEFINE_FOR_ANY_TYPE(double, long)

// atomic_uintptr_t moves by a ptrdiff_t.
DEFINE_FETCH(add, ulong, long)
DEFINE_FETCH(sub, ulong, long)

BUILTIN bool atomic_flag_test_and_set_explicit(volatile atomic_flag* flag, memory_order order, memory_scope scope) {
  return atomic_exchange_explicit(flag, 1, order, scope);
}
SHORTER_FORMS(bool, atomic_flag_test_and_set, (volatile atomic_flag* flag), (flag))

BUILTIN void atomic_flag_clear_explicit(volatile atomic_flag* flag, memory_order order, memory_scope scope) {
  atomic_store_explicit(flag, 0, order, scope);
}
SHORTER_FORMS(void, atomic_flag_clear, (volatile atomic_flag* flag), (flag))

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
  IN_SCOPE(thread_fence, order);
}

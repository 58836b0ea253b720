// OpenCL 1.2's atomics, which order no other access.
#include "common.h"

#define DEFINE_UPDATE(name, operation, space, scope, type)                                  \
  BUILTIN type name(volatile space type* place, type value) {                               \
    return __scoped_atomic_##operation((space type*)place, value, __ATOMIC_RELAXED, scope); \
  }

#define DEFINE_ATOMICS(prefix, space, scope, type)                                                    \
  DEFINE_UPDATE(prefix##add, fetch_add, space, scope, type)                                           \
  DEFINE_UPDATE(prefix##sub, fetch_sub, space, scope, type)                                           \
  DEFINE_UPDATE(prefix##min, fetch_min, space, scope, type)                                           \
  DEFINE_UPDATE(prefix##max, fetch_max, space, scope, type)                                           \
  DEFINE_UPDATE(prefix##and, fetch_and, space, scope, type)                                           \
  DEFINE_UPDATE(prefix##or, fetch_or, space, scope, type)                                             \
  DEFINE_UPDATE(prefix##xor, fetch_xor, space, scope, type)                                           \
  DEFINE_UPDATE(prefix##xchg, exchange_n, space, scope, type)                                         \
  BUILTIN type prefix##inc(volatile space type* place) { return prefix##add(place, (type)1); }        \
  BUILTIN type prefix##dec(volatile space type* place) { return prefix##add(place, (type)-1); }       \
  BUILTIN type prefix##cmpxchg(volatile space type* place, type expected, type value) {               \
    __scoped_atomic_compare_exchange_n((space type*)place, &expected, value, false, __ATOMIC_RELAXED, \
                                       __ATOMIC_RELAXED, scope);                                      \
    return expected;                                                                                  \
  }

#define DEFINE_IN_SPACE(space, scope)                                        \
  DEFINE_ATOMICS(atomic_, space, scope, int)                                 \
  DEFINE_ATOMICS(atomic_, space, scope, uint)                                \
  DEFINE_ATOMICS(atom_, space, scope, int)                                   \
  DEFINE_ATOMICS(atom_, space, scope, uint)                                  \
  DEFINE_ATOMICS(atom_, space, scope, long)                                  \
  DEFINE_ATOMICS(atom_, space, scope, ulong)                                 \
  BUILTIN float atomic_xchg(volatile space float* place, float value) {      \
    return as_float(atomic_xchg((volatile space int*)place, as_int(value))); \
  }

DEFINE_IN_SPACE(global, __MEMORY_SCOPE_DEVICE)
DEFINE_IN_SPACE(local, __MEMORY_SCOPE_WRKGRP)

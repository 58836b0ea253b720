// atomic_ref, atomic_fence and the deprecated atomic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <sycl/access.hpp>
#include <sycl/bit_cast.hpp>
#include <sycl/multi_ptr.hpp>

// Calls one of the compiler's atomic operations. Devices know three scopes, and the host one.
#ifdef __SYCL_DEVICE_ONLY__
#define TANDEM_ATOMIC(operation, scope, ...)                                                             \
  ((scope) <= memory_scope::work_group ? __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_WRKGRP) \
   : (scope) == memory_scope::device   ? __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_DEVICE) \
                                       : __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_SYSTEM))
#else
#define TANDEM_ATOMIC(operation, scope, ...) (static_cast<void>(scope), __atomic_##operation(__VA_ARGS__))
#endif

namespace sycl {
namespace detail {

constexpr int builtin_order(memory_order order) {
  return order == memory_order::relaxed   ? __ATOMIC_RELAXED
         : order == memory_order::acquire ? __ATOMIC_ACQUIRE
         : order == memory_order::release ? __ATOMIC_RELEASE
         : order == memory_order::acq_rel ? __ATOMIC_ACQ_REL
                                          : __ATOMIC_SEQ_CST;
}

/// The part of an order that applies to a load.
constexpr memory_order read_order(memory_order order) {
  return order == memory_order::acq_rel   ? memory_order::acquire
         : order == memory_order::release ? memory_order::relaxed
                                          : order;
}

}  // namespace detail

inline void atomic_fence(memory_order order, memory_scope scope) {
  TANDEM_ATOMIC(thread_fence, scope, detail::builtin_order(order));
}

template <typename T, memory_order DefaultOrder, memory_scope DefaultScope,
          access::address_space Space = access::address_space::generic_space>
class atomic_ref {
  static_assert((std::is_arithmetic_v<T> || std::is_pointer_v<T>) && (sizeof(T) == 4 || sizeof(T) == 8),
                "atomic_ref takes integers, floating-point numbers and pointers of 32 or 64 bits");
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

 public:
  using value_type = T;
  using difference_type = std::conditional_t<std::is_pointer_v<T>, std::ptrdiff_t, T>;
  static constexpr std::size_t required_alignment = sizeof(Bits);
  static constexpr bool is_always_lock_free = true;
  static constexpr memory_order default_read_order = detail::read_order(DefaultOrder);
  static constexpr memory_order default_write_order =
      DefaultOrder == memory_order::acq_rel ? memory_order::release : DefaultOrder;
  static constexpr memory_order default_read_modify_write_order = DefaultOrder;
  static constexpr memory_scope default_scope = DefaultScope;

  explicit atomic_ref(T& object) : object_(&object) {}
  atomic_ref(const atomic_ref&) noexcept = default;
  atomic_ref& operator=(const atomic_ref&) = delete;

  bool is_lock_free() const noexcept { return true; }

  void store(T operand, memory_order order = default_write_order, memory_scope scope = DefaultScope) const noexcept {
    TANDEM_ATOMIC(store_n, scope, bits(), sycl::bit_cast<Bits>(operand), detail::builtin_order(order));
  }
  T load(memory_order order = default_read_order, memory_scope scope = DefaultScope) const noexcept {
    return sycl::bit_cast<T>(TANDEM_ATOMIC(load_n, scope, bits(), detail::builtin_order(order)));
  }
  T exchange(T operand, memory_order order = DefaultOrder, memory_scope scope = DefaultScope) const noexcept {
    return sycl::bit_cast<T>(
        TANDEM_ATOMIC(exchange_n, scope, bits(), sycl::bit_cast<Bits>(operand), detail::builtin_order(order)));
  }
  T operator=(T desired) const noexcept {
    store(desired);
    return desired;
  }
  operator T() const noexcept { return load(); }

  bool compare_exchange_strong(T& expected, T desired, memory_order success, memory_order failure,
                               memory_scope scope = DefaultScope) const noexcept {
    auto seen = sycl::bit_cast<Bits>(expected);
    const bool exchanged = TANDEM_ATOMIC(compare_exchange_n, scope, bits(), &seen, sycl::bit_cast<Bits>(desired), false,
                                         detail::builtin_order(success), detail::builtin_order(failure));
    expected = sycl::bit_cast<T>(seen);
    return exchanged;
  }
  bool compare_exchange_strong(T& expected, T desired, memory_order order = DefaultOrder,
                               memory_scope scope = DefaultScope) const noexcept {
    return compare_exchange_strong(expected, desired, order, detail::read_order(order), scope);
  }
  template <typename... OrdersAndScope>
  bool compare_exchange_weak(T& expected, T desired, OrdersAndScope... rest) const noexcept {
    return compare_exchange_strong(expected, desired, rest...);
  }

  T fetch_add(difference_type operand, memory_order order = DefaultOrder,
              memory_scope scope = DefaultScope) const noexcept {
    if constexpr (std::is_pointer_v<T>) {
      const Bits bytes = operand * sizeof(std::remove_pointer_t<T>);
      return sycl::bit_cast<T>(TANDEM_ATOMIC(fetch_add, scope, bits(), bytes, detail::builtin_order(order)));
    } else if constexpr (std::is_integral_v<T> || has_every_operation) {
      return TANDEM_ATOMIC(fetch_add, scope, object_, operand, detail::builtin_order(order));
    } else {
      return update([&](T old) { return old + operand; }, order);
    }
  }
  T fetch_sub(difference_type operand, memory_order order = DefaultOrder,
              memory_scope scope = DefaultScope) const noexcept {
    if constexpr (std::is_integral_v<T>) {
      return TANDEM_ATOMIC(fetch_sub, scope, object_, operand, detail::builtin_order(order));
    } else {
      return fetch_add(-operand, order, scope);
    }
  }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_EXTREME(name, better)                                                                       \
  T name(T operand, memory_order order = DefaultOrder, memory_scope scope = DefaultScope) const noexcept { \
    if constexpr (has_every_operation) {                                                                   \
      return TANDEM_ATOMIC(name, scope, object_, operand, detail::builtin_order(order));                   \
    } else {                                                                                               \
      return update([&](T old) { return operand better old ? operand : old; }, order);                     \
    }                                                                                                      \
  }
#define TANDEM_BITWISE(name, op, assign)                                                                   \
  T name(T operand, memory_order order = DefaultOrder, memory_scope scope = DefaultScope) const noexcept { \
    return TANDEM_ATOMIC(name, scope, object_, operand, detail::builtin_order(order));                     \
  }                                                                                                        \
  T operator assign(T operand) const noexcept { return name(operand) op operand; }
  // NOLINTEND(bugprone-macro-parentheses)
  TANDEM_EXTREME(fetch_min, <)
  TANDEM_EXTREME(fetch_max, >)
  TANDEM_BITWISE(fetch_and, &, &=)
  TANDEM_BITWISE(fetch_or, |, |=)
  TANDEM_BITWISE(fetch_xor, ^, ^=)
#undef TANDEM_EXTREME
#undef TANDEM_BITWISE

  T operator+=(difference_type operand) const noexcept { return fetch_add(operand) + operand; }
  T operator-=(difference_type operand) const noexcept { return fetch_sub(operand) - operand; }
  T operator++() const noexcept { return *this += 1; }
  T operator--() const noexcept { return *this -= 1; }
  T operator++(int) const noexcept { return fetch_add(1); }
  T operator--(int) const noexcept { return fetch_sub(1); }

 private:
  // g++ has no atomic minimum, maximum or floating-point sum.
#ifdef __clang__
  static constexpr bool has_every_operation = true;
#else
  static constexpr bool has_every_operation = false;
#endif

  Bits* bits() const { return reinterpret_cast<Bits*>(object_); }

  template <typename Function>
  T update(const Function& function, memory_order order) const {
    T old = load(memory_order::relaxed);
    while (!compare_exchange_strong(old, function(old), order)) {
    }
    return old;
  }

  T* object_;
};

/// Deprecated.
template <typename T, access::address_space Space = access::address_space::global_space>
class atomic {
 public:
  template <typename U, access::decorated Decorated>
  atomic(multi_ptr<U, Space, Decorated> pointer) : object_(reinterpret_cast<T*>(&*pointer)) {}

  void store(T operand, memory_order order = memory_order::relaxed) const { reference().store(operand, order); }
  T load(memory_order order = memory_order::relaxed) const { return reference().load(order); }
  bool compare_exchange_strong(T& expected, T desired, memory_order success = memory_order::relaxed,
                               memory_order failure = memory_order::relaxed) const {
    return reference().compare_exchange_strong(expected, desired, success, failure);
  }

#define TANDEM_UPDATES(X) \
  X(exchange) X(fetch_add) X(fetch_sub) X(fetch_and) X(fetch_or) X(fetch_xor) X(fetch_min) X(fetch_max)
#define TANDEM_DEFINE(name) \
  T name(T operand, memory_order order = memory_order::relaxed) const { return reference().name(operand, order); }
  TANDEM_UPDATES(TANDEM_DEFINE)
#undef TANDEM_DEFINE

 private:
  auto reference() const {
    constexpr auto scope =
        Space == access::address_space::local_space ? memory_scope::work_group : memory_scope::device;
    return atomic_ref<T, memory_order::relaxed, scope, Space>(*object_);
  }

  T* object_;
};

template <typename T, access::address_space Space>
void atomic_store(atomic<T, Space> object, T operand, memory_order order = memory_order::relaxed) {
  object.store(operand, order);
}
template <typename T, access::address_space Space>
T atomic_load(atomic<T, Space> object, memory_order order = memory_order::relaxed) {
  return object.load(order);
}
template <typename T, access::address_space Space>
bool atomic_compare_exchange_strong(atomic<T, Space> object, T& expected, T desired,
                                    memory_order success = memory_order::relaxed,
                                    memory_order failure = memory_order::relaxed) {
  return object.compare_exchange_strong(expected, desired, success, failure);
}

#define TANDEM_DEFINE(name)                                                                         \
  template <typename T, access::address_space Space>                                                \
  T atomic_##name(atomic<T, Space> object, T operand, memory_order order = memory_order::relaxed) { \
    return object.name(operand, order);                                                             \
  }
TANDEM_UPDATES(TANDEM_DEFINE)
#undef TANDEM_DEFINE
#undef TANDEM_UPDATES

}  // namespace sycl

#undef TANDEM_ATOMIC

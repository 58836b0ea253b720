// reduction and reducer. detail/reduction_launch.hpp runs them.
#pragma once

#include <sycl/accessor.hpp>
#include <sycl/functional.hpp>
#include <sycl/span.hpp>

namespace sycl {

/// Refers to a work-item's value of one reduction variable, or with one dimension to its values for a span.
template <typename T, typename Operation, int Dimensions, typename Reduction>
class reducer {
  using Partial = typename Reduction::Partial;

 public:
  using value_type = T;
  using binary_operation = Operation;
  static constexpr int dimensions = Dimensions;

  reducer(detail::Internal /*tag*/, const Reduction& reduction, Partial* values)
      : reduction_(reduction), values_(values) {}
  reducer(const reducer&) = delete;
  reducer& operator=(const reducer&) = delete;

  T identity() const {
    static_assert(Reduction::has_identity, "the reduction has no identity");
    return reduction_.identity.value;
  }

  reducer<T, Operation, 0, Reduction> operator[](size_t index) const {
    static_assert(Dimensions == 1, "only the reducer of a span has elements");
    return {detail::Internal{}, reduction_, values_ + index};
  }

  reducer& combine(const T& value) {
    static_assert(Dimensions == 0, "subscript the reducer of a span first");
    *values_ = reduction_.merge(*values_, Partial{value});
    return *this;
  }

  reducer& operator+=(const T& value) { return combine_as<plus>(value); }
  reducer& operator*=(const T& value) { return combine_as<multiplies>(value); }
  reducer& operator&=(const T& value) { return combine_as<bit_and>(value); }
  reducer& operator|=(const T& value) { return combine_as<bit_or>(value); }
  reducer& operator^=(const T& value) { return combine_as<bit_xor>(value); }
  reducer& operator++() { return *this += 1; }
  void operator++(int) { *this += 1; }

 private:
  template <template <typename> class Family>
  reducer& combine_as(const T& value) {
    static_assert(detail::is_operation<Family, Operation, T>, "this operator is not the reduction's; use combine()");
    return combine(value);
  }

  const Reduction& reduction_;
  Partial* values_;
};

namespace detail {

template <typename T, bool HasIdentity>
struct PartialResult {
  T value;
};

/// With no identity to start from, a partial result may hold nothing yet.
template <typename T>
struct PartialResult<T, false> {
  T value;
  bool is_set = true;
};

template <typename T, typename Operation, bool HasIdentity, int Dimensions, size_t Count>
struct Reduction {
  static_assert(Count != dynamic_extent && Count > 0, "a reduction needs a span whose size is part of its type");
  using Partial = PartialResult<T, HasIdentity>;
  using Reducer = reducer<T, Operation, Dimensions, Reduction>;
  static constexpr bool has_identity = HasIdentity;
  static constexpr size_t count = Count;

  T* variables;
  Partial identity;
  Operation operation;
  bool overwrites;
  /// `count` for each group.
  Partial* partials = nullptr;

  /// By value, so that an operation which picks an operand never picks between two kinds of memory.
  Partial merge(Partial a, Partial b) const {
    if constexpr (!HasIdentity) {
      if (!a.is_set) {
        return b;
      }
      if (!b.is_set) {
        return a;
      }
    }
    return {static_cast<T>(operation(a.value, b.value))};
  }

  void finish(size_t index, const Partial& total) const {
    variables[index] = (overwrites ? total : merge({variables[index]}, total)).value;
  }
};

template <typename T>
struct Exactly {
  using type = T;
};

template <typename Operation>
using IfOperation = Requires<!std::is_convertible_v<Operation, property_list>>;

template <int Dimensions, size_t Count, typename T, typename Operation>
Reduction<T, Operation, true, Dimensions, Count> reduce_from(T* variables, const T& identity, Operation operation,
                                                             const property_list& properties) {
  return {variables, {identity}, operation, properties.has_property<property::reduction::initialize_to_identity>()};
}

template <int Dimensions, size_t Count, typename T, typename Operation>
auto reduce(T* variables, Operation operation, const property_list& properties) {
  if constexpr (has_known_identity_v<Operation, T>) {
    return reduce_from<Dimensions, Count>(variables, known_identity_v<Operation, T>, operation, properties);
  } else {
    if (properties.has_property<property::reduction::initialize_to_identity>()) {
      fail(errc::invalid, "initialize_to_identity needs a reduction whose identity is known or given");
    }
    return Reduction<T, Operation, false, Dimensions, Count>{variables, {T{}, false}, operation, false};
  }
}

template <typename T, int Dimensions, typename Allocator>
T* reduction_variable(buffer<T, Dimensions, Allocator>& variable, handler& group, const property_list& properties) {
  if (variable.size() != 1) {
    fail(errc::invalid, "the buffer of a reduction must have exactly one element");
  }
  const bool overwrites = properties.has_property<property::reduction::initialize_to_identity>();
  const accessor<T, Dimensions> declared(variable, group, overwrites ? property_list{no_init} : property_list{});
  return variable.address();
}

}  // namespace detail

template <typename T, typename Operation>
auto reduction(T* variable, Operation operation, const property_list& properties = {}) {
  return detail::reduce<0, 1>(variable, operation, properties);
}
template <typename T, typename Operation, detail::IfOperation<Operation> = 0>
auto reduction(T* variable, const typename detail::Exactly<T>::type& identity, Operation operation,
               const property_list& properties = {}) {
  return detail::reduce_from<0, 1>(variable, identity, operation, properties);
}

template <typename T, size_t Count, typename Operation>
auto reduction(span<T, Count> variables, Operation operation, const property_list& properties = {}) {
  return detail::reduce<1, Count>(variables.data(), operation, properties);
}
template <typename T, size_t Count, typename Operation, detail::IfOperation<Operation> = 0>
auto reduction(span<T, Count> variables, const typename detail::Exactly<T>::type& identity, Operation operation,
               const property_list& properties = {}) {
  return detail::reduce_from<1, Count>(variables.data(), identity, operation, properties);
}

template <typename T, int Dimensions, typename Allocator, typename Operation>
auto reduction(buffer<T, Dimensions, Allocator> variable, handler& group, Operation operation,
               const property_list& properties = {}) {
  return reduction(detail::reduction_variable(variable, group, properties), operation, properties);
}
template <typename T, int Dimensions, typename Allocator, typename Operation, detail::IfOperation<Operation> = 0>
auto reduction(buffer<T, Dimensions, Allocator> variable, handler& group,
               const typename detail::Exactly<T>::type& identity, Operation operation,
               const property_list& properties = {}) {
  return reduction(detail::reduction_variable(variable, group, properties), identity, operation, properties);
}

}  // namespace sycl

// Group functions and algorithms. Work-groups exchange values through local memory, and sub-groups by shuffles.
#pragma once

#include <algorithm>
#include <iterator>
#include <sycl/functional.hpp>
#include <sycl/item.hpp>

namespace sycl {
namespace detail {

template <typename Group>
using IfGroup = Requires<is_group_v<Group>>;

template <typename Group>
inline constexpr bool is_sub_group = std::is_same_v<Group, sub_group>;

template <typename Pointer>
using ValueOf = typename std::iterator_traits<Pointer>::value_type;

/// Combines one value from each of a group's `size` work-items, in a tree that depends on `size` alone, and leaves the
/// result in `scratch[0]` for all to read.
template <typename T, typename Operation>
void fold_group(T* scratch, size_t index, size_t size, const T& value, const Operation& operation) {
  scratch[index] = value;
  __tandem_barrier();
  // A wide tree, because a barrier costs more than the operations between two.
  constexpr size_t branches = 8;
  for (size_t live = size; live > 1;) {
    const size_t width = (live + branches - 1) / branches;
    if (index < width) {
      T total = scratch[index];
      for (size_t distance = width; distance < live; distance += width) {
        if (index + distance < live) {
          total = operation(total, scratch[index + distance]);
        }
      }
      scratch[index] = total;
    }
    __tandem_barrier();
    live = width;
  }
}

/// Reads scratch memory, and frees it for the next algorithm.
template <typename T>
T take_scratch(const T* scratch) {
  const T value = *scratch;
  __tandem_barrier();
  return value;
}

/// The value that the member `source` gives, which must exist and may be another for each work-item.
template <typename T>
T shuffle(sub_group group, T value, sub_group::linear_id_type source) {
  using Word = std::conditional_t<sizeof(T) % 8 == 0 && alignof(T) % 8 == 0, std::uint64_t, std::uint32_t>;
  for_each_index<(sizeof(T) + sizeof(Word) - 1) / sizeof(Word)>([&](size_t i) {
    char* const part = reinterpret_cast<char*>(&value) + i * sizeof(Word);
    const size_t bytes = std::min(sizeof(Word), sizeof(T) - i * sizeof(Word));
    Word word = 0;
    __builtin_memcpy(&word, part, bytes);
    word = group.shuffle(Internal{}, word, source);
    __builtin_memcpy(part, &word, bytes);
  });
  return value;
}

/// The same, but the work-item's own value if there is no such member.
template <typename T>
T shuffle_within(sub_group group, const T& value, sub_group::linear_id_type source) {
  return shuffle(group, value, source < group.get_local_linear_range() ? source : group.get_local_linear_id());
}

/// The value that the work-item with the linear id `source` gives.
template <typename Group, typename T>
T exchange(Group group, const T& value, size_t source) {
  if constexpr (is_sub_group<Group>) {
    return shuffle(group, value, source);
  } else {
    T* const slot = group_scratch<T, 1>();
    if (group.get_local_linear_id() == source) {
      *slot = value;
    }
    __tandem_barrier();
    return take_scratch(slot);
  }
}

}  // namespace detail

template <typename Group, typename T, detail::IfGroup<Group> = 0>
T group_broadcast(Group group, T value, typename Group::linear_id_type source = 0) {
  return detail::exchange(group, value, source);
}
template <typename Group, typename T, int Dimensions, detail::IfGroup<Group> = 0>
T group_broadcast(Group group, T value, id<Dimensions> source) {
  return detail::exchange(group, value, detail::linearise(source, group.get_local_range()));
}

// Where these reach outside the sub-group, they give the work-item's own value.
template <typename T>
T shift_group_left(sub_group group, T value, sub_group::linear_id_type delta = 1) {
  return detail::shuffle_within(group, value, group.get_local_linear_id() + delta);
}
template <typename T>
T shift_group_right(sub_group group, T value, sub_group::linear_id_type delta = 1) {
  return detail::shuffle_within(group, value, group.get_local_linear_id() - delta);
}
template <typename T>
T permute_group_by_xor(sub_group group, T value, sub_group::linear_id_type mask) {
  return detail::shuffle_within(group, value, group.get_local_linear_id() ^ mask);
}
template <typename T>
T select_from_group(sub_group group, T value, sub_group::id_type source) {
  return detail::shuffle_within(group, value, source[0]);
}

template <typename Group, typename T, typename Operation, detail::IfGroup<Group> = 0>
T inclusive_scan_over_group(Group group, T value, Operation operation) {
  if constexpr (detail::is_sub_group<Group>) {
    for (size_t distance = 1; distance < group.longest(detail::Internal{}); distance *= 2) {
      const T earlier = shift_group_right(group, value, distance);
      if (group.get_local_linear_id() >= distance) {
        value = operation(earlier, value);
      }
    }
  } else {
    // Each step joins this many runs of values. Four take half the barriers and stores of two.
    constexpr size_t radix = 4;
    T* const scratch = detail::group_scratch<T>();
    const size_t index = group.get_local_linear_id();
    for (size_t distance = 1; distance < group.get_local_linear_range(); distance *= radix) {
      scratch[index] = value;
      __tandem_barrier();
      for (size_t step = 1; step < radix; ++step) {
        if (index >= step * distance) {
          value = operation(scratch[index - step * distance], value);
        }
      }
      __tandem_barrier();
    }
  }
  return value;
}
template <typename Group, typename V, typename Operation, typename T, detail::IfGroup<Group> = 0>
T inclusive_scan_over_group(Group group, V value, Operation operation, T initial) {
  return operation(initial, inclusive_scan_over_group(group, static_cast<T>(value), operation));
}

template <typename Group, typename V, typename T, typename Operation, detail::IfGroup<Group> = 0>
T exclusive_scan_over_group(Group group, V value, T initial, Operation operation) {
  T before = initial;
  if constexpr (detail::is_sub_group<Group>) {
    const T shifted = shift_group_right(group, inclusive_scan_over_group(group, value, operation, initial));
    if (!group.leader()) {
      before = shifted;
    }
  } else {
    T* const scratch = detail::group_scratch<T>();
    const size_t index = group.get_local_linear_id();
    scratch[index] = inclusive_scan_over_group(group, value, operation, initial);
    __tandem_barrier();
    if (index > 0) {
      before = scratch[index - 1];
    }
    __tandem_barrier();
  }
  return before;
}
template <typename Group, typename T, typename Operation, detail::IfGroup<Group> = 0>
T exclusive_scan_over_group(Group group, T value, Operation operation) {
  return exclusive_scan_over_group(group, value, known_identity_v<Operation, T>, operation);
}

template <typename Group, typename T, typename Operation, detail::IfGroup<Group> = 0>
T reduce_over_group(Group group, T value, Operation operation) {
  if constexpr (detail::is_sub_group<Group>) {
    for (auto distance = group.get_max_local_range()[0] / 2; distance > 0; distance /= 2) {
      const T other = permute_group_by_xor(group, value, distance);
      if ((group.get_local_linear_id() ^ distance) < group.get_local_linear_range()) {
        value = operation(value, other);
      }
    }
    // Only the first member is sure to have met all the others, and `minimum` may depend on the order of its operands.
    return group_broadcast(group, value);
  } else {
    detail::fold_group(detail::group_scratch<T>(), group.get_local_linear_id(), group.get_local_linear_range(), value,
                       operation);
    return detail::take_scratch(detail::group_scratch<T>());
  }
}
template <typename Group, typename V, typename T, typename Operation, detail::IfGroup<Group> = 0>
T reduce_over_group(Group group, V value, T initial, Operation operation) {
  return operation(initial, reduce_over_group(group, static_cast<T>(value), operation));
}

template <typename Group, detail::IfGroup<Group> = 0>
bool any_of_group(Group group, bool holds) {
  if constexpr (detail::is_sub_group<Group>) {
    return reduce_over_group(group, static_cast<int>(holds), bit_or<int>{}) != 0;
  } else {
    int* const flag = detail::group_scratch<int, 1>();
    *flag = 0;
    __tandem_barrier();
    if (holds) {
      *flag = 1;
    }
    __tandem_barrier();
    return detail::take_scratch(flag) != 0;
  }
}
template <typename Group, detail::IfGroup<Group> = 0>
bool all_of_group(Group group, bool holds) {
  return !any_of_group(group, !holds);
}
template <typename Group, detail::IfGroup<Group> = 0>
bool none_of_group(Group group, bool holds) {
  return !any_of_group(group, holds);
}
template <typename Group, typename T, typename Predicate, detail::IfGroup<Group> = 0>
bool any_of_group(Group group, T value, Predicate predicate) {
  return any_of_group(group, predicate(value));
}
template <typename Group, typename T, typename Predicate, detail::IfGroup<Group> = 0>
bool all_of_group(Group group, T value, Predicate predicate) {
  return all_of_group(group, predicate(value));
}
template <typename Group, typename T, typename Predicate, detail::IfGroup<Group> = 0>
bool none_of_group(Group group, T value, Predicate predicate) {
  return none_of_group(group, predicate(value));
}

namespace detail {

/// Shares out the positions below `count`, a whole group's worth at a time. Every work-item takes every step, as
/// `step(position, is_inside)`, so a step may hold barriers.
template <typename Group, typename Step>
void stride_over(Group group, size_t count, const Step& step) {
  for (size_t start = 0; start < count; start += group.get_local_linear_range()) {
    const size_t position = start + group.get_local_linear_id();
    step(position, position < count);
  }
}

template <bool Inclusive, typename Group, typename In, typename Out, typename T, typename Operation>
Out joint_scan(Group group, In first, In last, Out result, T carried, Operation operation) {
  stride_over(group, last - first, [&](size_t position, bool is_inside) {
    // What lies past the end reaches only results that are not stored.
    const T value = is_inside ? static_cast<T>(first[position]) : carried;
    const T before = exclusive_scan_over_group(group, value, carried, operation);
    const T through = is_inside ? static_cast<T>(operation(before, value)) : before;
    if (is_inside) {
      result[position] = Inclusive ? through : before;
    }
    carried = exchange(group, through, group.get_local_linear_range() - 1);
  });
  return result + (last - first);
}

}  // namespace detail

template <typename Group, typename Pointer, typename Predicate, detail::IfGroup<Group> = 0>
bool joint_any_of(Group group, Pointer first, Pointer last, Predicate predicate) {
  bool found = false;
  detail::stride_over(group, last - first,
                      [&](size_t position, bool is_inside) { found |= is_inside && predicate(first[position]); });
  return any_of_group(group, found);
}
template <typename Group, typename Pointer, typename Predicate, detail::IfGroup<Group> = 0>
bool joint_all_of(Group group, Pointer first, Pointer last, Predicate predicate) {
  return !joint_any_of(group, first, last, [&](const auto& value) { return !predicate(value); });
}
template <typename Group, typename Pointer, typename Predicate, detail::IfGroup<Group> = 0>
bool joint_none_of(Group group, Pointer first, Pointer last, Predicate predicate) {
  return !joint_any_of(group, first, last, predicate);
}

template <typename Group, typename Pointer, typename T, typename Operation, detail::IfGroup<Group> = 0>
T joint_reduce(Group group, Pointer first, Pointer last, T initial, Operation operation) {
  T partial = known_identity_v<Operation, T>;
  detail::stride_over(group, last - first, [&](size_t position, bool is_inside) {
    if (is_inside) {
      partial = operation(partial, static_cast<T>(first[position]));
    }
  });
  return reduce_over_group(group, partial, initial, operation);
}
template <typename Group, typename Pointer, typename Operation, detail::IfGroup<Group> = 0>
auto joint_reduce(Group group, Pointer first, Pointer last, Operation operation) {
  using T = std::remove_const_t<detail::ValueOf<Pointer>>;
  return joint_reduce(group, first, last, known_identity_v<Operation, T>, operation);
}

template <typename Group, typename In, typename Out, typename T, typename Operation, detail::IfGroup<Group> = 0>
Out joint_exclusive_scan(Group group, In first, In last, Out result, T initial, Operation operation) {
  return detail::joint_scan<false>(group, first, last, result, initial, operation);
}
template <typename Group, typename In, typename Out, typename Operation, detail::IfGroup<Group> = 0>
Out joint_exclusive_scan(Group group, In first, In last, Out result, Operation operation) {
  return joint_exclusive_scan(group, first, last, result, known_identity_v<Operation, detail::ValueOf<Out>>, operation);
}
template <typename Group, typename In, typename Out, typename Operation, typename T, detail::IfGroup<Group> = 0>
Out joint_inclusive_scan(Group group, In first, In last, Out result, Operation operation, T initial) {
  return detail::joint_scan<true>(group, first, last, result, initial, operation);
}
template <typename Group, typename In, typename Out, typename Operation, detail::IfGroup<Group> = 0>
Out joint_inclusive_scan(Group group, In first, In last, Out result, Operation operation) {
  return joint_inclusive_scan(group, first, last, result, operation, known_identity_v<Operation, detail::ValueOf<Out>>);
}

}  // namespace sycl

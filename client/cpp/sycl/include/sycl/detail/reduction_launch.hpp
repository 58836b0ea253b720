// How reductions run. Each work-item accumulates privately, each group folds its work-items' values in a tree and
// stores one partial result, and a second launch of one group folds those into the variables. No atomics are used and
// every size follows from the range, so the same launch always gives the same bits.
#pragma once

#include <sycl/detail/launch.hpp>
#include <sycl/group_algorithms.hpp>

namespace sycl::detail {

/// How a range is shared out. It is cut into tiles of one group's shape, and each group walks `steps` adjacent tiles,
/// so that neighbouring work-items touch neighbouring elements and a group streams through one stretch of memory.
struct RangeTiling {
  size_t steps;
  size_t tiles_per_row;
  size_t rows;
};

struct ReductionSize {
  size_t value_bytes;
  size_t values;
};

struct ReductionPlan {
  LaunchShape asked;
  LaunchShape shape;
  LaunchShape combine_shape;
  size_t groups = 0;
  RangeTiling tiling{};
  /// Where the trees work in the first launch's local memory. In the second, they have it all.
  size_t scratch_offset = 0;
  size_t combine_local_bytes = 0;
};

/// Picks the groups for a range, or takes those of an nd_range. Sets `partials[i]` to the room for reduction `i`.
ReductionPlan plan_reductions(handler& group, const LaunchShape& shape, const ReductionSize* sizes, size_t count,
                              void** partials);
void launch_reductions(handler& group, const ReductionPlan& plan, const Closure& first, const Closure& combine);

/// One work-item's values for one reduction.
template <typename Reduction>
class Accumulator {
  using Partial = typename Reduction::Partial;

 public:
  struct Room {
    Partial values[Reduction::count];
  };

  /// Good until the end of the full expression. The values are an object of their own because they may have to stay in
  /// memory, and a reference beside them would keep the whole closure there.
  explicit Accumulator(const Reduction& reduction, Room&& room = Room()) : reduction_(reduction), values_(room.values) {
    for_each_value([&](size_t i) { values_[i] = reduction.identity; });
  }

  typename Reduction::Reducer reducer() { return {Internal{}, reduction_, values_}; }

  void add_partials_of(size_t group_index) {
    for_each_value([&](size_t i) {
      values_[i] = reduction_.merge(values_[i], reduction_.partials[group_index * Reduction::count + i]);
    });
  }

  template <int Dimensions>
  void store_partials(const group<Dimensions>& members, size_t scratch_offset) const {
    fold(members, scratch_offset, [&](size_t i, const Partial& total) {
      reduction_.partials[members.get_group_linear_id() * Reduction::count + i] = total;
    });
  }

  void store_result(const group<1>& members) const {
    fold(members, 0, [&](size_t i, const Partial& total) { reduction_.finish(i, total); });
  }

 private:
  template <typename Function>
  static void for_each_value(const Function& function) {
    if constexpr (Reduction::count == 1) {
      function(0);
    } else {
      for (size_t i = 0; i < Reduction::count; ++i) {
        function(i);
      }
    }
  }

  template <typename Group, typename Store>
  void fold(const Group& members, size_t scratch_offset, const Store& store) const {
    auto* const scratch = local_memory<Partial>(scratch_offset);
    for_each_value([&](size_t i) {
      fold_group(scratch, members.get_local_linear_id(), members.get_local_linear_range(), values_[i],
                 [&](const Partial& a, const Partial& b) { return reduction_.merge(a, b); });
      if (members.leader()) {
        store(i, scratch[0]);
      }
      // The next tree's values may be of another size, and so overlap the result.
      __tandem_barrier();
    });
  }

  const Reduction& reduction_;
  Partial* values_;
};

/// Calls `visit(item)` for this work-item's share of the range. The number of steps is the same for a whole launch.
template <int Dimensions, typename Visit>
void walk_tiles(const range<Dimensions>& extent, const RangeTiling& tiling, const Visit& visit) {
  const size_t first_tile = __tandem_group_id(0) * tiling.steps;
  for (size_t step = 0; step < tiling.steps; ++step) {
    const size_t tile = first_tile + step;
    if constexpr (Dimensions == 1) {
      const size_t index = tile * __tandem_group_size(0) + __tandem_local_id(0);
      if (index < extent[0]) {
        visit(item<1>(Internal{}, index, extent));
      }
    } else {
      const size_t column = tile % tiling.tiles_per_row * __tandem_group_size(0) + __tandem_local_id(0);
      const size_t row = tile / tiling.tiles_per_row * __tandem_group_size(1) + __tandem_local_id(1);
      if (row < tiling.rows && column < extent[Dimensions - 1]) {
        if constexpr (Dimensions == 2) {
          visit(item<2>(Internal{}, {row, column}, extent));
        } else {
          visit(item<3>(Internal{}, {row / extent[1], row % extent[1], column}, extent));
        }
      }
    }
  }
}

template <typename Name, int Dimensions, typename Function, typename... Reductions>
auto first_kernel(const range<Dimensions>& extent, const ReductionPlan& plan, const Function& function,
                  const Reductions&... reductions) {
  return [extent, tiling = plan.tiling, function, reductions...] {
    const auto run = [&](auto&... accumulators) {
      walk_tiles(extent, tiling,
                 [&](item<Dimensions> work_item) { detail::with(function, work_item, accumulators.reducer()...); });
      (accumulators.store_partials(group<Dimensions == 1 ? 1 : 2>(Internal{}), 0), ...);
    };
    detail::with(run, Accumulator<Reductions>(reductions)...);
  };
}

template <typename Name, int Dimensions, typename Function, typename... Reductions>
auto first_kernel(const nd_range<Dimensions>& /*extent*/, const ReductionPlan& plan, const Function& function,
                  const Reductions&... reductions) {
  return [scratch_offset = plan.scratch_offset, function, reductions...] {
    const auto run = [&](auto&... accumulators) {
      nd_item<Dimensions> work_item(Internal{});
      detail::with(function, work_item, accumulators.reducer()...);
      (accumulators.store_partials(work_item.get_group(), scratch_offset), ...);
    };
    detail::with(run, Accumulator<Reductions>(reductions)...);
  };
}

template <typename... Reductions>
auto combine_kernel(size_t groups, const Reductions&... reductions) {
  return [groups, reductions...] {
    const auto run = [&](auto&... accumulators) {
      const group<1> members(Internal{});
      stride_over(members, groups, [&](size_t group_index, bool is_inside) {
        if (is_inside) {
          (accumulators.add_partials_of(group_index), ...);
        }
      });
      (accumulators.store_result(members), ...);
    };
    detail::with(run, Accumulator<Reductions>(reductions)...);
  };
}

template <typename Name, typename Range, typename Function, typename... Reductions>
void launch_with_reductions(handler& group, const Range& extent, const Function& function, Reductions... reductions) {
  constexpr ReductionSize sizes[] = {{sizeof(typename Reductions::Partial), Reductions::count}...};
  void* partials[sizeof...(Reductions)];
  const ReductionPlan plan = plan_reductions(group, extent, sizes, sizeof...(Reductions), partials);
  void** next = partials;
  ((reductions.partials = static_cast<typename Reductions::Partial*>(*next++)), ...);
  launch_reductions(group, plan, named<Name, Function>(first_kernel<Name>(extent, plan, function, reductions...)),
                    Closure(combine_kernel(plan.groups, reductions...)));
}

}  // namespace sycl::detail

#include "daemon/executor/fusion/slots.hpp"

#include <numeric>

#include "scheduler/arithmetic.hpp"

namespace tandem::daemon {
namespace {

using kernels::RewrittenAccess;
using scheduler::Pattern;

using scheduler::Wide;

std::int64_t saturated(Wide value) { return static_cast<std::int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX)); }

/// All the touches of the bytes that `store` writes, or nothing if others may meet those bytes in part or from another
/// work-item.
std::vector<const Touch*> sharers_of(const Touch& store, std::span<const Touch> touches, const Remainder& remainder) {
  std::vector<const Touch*> sharers;
  scheduler::Range hull = store.pattern->hull;
  for (const Touch& other : touches) {
    if (other.place.exact && other.place.same_bytes(store.place) && !other.pattern->hull.empty()) {
      sharers.push_back(&other);
      hull = {std::min(hull.begin, other.pattern->hull.begin), std::max(hull.end, other.pattern->hull.end)};
    }
  }
  const bool is_private = std::ranges::all_of(touches, [&](const Touch& other) {
    const bool shares = std::ranges::count(sharers, &other) > 0;
    const bool is_plain =
        other.pattern->reads != other.pattern->writes && !remainder.launches[other.part].facts().communicates();
    const bool is_beside = other.place.end <= store.place.begin || store.place.end <= other.place.begin;
    return !other.pattern->hull.overlaps(hull) ||
           (std::ranges::all_of(sharers,
                                [&](const Touch* sharer) { return other.place.has_owner_with(sharer->place); }) &&
            (shares ? is_plain : is_beside));
  });
  return is_private ? sharers : std::vector<const Touch*>();
}

/// Whether the work-item is sure to make another store to the same bytes, in a part from `first` up to `last`.
bool is_stored_in(std::size_t first, std::size_t last, const Touch& touch, std::span<const Touch* const> sharers) {
  return std::ranges::any_of(sharers, [&](const Touch* store) {
    return store->part >= first && store->part < last && store->pattern->writes && store->pattern->certain &&
           store->pattern->hull.contains(touch.pattern->hull) &&
           std::ranges::equal(store->place.counts, touch.place.counts, std::greater_equal());
  });
}

}  // namespace

Place::Place(const Pattern& pattern, const kernels::Geometry& geometry)
    : counts(geometry.global_size), exact(pattern.start.least == pattern.start.greatest) {
  Wide lowest = pattern.start.least;
  Wide highest = Wide{pattern.start.greatest} + pattern.bytes;
  for (const scheduler::Stride& stride : pattern.strides) {
    if (stride.counter < scheduler::Stride::first_local_id) {
      steps[stride.counter] = stride.bytes;
      counts[stride.counter] = stride.count;
    } else {
      (stride.bytes < 0 ? lowest : highest) += saturated(Wide{stride.bytes} * (stride.count - 1));
      exact = false;
    }
  }
  begin = saturated(lowest);
  end = saturated(highest);
}

Place Place::folded(const kernels::Extent& sizes) const {
  Place place = *this;
  Wide step = steps[0];
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    place.steps[dimension] = sizes[dimension] > 1 ? saturated(step) : 0;
    step = Wide{saturated(step)} * sizes[dimension];
  }
  place.counts = sizes;
  return place;
}

bool Place::has_owner_with(const Place& other) const {
  std::array<std::size_t, 3> order{0, 1, 2};
  const auto size_of_step = [&](std::size_t dimension) {
    return std::max(Wide{steps[dimension]}, -Wide{steps[dimension]});
  };
  std::ranges::sort(order,
                    [&](std::size_t left, std::size_t right) { return size_of_step(left) < size_of_step(right); });
  Wide span = Wide{std::max(end, other.end)} - std::min(begin, other.begin);
  for (const std::size_t dimension : order) {
    const std::uint64_t count = std::max(counts[dimension], other.counts[dimension]);
    if (count > 1 && size_of_step(dimension) < span) {
      return false;
    }
    span += size_of_step(dimension) * (count - 1);
  }
  return steps == other.steps;
}

bool Place::same_bytes(const Place& other) const {
  return steps == other.steps && begin == other.begin && end == other.end;
}

RewrittenAccess& rewritten(kernels::FusedPart& part, const Pattern& pattern) {
  for (RewrittenAccess& entry : *part.mutable_accesses()) {
    if (entry.accesses(0) == pattern.access) {
      return entry;
    }
  }
  RewrittenAccess& entry = *part.add_accesses();
  entry.add_accesses(pattern.access);
  entry.mutable_accesses()->Add(pattern.twins.begin(), pattern.twins.end());
  return entry;
}

bool assign_slots(Recipe& recipe, std::span<const Touch> touches, const Remainder& remainder) {
  const std::size_t parts = recipe.request.parts_size();
  const Remainder afterwards = remainder.after(parts);
  std::vector<RewrittenAccess::Action> actions(touches.size(), RewrittenAccess::ACTION_UNCHANGED);
  const auto action_of = [&](const Touch& touch) -> auto& { return actions[&touch - touches.data()]; };
  for (const Touch& store : touches) {
    if (!store.pattern->writes || !store.place.exact || action_of(store) != RewrittenAccess::ACTION_UNCHANGED) {
      continue;
    }
    const std::vector<const Touch*> sharers = sharers_of(store, touches, remainder);
    if (sharers.empty() ||
        (sharers.front()->part == sharers.back()->part && !afterwards.is_dead(store.pattern->hull))) {
      continue;
    }
    for (const Touch* touch : sharers) {
      const bool slot_suffices = touch->pattern->writes ? is_stored_in(touch->part + 1, parts, *touch, sharers) ||
                                                              afterwards.is_dead(touch->pattern->hull)
                                                        : is_stored_in(0, touch->part, *touch, sharers);
      action_of(*touch) = slot_suffices ? RewrittenAccess::ACTION_SLOT : RewrittenAccess::ACTION_SLOT_AND_MEMORY;
      RewrittenAccess& entry = rewritten(*recipe.request.mutable_parts(static_cast<int>(touch->part)), *touch->pattern);
      entry.set_action(action_of(*touch));
      entry.set_slot(recipe.request.slots());
    }
    recipe.request.set_slots(recipe.request.slots() + 1);
  }
  return std::ranges::all_of(touches, [&](const Touch& touch) {
    return action_of(touch) == RewrittenAccess::ACTION_SLOT || (!touch.pattern->writes && touch.part + 1 < parts);
  });
}

}  // namespace tandem::daemon

// Which bytes belong to one work-item alone, so that fused kernels can hand them on in a register.
#pragma once

#include "daemon/executor/fusion/recipe.hpp"

namespace tandem::daemon {

/// The bytes of an access, for each work-item of a launch that does not observe groups.
struct Place {
  std::array<std::int64_t, 3> steps{};
  /// Only ids below these get to the access.
  std::array<std::uint64_t, 3> counts{1, 1, 1};
  /// For the work-item whose ids are 0.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// Whether the access touches all of those bytes, rather than some.
  bool exact = false;

  Place(const scheduler::Pattern& pattern, const kernels::Geometry& geometry);

  /// For a launch of one dimension: the same bytes, by the ids of another launch with as many work-items.
  [[nodiscard]] Place folded(const kernels::Extent& sizes) const;
  /// Whether each byte of the two belongs to one work-item, the same for both.
  [[nodiscard]] bool has_owner_with(const Place& other) const;
  [[nodiscard]] bool same_bytes(const Place& other) const;
};

/// An access of one of a recipe's parts.
struct Touch {
  std::size_t part;
  const scheduler::Pattern* pattern;
  Place place;
};

/// Gives slots to the bytes that later parts use again or that nobody needs, and drops the stores that nobody will see.
/// `touches` are in order of part, and include all that conflict with another part's. Returns whether every store was
/// dropped and every load of the last part comes from a slot.
bool assign_slots(Recipe& recipe, std::span<const Touch> touches, const Remainder& remainder);

/// The part's entry for an access, which is added if there is none.
kernels::RewrittenAccess& rewritten(kernels::FusedPart& part, const scheduler::Pattern& pattern);

}  // namespace tandem::daemon

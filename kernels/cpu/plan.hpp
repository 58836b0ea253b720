// Chooses how each region's work-items are laid over vectors, or that they are not.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/cpu/in_step.hpp"
#include "kernels/cpu/tile.hpp"

namespace tandem::kernels::cpu {

struct Processor;

/// How many work-items one call loops over in each dimension, where that is known: the group size, or else the global.
using KnownExtent = std::optional<std::array<std::uint64_t, 3>>;

struct RegionPlan {
  /// One lane means scalar code.
  Tile tile;
  std::string report;
};

struct Plan {
  /// The same for all regions, since slots are numbered along it.
  unsigned lane_axis = 0;
  std::vector<RegionPlan> regions = {};
};

struct PlanningFacts {
  KnownExtent extent;
  bool in_groups;
  std::uint64_t bytes_per_slot;
  /// Set if the kernel has sub-group calls. Each region with one is then given that tile, or else scalar code.
  std::optional<SubGroupBox> sub_group;
};

/// A line for each distinct plan, with the regions that it serves.
std::string summarise(const Plan& plan);

/// Whether the kernel's author has already filled the processor's vectors. Spreading work-items over lanes as well
/// would only add shuffles and spills.
bool is_vectorised_by_hand(llvm::Function& kernel, const Processor& processor);

/// For such a kernel: one lane, and perhaps several parts.
Plan plan_hand_vectorised(std::span<Flow* const> regions, const PlanningFacts& facts, const Processor& processor);

Plan plan_regions(std::span<Flow* const> regions, const PlanningFacts& facts, const Processor& processor);

}  // namespace tandem::kernels::cpu

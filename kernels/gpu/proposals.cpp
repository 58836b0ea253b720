#include "kernels/gpu/proposals.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>

#include "kernels/compile.pb.h"
#include "kernels/gpu/gathering.hpp"
#include "kernels/gpu/jam.hpp"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/sub_groups.hpp"

namespace tandem::kernels {
namespace {

constexpr std::size_t most_proposals = 5;
// Threads for each compute unit.
/// Fewer leave lanes idle, so tiling must not go below it.
constexpr std::uint64_t least_threads = 192;
/// Fewer cannot hide the latency of memory behind each other.
constexpr std::uint64_t ample_threads = 320;
constexpr std::uint32_t least_wave = 32;

class Proposer {
 public:
  Proposer(llvm::Function& kernel, const Specialisation& promises, unsigned compute_units)
      : compute_units_(compute_units),
        in_groups_(observes_groups(kernel)),
        in_sub_groups_(counts_on_waves(kernel)),
        jams_(can_jam(kernel)),
        accumulates_(promises.distinct_pointers() && can_gather_updates(kernel)) {
    for (int dimension = 0; dimension < 3; ++dimension) {
      group_[dimension] = in_groups_ ? promises.group_size(dimension) : 1;
      units_[dimension] = promises.global_size(dimension) / group_[dimension];
    }
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
    llvm::FindFunctionBackedges(kernel, back_edges);
    loops_ = !back_edges.empty();
    for (const MemoryAccess& access : memory_accesses(kernel)) {
      if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(access.instruction) && !access.origins.arguments.empty()) {
        narrow_ = narrow_ || kernel.getDataLayout().getTypeStoreSize(llvm::getLoadStoreType(access.instruction)) < 4;
      }
    }
  }

  std::vector<Layout> run() && {
    if (!loops_ && volume(units_) * volume(group_) < ample_threads * compute_units_) {
      return {};
    }
    if (in_groups_) {
      group_[1] * group_[2] == 1 ? propose_for_line_groups() : propose_for_wide_groups();
    } else {
      units_[1] * std::uint64_t{units_[2]} == 1 ? propose_for_line() : propose_for_image();
    }
    return std::move(layouts_);
  }

 private:
  void propose_for_line() {
    if (accumulates_) {
      add({.tile = {16, 1, 1}, .block = {512, 1, 1}, .unroll = 4, .gathers_updates = 1});
      add({.tile = {4, 1, 1}, .block = {1024, 1, 1}, .unroll = 4, .gathers_updates = 1});
      add({.block = {256, 1, 1}, .unroll = 4, .gathers_updates = 1});
    }
    if (loops_ && units_[0] < ample_threads * compute_units_) {
      add({.block = {32, 1, 1}, .unroll = 64, .load_ahead = 1});
      add({.block = {64, 1, 1}, .unroll = 16, .load_ahead = 1});
    }
    if (narrow_ && !loops_) {
      add({.tile = {16, 1, 1}, .block = {128, 1, 1}});
    }
    add({.tile = {4, 1, 1}, .block = {loops_ ? 128U : 256U, 1, 1}, .unroll = 4});
    if (loops_) {
      add({.block = {128, 1, 1}, .unroll = 32});
    }
    add({.block = {512, 1, 1}, .unroll = 4});
    // Items of 8 bytes or more fill a wide access already, so their neighbours had better be other threads'.
    add({.tile = {2, 1, 1}, .block = {128, 1, 1}, .spacing = 128, .unroll = 4});
    if (!loops_) {
      add({.tile = {4, 1, 1}, .block = {128, 1, 1}, .spacing = 128});
    }
  }

  void propose_for_image() {
    if (accumulates_) {
      add({.tile = {4, 4, 1}, .block = {32, 16, 1}, .unroll = 4, .gathers_updates = 1});
      add({.block = {32, 16, 1}, .unroll = 4, .gathers_updates = 1});
    }
    if (loops_ || narrow_) {
      add({.tile = {4, 4, 1}, .block = {16, 8, 1}, .unroll = 4, .load_ahead = loops_ ? 1U : 0U});
    }
    add({.tile = {4, loops_ ? 1U : 2U, 1}, .block = {32, 4, 1}, .unroll = 4});
    add({.tile = {1, 4, 1}, .block = {64, 2, 1}, .unroll = 4});
    add({.tile = {2, loops_ ? 4U : 2U, 1}, .block = {32, 4, 1}, .unroll = 4});
    // A compact wave leaves a loop together more often.
    add({.block = loops_ ? Triple{8, 16, 1} : Triple{64, 8, 1},
         .unroll = 8,
         .load_ahead = volume(units_) < ample_threads * compute_units_ ? 1U : 0U});
  }

  void propose_for_line_groups() {
    const auto divided_by = [&](std::uint32_t items) { return group_[0] % items == 0 ? group_[0] / items : group_[0]; };
    if (accumulates_) {
      add({.tile = {8, 1, 1}, .block = group_, .unroll = 8, .gathers_updates = 1});
    }
    add({.tile = {8, 1, 1}, .block = group_, .unroll = 8});
    add({.tile = {4, 1, 1}, .block = {divided_by(2), 1, 1}, .unroll = 8});
    add({.tile = {4, 1, 1}, .block = group_, .unroll = 8});
    add({.tile = {2, 1, 1}, .block = {divided_by(4), 1, 1}, .unroll = 8});
    add({.block = group_, .unroll = 16, .load_ahead = 1});
  }

  void propose_for_wide_groups() {
    const auto merging = [&](std::uint32_t columns, std::uint32_t rows) {
      return Triple{group_[0] / (group_[0] % columns == 0 ? columns : 1),
                    group_[1] / (group_[1] % rows == 0 ? rows : 1), group_[2]};
    };
    add({.tile = {2, 1, 1}, .block = merging(2, 4), .unroll = 4, .load_ahead = 1});
    add({.tile = {2, 2, 1}, .block = merging(1, 4), .unroll = 4, .load_ahead = 1});
    add({.block = merging(2, 4), .unroll = 4, .load_ahead = 1});
    add({.tile = {2, 1, 1}, .block = merging(2, 2), .unroll = 4});
    add({.tile = {2, 1, 1}, .block = group_, .unroll = 4});
  }

  /// Moves threads from dimensions that are too short for them to the next.
  void fit_block(Layout& layout) const {
    const std::uint64_t threads = volume(layout.block);
    layout.block[1] = layout.block[2] = 1;
    for (std::size_t dimension = 0; dimension < 3; ++dimension) {
      const std::uint32_t tiles = std::bit_ceil(std::max(units_[dimension] / layout.tile[dimension], 1U));
      layout.block[dimension] =
          std::min<std::uint64_t>(dimension == 0 ? layout.block[0] : threads / volume(layout.block), tiles);
    }
    layout.spacing = std::min(layout.spacing, layout.block[0]);
  }

  void add(Layout layout) {
    const std::uint64_t jammed = volume(layout.tile) * (in_groups_ ? volume(group_) / volume(layout.block) : 1);
    const std::uint64_t threads = volume(units_) * volume(group_) / jammed;
    const bool fits = std::ranges::equal(layout.tile, units_,
                                         [](std::uint32_t tile, std::uint32_t extent) { return tile <= extent; });
    const bool fills_waves = volume(layout.block) >= least_wave || layout.block == group_;
    if (jammed > 1 && (!jams_ || !fits || !fills_waves || threads < least_threads * compute_units_)) {
      return;
    }
    if (in_sub_groups_ && layout.block != group_) {
      return;
    }
    if (!in_groups_) {
      fit_block(layout);
    }
    if (!loops_) {
      layout.unroll = 1;
      layout.load_ahead = 0;
    }
    if (layouts_.size() < most_proposals && std::ranges::count(layouts_, layout) == 0) {
      layouts_.push_back(layout);
    }
  }

  const std::uint64_t compute_units_;
  const bool in_groups_;
  /// Whether a block must be a work-group, so that a sub-group lies in one wave.
  const bool in_sub_groups_;
  const bool jams_;
  const bool accumulates_;
  bool loops_ = false;
  /// Whether it has accesses of one or two bytes, many of which make one wide one.
  bool narrow_ = false;
  Triple group_{};
  Triple units_{};
  std::vector<Layout> layouts_;
};

}  // namespace

std::vector<Layout> propose_layouts(llvm::Function& kernel, const Specialisation& promises, unsigned compute_units) {
  const bool has_sizes =
      promises.global_size_size() == 3 && (promises.group_size_size() == 3 || !observes_groups(kernel));
  if (compute_units == 0 || !has_sizes || !promises.small_ids() || llvm::is_contained(promises.group_size(), 0U)) {
    return {};
  }
  return Proposer(kernel, promises, compute_units).run();
}

}  // namespace tandem::kernels

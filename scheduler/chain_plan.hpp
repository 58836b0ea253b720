// How a chain of launches runs tile by tile, so that what one writes is still in the cache when the next reads it.
//
// Each launch is a stage, cut into tiles of slabs. A later stage's tiles are skewed back until tile T needs nothing of
// the earlier stages beyond their tile T. What it needs of their earlier tiles it either waits for, as in a wavefront,
// or, where the data is a temporary, computes again into memory of the thread's own.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/pattern.hpp"

namespace tandem::scheduler {

struct Stage {
  std::uint64_t slabs = 1;
  /// Tiles with fewer slabs than this run badly.
  std::uint64_t least_height = 1;
  /// Whether running a slab twice is harmless.
  bool repeatable = false;
  /// If so, how many times as high a tile should be as what it repeats.
  std::uint64_t height_per_overlap = 2;
  /// All that it touches.
  std::vector<Sweep> sweeps;
};

struct TileBudget {
  std::uint64_t workers = 1;
  /// What one worker can keep in its caches.
  std::uint64_t cache_bytes = 0;
  /// What a stage's tile should touch, to be worth a call.
  std::uint64_t tile_bytes = 0;
};

/// Consecutive stages that run together. Segments run one after another.
struct Segment {
  struct Tiles {
    std::uint64_t height = 0;
    std::uint64_t skew = 0;
    /// How many slabs of the tile before it a tile runs again.
    std::uint64_t overlap = 0;
    /// Tile T follows the previous stage's tiles from T - lookback to T. With 0, the same thread must run both.
    std::uint64_t lookback = 0;
    bool outputs_reused = false;

    /// The slabs of a tile, for a stage that has so many. May be empty.
    [[nodiscard]] Range slabs_of(std::uint64_t tile, std::uint64_t slabs) const;
  };

  /// A temporary of which each thread holds one tile's part in its scratch memory.
  struct Scratch {
    Range allocation;
    std::int64_t lowest_address = 0;
    std::int64_t step = 0;
    std::uint64_t offset = 0;

    /// What to add, with the start of the scratch memory, to a pointer into the allocation. It keeps alignment.
    [[nodiscard]] std::uint64_t displacement(std::uint64_t tile) const;
  };
  static constexpr std::uint64_t scratch_alignment = 128;

  std::size_t first_stage = 0;
  /// One for each stage. A segment of one stage is not tiled.
  std::vector<Tiles> stages;
  std::uint64_t tiles = 1;
  std::vector<Scratch> scratch = {};
  std::uint64_t scratch_bytes = 0;
};

/// `temporaries` are whole allocations whose content is dead after the last stage.
std::vector<Segment> plan_chain(std::span<const Stage> stages, std::span<const Range> temporaries,
                                const TileBudget& budget);

}  // namespace tandem::scheduler

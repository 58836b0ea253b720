// The function that the executor calls: loops over a box's groups, over a group's regions and over a region's tiles.
#pragma once

#include <array>
#include <optional>

#include "kernels/cpu/barriers.hpp"
#include "kernels/cpu/interior.hpp"

namespace tandem::kernels::cpu {

/// A box of work-items is run in bands of this many rows, a multiple of any tile's.
inline constexpr unsigned band_rows = 32;

/// A function that runs a tile.
struct TileCode {
  Tile tile;
  llvm::Function* function = nullptr;
};

struct RegionCode {
  Region region;
  TileCode whole;
  InteriorTest interior;
  /// One masked vector, for what is no whole tile in the interior. Absent if there is nothing else.
  std::optional<TileCode> rest;
};

/// Where things lie in scratch memory, in this order, with the launch's local bytes last.
struct ScratchLayout {
  std::uint64_t local_variable_bytes;
  std::uint64_t slot_count;
  std::uint64_t bytes_per_slot;

  [[nodiscard]] std::uint64_t bytes() const;
};

struct EntryParts {
  std::vector<RegionCode> regions;
  /// Set if the kernel observes groups.
  std::optional<std::array<std::uint64_t, 3>> group_size;
  /// How many slots apart neighbours in each dimension are. All zero if slots are needed only while a tile runs.
  std::array<std::uint64_t, 3> slot_steps;
  ScratchLayout scratch;
  std::uint64_t uniform_bytes;
};

/// Builds the CpuEntry with all the tile functions inlined. The module holds no other function afterwards.
llvm::Function* build_entry(const EntryParts& parts);

}  // namespace tandem::kernels::cpu

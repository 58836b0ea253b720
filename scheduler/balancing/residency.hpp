#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "scheduler/balancing/machine.hpp"

namespace tandem::scheduler {

/// What a job keeps in one device's memory.
///
/// A *mirror* holds some or all pages of an allocation, and stays until its room is needed. A *window* holds pages for
/// one part only. To make room, the mirror goes whose next use seems furthest off, judging by the gaps between its
/// earlier uses. So a loop over more data than fits keeps most of what does, where dropping the oldest would keep none.
class Residency {
 public:
  /// What a part needs of one allocation. All ranges are whole pages.
  struct Need {
    std::uint64_t allocation = 0;
    Range pages = {};
    /// What a new mirror would hold. Unless that contains `pages`, they get a window.
    Range keep = {};
  };
  struct Block {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
  };
  struct Lodging {
    /// These two have an entry for each need.
    std::vector<std::uint64_t> displacements;
    std::vector<bool> in_window;
    std::vector<std::uint64_t> pinned;
    Block window;
  };
  enum class Answer : std::uint8_t { granted, later, never };

  Residency(Machine& machine, DeviceId device) : machine_(&machine), device_(device) {}

  [[nodiscard]] std::uint64_t capacity() const { return std::min(limit_, found_); }
  [[nodiscard]] std::uint64_t used() const { return used_; }
  [[nodiscard]] std::uint64_t evicted() const { return evicted_; }
  /// Empty if the allocation has no mirror.
  [[nodiscard]] Range mirrored(std::uint64_t allocation) const;
  /// What it would hold in all, if the needs were met without evicting anything.
  [[nodiscard]] std::uint64_t used_with(std::span<const Need> needs) const;
  void set_limit(std::uint64_t bytes) { limit_ = bytes; }
  /// The most that the device has proved to have room for, since something was last freed.
  [[nodiscard]] std::uint64_t found() const { return found_; }

  /// After `later`, ask again when a lodging or a mirror has gone.
  Answer lodge(NodeId node, std::span<const Need> needs, Lodging& lodging);
  void leave(Lodging& lodging);
  /// Frees the windows that were kept for the next tiles.
  void free_spare_windows();

  /// Keeps the mirror that holds a byte from leaving, and returns the byte's address on the device.
  std::uint64_t pin(std::uint64_t address);
  void unpin(std::uint64_t address);

  /// The pages of a mirror that should go, and that nothing pins. Call evict(), or pin it to hear of it again.
  std::optional<Range> next_to_evict();
  void evict(Range pages);
  void release(std::uint64_t allocation);

 private:
  struct Mirror {
    std::uint64_t allocation = 0;
    Range pages = {};
    std::uint64_t address = 0;
    std::size_t pins = 0;
    bool leaving = false;
  };
  /// In numbers of nodes.
  struct History {
    std::uint64_t last_use = 0;
    std::array<std::uint64_t, 4> gaps = {};
  };
  /// By the allocation's address.
  using Mirrors = std::map<std::uint64_t, Mirror>;
  enum class Place : std::uint8_t { nowhere, old_mirror, new_mirror, window };
  struct Plan {
    std::vector<Place> places;
    std::uint64_t old_bytes = 0;
    std::uint64_t new_bytes = 0;
    std::uint64_t window_bytes = 0;
  };

  [[nodiscard]] Plan plan(std::span<const Need> needs, bool only_windows) const;
  bool make_room(std::uint64_t bytes, std::span<const Need> needs, const Plan& plan);
  Mirror* choose_victim(std::span<const Need> needs, const Plan& plan);
  [[nodiscard]] std::uint64_t distance_to_next_use(std::uint64_t allocation) const;
  void note_use(std::uint64_t allocation);
  void send_away(Mirror& mirror);
  bool occupy(std::span<const Need> needs, const Plan& plan, Lodging& lodging);
  std::optional<std::uint64_t> allocate(std::uint64_t bytes);
  Mirrors::iterator holding(std::uint64_t address) { return std::prev(mirrors_.upper_bound(address)); }
  void remove(Mirrors::iterator mirror);

  Machine* machine_;
  DeviceId device_;
  std::uint64_t limit_ = UINT64_MAX;
  std::uint64_t found_ = UINT64_MAX;
  std::uint64_t used_ = 0;
  std::uint64_t leaving_bytes_ = 0;
  std::uint64_t evicted_ = 0;
  Mirrors mirrors_;
  std::unordered_map<std::uint64_t, History> histories_;
  std::uint64_t uses_ = 0;
  NodeId last_node_ = no_node;
  /// Where the last search for a victim stopped.
  std::uint64_t hand_ = 0;
  std::vector<Block> spare_windows_;
  std::deque<std::uint64_t> to_evict_;
};

}  // namespace tandem::scheduler

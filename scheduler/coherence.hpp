#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"
#include "scheduler/interval_map.hpp"

namespace tandem::scheduler {

/// One end is always the host's memory.
struct Transfer {
  TransferId id;
  Range range;
  MemoryId from;
  MemoryId to;
};

/// Which memories hold which bytes, and the transfers that bring a node what it lacks.
///
/// A node claims its footprint in one memory for as long as it runs. Claims in the same memory never conflict, nor do
/// reads; otherwise overlapping claims take turns. So unordered nodes that write different parts of one range cannot
/// lose each other's results. Bytes that were never written are not moved.
class Coherence {
 public:
  struct Supplied {
    NodeId node;
    /// False if a transfer that it needed failed.
    bool intact;
  };
  /// Bytes that a footprint needs and a memory lacks, by the memory that they would come from.
  struct Missing {
    Range range;
    MemoryId source;
  };

  explicit Coherence(std::size_t memories) : memories_(memories) {}

  [[nodiscard]] std::vector<Missing> missing(Footprint footprint, MemoryId memory) const;
  /// An address at which the footprint would have to wait for a claim in another memory.
  [[nodiscard]] std::optional<std::uint64_t> conflict(Footprint footprint, MemoryId memory) const;
  /// A memory that holds the byte: the host's if it does, or if none does.
  [[nodiscard]] MemoryId home(std::uint64_t address) const;

  /// On success the node comes out of next_supplied() once its bytes have arrived. On a conflict it comes out of
  /// next_to_retry() once that has passed, and may then try any memory.
  bool try_claim(NodeId node, Footprint footprint, MemoryId memory);
  void end_claim(Footprint footprint, MemoryId memory);
  /// For unclaimed bytes whose content is dead.
  void forget(Range range) { holders_.assign(range, 0); }

  /// Transfers that can start now, in any order or at once.
  std::optional<Transfer> next_transfer();
  void transfer_ended(TransferId transfer, bool succeeded);
  std::optional<Supplied> next_supplied();
  std::optional<NodeId> next_to_retry();

 private:
  /// A bit for each memory that holds the bytes, or will once the planned transfers have ended.
  using Holders = std::uint64_t;

  struct Claims {
    std::int64_t all = 0;
    std::int64_t writing = 0;
    bool operator==(const Claims&) const = default;
  };
  struct Memory {
    IntervalMap<Claims> claims;
    IntervalMap<TransferId> arriving;
  };
  /// What a node or a transfer still waits for.
  struct Wait {
    std::size_t transfers = 0;
    bool intact = true;
  };
  struct Planned {
    Transfer transfer;
    Wait wait = {};
    std::vector<TransferId> next_transfers = {};
    std::vector<NodeId> nodes = {};
  };

  void add_missing(Range range, MemoryId memory, std::vector<Missing>& missing) const;
  void count_claim(Footprint footprint, MemoryId memory, std::int64_t change);
  void fetch(Range range, MemoryId memory);
  void plan(Range range, MemoryId from, MemoryId to);
  void await_arrivals(NodeId node, Footprint footprint, MemoryId memory);

  std::vector<Memory> memories_;
  IntervalMap<Holders> holders_;
  std::uint64_t transfers_planned_ = 0;
  std::unordered_map<TransferId, Planned> planned_;
  std::unordered_map<NodeId, Wait> unsupplied_;
  /// By the address of the conflict.
  std::multimap<std::uint64_t, NodeId> parked_;
  std::deque<Transfer> startable_;
  std::deque<Supplied> supplied_;
  std::deque<NodeId> to_retry_;
};

}  // namespace tandem::scheduler

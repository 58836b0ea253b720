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
  /// The first part that needed it.
  PartId cause;
};

/// Which memories hold which bytes, and the transfers that bring a part what it lacks.
///
/// A part claims its footprint in one memory for as long as it runs. Claims in the same memory never conflict, nor do
/// reads; otherwise overlapping claims take turns. So unordered parts that write different parts of one range cannot
/// lose each other's results. Bytes that were never written are not moved.
///
/// A part may instead work on a private copy of some bytes. Those are brought to the host's memory and count as written
/// there, and their claim takes turns with all others.
class Coherence {
 public:
  struct Supplied {
    PartId part;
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
  /// The runs within a range that have content, and those whose content only one memory holds.
  [[nodiscard]] std::vector<Range> written(Range range) const;
  [[nodiscard]] std::vector<Range> only_in(Range range, MemoryId memory) const;
  /// An address at which the footprint would have to wait for a claim in another memory.
  [[nodiscard]] std::optional<std::uint64_t> conflict(Footprint footprint, MemoryId memory) const;
  /// A memory that holds the byte: the host's if it does, or if none does.
  [[nodiscard]] MemoryId home(std::uint64_t address) const;

  /// On success the part comes out of next_supplied() once its bytes have arrived. On a conflict it comes out of
  /// next_to_retry() once that has passed, and may then try any memory.
  bool try_claim(PartId part, Footprint footprint, MemoryId memory, Footprint copied = {});
  void end_claim(Footprint footprint, MemoryId memory, Footprint copied = {});
  /// For unclaimed bytes whose content is dead.
  void forget(Range range) { holders_.assign(range, 0); }
  /// For bytes that are neither claimed in the memory, nor on their way to or from it.
  void drop(Range range, MemoryId memory);

  /// Transfers that can start now, in any order or at once.
  std::optional<Transfer> next_transfer();
  void transfer_ended(TransferId transfer, bool succeeded);
  std::optional<Supplied> next_supplied();
  std::optional<PartId> next_to_retry();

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
  /// What a part or a transfer still waits for.
  struct Wait {
    std::size_t transfers = 0;
    bool intact = true;
  };
  struct Planned {
    Transfer transfer;
    Wait wait = {};
    std::vector<TransferId> next_transfers = {};
    std::vector<PartId> parts = {};
  };

  void add_missing(Range range, MemoryId memory, std::vector<Missing>& missing) const;
  /// With any claims but `own`.
  [[nodiscard]] std::optional<std::uint64_t> conflict_beside(const IntervalMap<Claims>* own, Footprint footprint) const;
  static void count_claim(Footprint footprint, IntervalMap<Claims>& claims, std::int64_t change);
  void supply(PartId part, Footprint footprint, MemoryId memory, Wait& wait);
  void fetch(PartId part, Range range, MemoryId memory);
  void plan(PartId part, Range range, MemoryId from, MemoryId to);

  std::vector<Memory> memories_;
  IntervalMap<Claims> copies_;
  IntervalMap<Holders> holders_;
  std::uint64_t transfers_planned_ = 0;
  std::unordered_map<TransferId, Planned> planned_;
  std::unordered_map<PartId, Wait> unsupplied_;
  /// By the address of the conflict.
  std::multimap<std::uint64_t, PartId> parked_;
  std::deque<Transfer> startable_;
  std::deque<Supplied> supplied_;
  std::deque<PartId> to_retry_;
};

}  // namespace tandem::scheduler

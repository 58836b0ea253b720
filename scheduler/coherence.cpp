#include "scheduler/coherence.hpp"

#include <bit>

#include "scheduler/queue.hpp"

namespace tandem::scheduler {
namespace {

std::uint64_t bit(MemoryId memory) { return std::uint64_t{1} << number(memory); }

MemoryId first_holder(std::uint64_t holders) {
  return holders == 0 ? host_memory : MemoryId(std::countr_zero(holders));
}

}  // namespace

void Coherence::add_missing(Range range, MemoryId memory, std::vector<Missing>& missing) const {
  holders_.visit(range, [&](Range part, Holders holders) {
    if ((holders & bit(memory)) != 0) {
      return;
    }
    const MemoryId source = first_holder(holders);
    if (!missing.empty() && missing.back().range.end == part.begin && missing.back().source == source) {
      missing.back().range.end = part.end;
    } else {
      missing.push_back({part, source});
    }
  });
}

std::vector<Coherence::Missing> Coherence::missing(Footprint footprint, MemoryId memory) const {
  std::vector<Missing> missing;
  for (const Use& use : footprint) {
    if (use.needs_content()) {
      add_missing(use.range, memory, missing);
    }
  }
  return missing;
}

std::optional<std::uint64_t> Coherence::conflict(Footprint footprint, MemoryId memory) const {
  std::optional<std::uint64_t> address;
  for (std::size_t other = 0; other < memories_.size() && !address; ++other) {
    if (other == number(memory) || memories_[other].claims.empty()) {
      continue;
    }
    for (const Use& use : footprint) {
      memories_[other].claims.visit(use.range, [&](Range part, const Claims& claims) {
        if (use.writes() || claims.writing > 0) {
          address = part.begin;
        }
      });
    }
  }
  return address;
}

MemoryId Coherence::home(std::uint64_t address) const { return first_holder(holders_.at(address)); }

bool Coherence::try_claim(NodeId node, Footprint footprint, MemoryId memory) {
  if (const auto address = conflict(footprint, memory)) {
    parked_.emplace(*address, node);
    return false;
  }
  count_claim(footprint, memory, 1);
  for (const Use& use : footprint) {
    if (use.needs_content()) {
      fetch(use.range, memory);
    }
  }
  for (const Use& use : footprint) {
    if (use.writes() && !use.in_place) {
      holders_.assign(use.range, bit(memory));
    }
  }
  await_arrivals(node, footprint, memory);
  return true;
}

void Coherence::end_claim(Footprint footprint, MemoryId memory) {
  count_claim(footprint, memory, -1);
  for (const Use& use : footprint) {
    for (auto parked = parked_.lower_bound(use.range.begin); parked != parked_.end() && parked->first < use.range.end;
         parked = parked_.erase(parked)) {
      to_retry_.push_back(parked->second);
    }
  }
}

void Coherence::count_claim(Footprint footprint, MemoryId memory, std::int64_t change) {
  for (const Use& use : footprint) {
    if (!use.in_place) {
      memories_[number(memory)].claims.update(use.range, [&](Claims& claims) {
        claims.all += change;
        claims.writing += use.writes() ? change : 0;
      });
    }
  }
}

void Coherence::fetch(Range range, MemoryId memory) {
  std::vector<Missing> missing;
  add_missing(range, memory, missing);
  for (const auto& [part, source] : missing) {
    if (source != host_memory) {
      plan(part, source, host_memory);
    }
    if (memory != host_memory) {
      plan(part, host_memory, memory);
    }
  }
}

void Coherence::plan(Range range, MemoryId from, MemoryId to) {
  const TransferId id{++transfers_planned_};
  Planned& planned = planned_.emplace(id, Planned{.transfer = {id, range, from, to}}).first->second;
  memories_[number(from)].arriving.visit(range, [&](Range, TransferId earlier) {
    planned_.at(earlier).next_transfers.push_back(id);
    ++planned.wait.transfers;
  });
  memories_[number(to)].arriving.assign(range, id);
  holders_.update(range, [&](Holders& holders) { holders |= bit(to); });
  if (planned.wait.transfers == 0) {
    startable_.push_back(planned.transfer);
  }
}

// Even a certain overwrite waits, or another node's transfer could land on top of it.
void Coherence::await_arrivals(NodeId node, Footprint footprint, MemoryId memory) {
  Wait wait;
  for (const Use& use : footprint) {
    memories_[number(memory)].arriving.visit(use.range, [&](Range, TransferId transfer) {
      planned_.at(transfer).nodes.push_back(node);
      ++wait.transfers;
    });
  }
  if (wait.transfers == 0) {
    supplied_.push_back({node, true});
  } else {
    unsupplied_.emplace(node, wait);
  }
}

void Coherence::transfer_ended(TransferId transfer, bool succeeded) {
  const Planned ended = std::move(planned_.extract(transfer).mapped());
  const auto [id, range, from, to] = ended.transfer;
  memories_[number(to)].arriving.assign(range, TransferId{});
  if (!succeeded) {
    // Where `to` is the only holder, a writer has claimed the bytes, and its failure will poison them.
    holders_.update(range, [&](Holders& holders) { holders = holders == bit(to) ? holders : holders & ~bit(to); });
  }
  const auto is_over = [&](Wait& wait) {
    wait.intact = wait.intact && succeeded;
    return --wait.transfers == 0;
  };
  for (const TransferId next_id : ended.next_transfers) {
    Planned& next = planned_.at(next_id);
    if (!is_over(next.wait)) {
      continue;
    }
    if (next.wait.intact) {
      startable_.push_back(next.transfer);
    } else {
      transfer_ended(next_id, false);
    }
  }
  for (const NodeId node : ended.nodes) {
    if (Wait& wait = unsupplied_.at(node); is_over(wait)) {
      supplied_.push_back({node, wait.intact});
      unsupplied_.erase(node);
    }
  }
}

std::optional<Transfer> Coherence::next_transfer() { return take_first(startable_); }
std::optional<Coherence::Supplied> Coherence::next_supplied() { return take_first(supplied_); }
std::optional<NodeId> Coherence::next_to_retry() { return take_first(to_retry_); }

}  // namespace tandem::scheduler

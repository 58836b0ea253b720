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
  holders_.visit(range, [&](Range run, Holders holders) {
    if ((holders & bit(memory)) != 0) {
      return;
    }
    const MemoryId source = first_holder(holders);
    if (!missing.empty() && missing.back().range.end == run.begin && missing.back().source == source) {
      missing.back().range.end = run.end;
    } else {
      missing.push_back({run, source});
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

std::vector<Range> Coherence::written(Range range) const {
  std::vector<Range> runs;
  holders_.visit(range, [&](Range run, Holders) {
    if (!runs.empty() && runs.back().end == run.begin) {
      runs.back().end = run.end;
    } else {
      runs.push_back(run);
    }
  });
  return runs;
}

std::vector<Range> Coherence::only_in(Range range, MemoryId memory) const {
  std::vector<Range> runs;
  holders_.visit(range, [&](Range run, Holders holders) {
    if (holders == bit(memory)) {
      runs.push_back(run);
    }
  });
  return runs;
}

std::optional<std::uint64_t> Coherence::conflict(Footprint footprint, MemoryId memory) const {
  return conflict_beside(&memories_[number(memory)].claims, footprint);
}

std::optional<std::uint64_t> Coherence::conflict_beside(const IntervalMap<Claims>* own, Footprint footprint) const {
  std::optional<std::uint64_t> address;
  const auto check = [&](const IntervalMap<Claims>& others) {
    if (address || &others == own || others.empty()) {
      return;
    }
    for (const Use& use : footprint) {
      others.visit(use.range, [&](Range run, const Claims& claims) {
        if (use.writes() || claims.writing > 0) {
          address = run.begin;
        }
      });
    }
  };
  for (const Memory& memory : memories_) {
    check(memory.claims);
  }
  check(copies_);
  return address;
}

MemoryId Coherence::home(std::uint64_t address) const { return first_holder(holders_.at(address)); }

bool Coherence::try_claim(PartId part, Footprint footprint, MemoryId memory, Footprint copied) {
  const std::optional<std::uint64_t> direct = conflict(footprint, memory);
  if (const auto address = direct ? direct : conflict_beside(nullptr, copied)) {
    parked_.emplace(*address, part);
    return false;
  }
  count_claim(footprint, memories_[number(memory)].claims, 1);
  count_claim(copied, copies_, 1);
  Wait wait;
  supply(part, footprint, memory, wait);
  supply(part, copied, host_memory, wait);
  if (wait.transfers == 0) {
    supplied_.push_back({part, true});
  } else {
    unsupplied_.emplace(part, wait);
  }
  return true;
}

void Coherence::end_claim(Footprint footprint, MemoryId memory, Footprint copied) {
  count_claim(footprint, memories_[number(memory)].claims, -1);
  count_claim(copied, copies_, -1);
  for (const Footprint uses : {footprint, copied}) {
    for (const Use& use : uses) {
      for (auto parked = parked_.lower_bound(use.range.begin); parked != parked_.end() && parked->first < use.range.end;
           parked = parked_.erase(parked)) {
        to_retry_.push_back(parked->second);
      }
    }
  }
}

void Coherence::drop(Range range, MemoryId memory) {
  holders_.update(range, [&](Holders& holders) { holders &= ~bit(memory); });
}

void Coherence::count_claim(Footprint footprint, IntervalMap<Claims>& claims, std::int64_t change) {
  for (const Use& use : footprint) {
    if (!use.in_place) {
      claims.update(use.range, [&](Claims& counts) {
        counts.all += change;
        counts.writing += use.writes() ? change : 0;
      });
    }
  }
}

void Coherence::supply(PartId part, Footprint footprint, MemoryId memory, Wait& wait) {
  for (const Use& use : footprint) {
    if (use.needs_content()) {
      fetch(part, use.range, memory);
    }
  }
  for (const Use& use : footprint) {
    if (use.writes() && !use.in_place) {
      holders_.assign(use.range, bit(memory));
    }
    // Even a certain overwrite waits, or another part's transfer could land on top of it.
    memories_[number(memory)].arriving.visit(use.range, [&](Range, TransferId transfer) {
      planned_.at(transfer).parts.push_back(part);
      ++wait.transfers;
    });
  }
}

void Coherence::fetch(PartId part, Range range, MemoryId memory) {
  std::vector<Missing> missing;
  add_missing(range, memory, missing);
  for (const auto& [run, source] : missing) {
    if (source != host_memory) {
      plan(part, run, source, host_memory);
    }
    if (memory != host_memory) {
      plan(part, run, host_memory, memory);
    }
  }
}

void Coherence::plan(PartId part, Range range, MemoryId from, MemoryId to) {
  const TransferId id{++transfers_planned_};
  Planned& planned = planned_.emplace(id, Planned{.transfer = {id, range, from, to, part}}).first->second;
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

void Coherence::transfer_ended(TransferId transfer, bool succeeded) {
  const Planned ended = std::move(planned_.extract(transfer).mapped());
  const Range range = ended.transfer.range;
  const MemoryId to = ended.transfer.to;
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
  for (const PartId part : ended.parts) {
    if (Wait& wait = unsupplied_.at(part); is_over(wait)) {
      supplied_.push_back({part, wait.intact});
      unsupplied_.erase(part);
    }
  }
}

std::optional<Transfer> Coherence::next_transfer() { return take_first(startable_); }
std::optional<Coherence::Supplied> Coherence::next_supplied() { return take_first(supplied_); }
std::optional<PartId> Coherence::next_to_retry() { return take_first(to_retry_); }

}  // namespace tandem::scheduler

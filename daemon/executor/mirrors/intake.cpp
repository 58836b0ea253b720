#include "daemon/executor/mirrors/intake.hpp"

#include "daemon/executor/broken_stream.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Range;

constexpr std::size_t most_arrived_bytes = std::size_t{64} << 20;
/// Enough for two whole chains.
constexpr std::size_t most_followers_asked_for = 128;

/// Calls `look(Range)` for the runs of `range` whose position is before `need`.
template <typename Look>
void visit_older(const scheduler::IntervalMap<std::uint64_t>& positions, Range range, std::uint64_t need, Look look) {
  std::uint64_t begin = range.begin;
  const auto end_run = [&](Range recent) {
    if (begin < recent.begin) {
      look(Range{begin, recent.begin});
    }
    begin = recent.end;
  };
  positions.visit(range, [&](Range run, std::uint64_t position) {
    if (position >= need) {
      end_run(run);
    }
  });
  end_run({range.end, range.end});
}

void describe(v1::Range& message, Range range) {
  message.set_address(range.begin);
  message.set_bytes(range.size());
}

}  // namespace

// New memory is zero on both sides, which is as good as a comparison.
void Intake::allocated(Range range) {
  unwritten_.assign(range, true);
  v1::ClientChanges& zeros = arrived_.emplace_back();
  zeros.set_as_of(position_);
  describe(*zeros.add_compared(), range);
}

void Intake::released(Range range) {
  current_.assign(range, 0);
  asked_.assign(range, 0);
  unwritten_.assign(range, false);
}

void Intake::take(const v1::ClientChanges& changes) {
  if (changes.as_of() >= position_ || changes.as_of() < std::exchange(last_as_of_, changes.as_of())) {
    broken_stream("command {} has changes as of command {}, which is out of order", position_, changes.as_of());
  }
  arrived_bytes_ += sizeof changes + arrived_.emplace_back(changes).ByteSizeLong();
}

bool Intake::is_swamped() const { return arrived_bytes_ > most_arrived_bytes; }

// ------------------------------------------------------------------------------------------------------------ Nodes

std::uint64_t Intake::need_of(const Node& node) const {
  const auto held = needs_.find(node.id);
  return held != needs_.end() ? held->second : std::max(mirrors_.position_of(node), last_gate_);
}

bool Intake::is_current(const Node& node) const {
  bool current = true;
  if (!mirrors_.empty() && !node.failure) {
    mirrors_.visit(node, true, [&, need = need_of(node)](Mirror&, Range range) {
      visit_older(current_, range, need, [&](Range) { current = false; });
    });
  }
  return current;
}

bool Intake::admit(const Node& node) {
  if (is_current(node)) {
    if (!needs_.empty()) {
      needs_.erase(node.id);
    }
    return true;
  }
  needs_.emplace(node.id, need_of(node));
  held_.insert(node.id);
  dependencies_.hold(node.id);

  v1::Reply reply;
  v1::ChangesWanted& wanted = *reply.mutable_changes_wanted();
  ask_for(node, wanted);
  for (const Node* follower : mirrors_.followers(node, most_followers_asked_for)) {
    ask_for(*follower, wanted);
  }
  if (!wanted.ranges().empty()) {
    replies_.send_ahead(reply);
  }
  return false;
}

// Whole pages keep the maps small, however finely the nodes divide an allocation.
void Intake::ask_for(const Node& node, v1::ChangesWanted& wanted) {
  const std::uint64_t need = need_of(node);
  const int first = wanted.ranges_size();
  mirrors_.visit(node, true, [&](Mirror& mirror, Range range) {
    const Range pages = pages_of({range.begin / wire::page_bytes * wire::page_bytes, range.end});
    visit_older(current_, pages.clipped_to(mirror.allocation.range), need, [&](Range stale) {
      visit_older(asked_, stale, need, [&](Range unasked) { describe(*wanted.add_ranges(), unasked); });
    });
  });
  for (int index = first; index < wanted.ranges_size(); ++index) {
    const v1::Range& range = wanted.ranges(index);
    asked_.assign({range.address(), range.address() + range.bytes()}, position_);
  }
}

// ---------------------------------------------------------------------------------------------------------- Patches

template <typename Look>
void Intake::visit_patches(Look look) {
  for (const v1::ClientChanges& changes : batch_) {
    for (const v1::Patch& patch : changes.patches()) {
      mirrors_.visit({patch.address(), patch.address() + 1}, [&](Mirror& mirror, Range) {
        if (mirror.position <= changes.as_of()) {
          look(mirror, patch);
        }
      });
    }
  }
}

bool Intake::advance() {
  if (arrived_.empty() || !batch_.empty()) {
    return false;
  }
  batch_.swap(arrived_);
  arrived_bytes_ = 0;
  scheduler::IntervalMap<bool> written = std::exchange(unwritten_, {});
  visit_patches([&](Mirror& mirror, const v1::Patch& patch) {
    if (!mirror.twin.fits(patch)) {
      broken_stream("the patch at {:#x} leaves its allocation, is not aligned, or has other bytes than its masks say",
                    patch.address());
    }
    written.assign({patch.address(), patch.address() + wire::Twin::block_bytes * patch.masks_size()}, true);
    status_.bytes_uploaded.fetch_add(patch.data().size(), std::memory_order_relaxed);
  });
  if (written.empty()) {
    end_batch();
  } else {
    const auto apply = [this] {
      visit_patches([](Mirror& mirror, const v1::Patch& patch) { mirror.twin.apply(patch); });
    };
    mirrors_.start_errand(errand, written, scheduler::Write::may, HostWork{apply});
  }
  return true;
}

void Intake::errand_ended(const Node& ended) {
  Mirrors::check_errand(ended);
  end_batch();
  mirrors_.end_errand(errand);
}

void Intake::end_batch() {
  bool any_compared = false;
  for (const v1::ClientChanges& changes : batch_) {
    for (const v1::Range& compared : changes.compared()) {
      any_compared = true;
      mirrors_.visit({compared.address(), compared.address() + compared.bytes()}, [&](Mirror& mirror, Range range) {
        if (mirror.position <= changes.as_of()) {
          current_.assign(range, changes.as_of());
        }
      });
    }
  }
  batch_.clear();
  for (auto id = held_.begin(); any_compared && id != held_.end();) {
    if (is_current(nodes_.at(*id))) {
      dependencies_.let_go(*id);
      id = held_.erase(id);
    } else {
      ++id;
    }
  }
}

}  // namespace tandem::daemon

#include "daemon/executor/mirrors/outflow.hpp"

#include <chrono>

#include "support/clock.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Range;

/// Bytes wait a few times as long as sending them would take, which bounds both the delay and the wasted work.
constexpr std::uint64_t patience_per_byte = 4;
constexpr std::chrono::nanoseconds least_patience = std::chrono::milliseconds(1);
/// Comparing more than this would hold the Monitor for longer than waking a thread takes.
constexpr std::uint64_t most_bytes_inside_monitor = std::uint64_t{256} << 10;
constexpr std::size_t most_followers_examined = 16;

}  // namespace

// A thread that a kernel's worker started would inherit its pinning.
void Outflow::prepare() {
  if (!thread_) {
    thread_.emplace("tandem-changes");
  }
}

void Outflow::ended(const Node& node) {
  if (mirrors_.empty()) {
    return;
  }
  mirrors_.visit(node, false, [&](Mirror&, Range range) {
    if (written_.empty()) {
      replies_.hold();
      first_writer_ = UINT64_MAX;
      deadline_ = support::monotonic_nanoseconds() + least_patience.count();
    }
    first_writer_ = std::min(first_writer_, mirrors_.position_of(node));
    deadline_ += patience_per_byte * range.size();
    written_.visit(range, [&](Range counted, bool) { deadline_ -= patience_per_byte * counted.size(); });
    written_.assign(range, true);
  });
  // Nobody can be waiting for a step, only for its replay.
  written_again_ = !written_.empty() && (node.id >= scheduler::first_step || is_written_again(node));
}

bool Outflow::is_written_again(const Node& node) const {
  bool again = false;
  for (const Node* follower : mirrors_.followers(node, most_followers_examined)) {
    // The steps of a replay may not have been unfolded yet.
    again = again || follower->replay != scheduler::no_node;
    mirrors_.visit(*follower, false,
                   [&](Mirror&, Range range) { written_.visit(range, [&](Range, bool) { again = true; }); });
  }
  return again;
}

bool Outflow::is_due() const {
  return replies_.holds_urgent() || (last_flush_ > first_writer_ && !written_again_) ||
         support::monotonic_nanoseconds() >= deadline_;
}

bool Outflow::advance() {
  if (!replies_.is_holding() || awaiting_replies_) {
    return false;
  }
  if (written_.empty()) {
    replies_.stop_holding();
    return true;
  }
  if (!is_due()) {
    look_again_soon();
    return false;
  }
  awaiting_replies_ = replies_.mark_held();
  mirrors_.start_errand(errand, std::exchange(written_, {}), scheduler::Write::never, PeekWork{});
  return true;
}

void Outflow::look_again_soon() {
  if (!std::exchange(looking_again_, true)) {
    thread_->post([this] {
      std::this_thread::sleep_for(least_patience / 2);
      monitor_.enter([&] { looking_again_ = false; });
    });
  }
}

// The bytes are compared after the errand's claim has ended. Whatever lands in the host's memory meanwhile is newer,
// and belongs to a node that has its own changes sent when it ends.
void Outflow::errand_ended(const Node& ended) {
  Mirrors::check_errand(ended);
  Parts parts;
  std::uint64_t bytes = 0;
  for (const scheduler::Use& use : ended.footprint) {
    mirrors_.visit(use.range, [&](Mirror& mirror, Range range) { parts.emplace_back(&mirror.twin, range); });
    bytes += use.range.size();
  }
  if (bytes <= most_bytes_inside_monitor) {
    send(parts, false);
  } else {
    thread_->post([this, parts = std::move(parts)] { send(parts, true); });
  }
}

void Outflow::send(const Parts& parts, bool may_wait) {
  v1::Reply reply;
  wire::Patches& patches = *reply.mutable_server_changes()->mutable_patches();
  const auto send_patches = [&] {
    for (const v1::Patch& patch : patches) {
      status_.bytes_downloaded.fetch_add(patch.data().size(), std::memory_order_relaxed);
    }
    if (!patches.empty()) {
      replies_.send_ahead(reply);
    }
  };
  wire::PatchWriter writer(patches, [&] {
    if (may_wait) {
      replies_.wait_for_room();
    }
    monitor_.enter(send_patches);
  });
  for (const auto& [twin, range] : parts) {
    writer.add_changes(*twin, range.begin, range.end);
  }
  monitor_.enter([&] {
    send_patches();
    replies_.release_held(*std::exchange(awaiting_replies_, std::nullopt));
    mirrors_.end_errand(errand);
  });
}

}  // namespace tandem::daemon

#include "client/cpp/core/mirrors.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tandem::client {
namespace {

/// Comparing this much takes some 20 microseconds.
constexpr std::size_t most_volunteered_bytes = std::size_t{512} << 10;
constexpr std::size_t most_volunteered_allocations = 32;

}  // namespace

void Mirrors::add(const void* address, std::size_t bytes, std::shared_ptr<wire::Twin> twin) {
  const auto begin = reinterpret_cast<std::uint64_t>(address);
  const std::scoped_lock lock(mutex_);
  by_end_.emplace(begin + bytes, Mirror{begin, sent_, std::move(twin)});
  by_size_.emplace(bytes, begin);
  in_use_ = true;
  if (!thread_.joinable() && !joining_) {
    thread_ = std::thread([this] { answer_requests(); });
  }
}

void Mirrors::remove(const void* address) {
  const std::scoped_lock lock(mutex_);
  const auto removed = by_end_.extract(by_end_.upper_bound(reinterpret_cast<std::uint64_t>(address)));
  by_size_.erase({removed.key() - removed.mapped().begin, removed.mapped().begin});
  in_use_ = !by_end_.empty();
}

void Mirrors::take(const v1::ServerChanges& changes) {
  const std::scoped_lock lock(mutex_);
  for (const v1::Patch& patch : changes.patches()) {
    const auto found = by_end_.upper_bound(patch.address());
    if (found == by_end_.end() || !found->second.twin->fits(patch)) {
      throw std::runtime_error(
          fmt::format("the server sent a patch for {:#x} that fits no mirrored allocation", patch.address()));
    }
    found->second.twin->apply(patch);
  }
}

void Mirrors::take(const v1::ChangesWanted& wanted) {
  const std::scoped_lock lock(mutex_);
  for (const v1::Range& range : wanted.ranges()) {
    wanted_.push_back({range.address(), range.address() + range.bytes()});
  }
  asked_.notify_one();
}

void Mirrors::volunteer() {
  if (!in_use()) {
    return;
  }
  const std::unique_lock comparing(comparing_, std::try_to_lock);
  std::vector<Span> spans;
  if (comparing) {
    const std::scoped_lock lock(mutex_);
    std::size_t total = 0;
    for (const auto& [bytes, begin] : by_size_) {
      total += bytes;
      if (total > most_volunteered_bytes || spans.size() == most_volunteered_allocations) {
        break;
      }
      spans.push_back({begin, begin + bytes});
    }
  }
  if (!spans.empty()) {
    compare(spans);
  }
}

void Mirrors::answer_requests() {
  for (;;) {
    std::unique_lock lock(mutex_);
    asked_.wait(lock, [this] { return joining_ || !wanted_.empty(); });
    if (joining_) {
      return;
    }
    std::vector<Span> asked = std::exchange(wanted_, {});
    lock.unlock();

    std::ranges::sort(asked);
    std::vector<Span> spans;
    for (const Span span : asked) {
      if (!spans.empty() && span.begin <= spans.back().end) {
        spans.back().end = std::max(spans.back().end, span.end);
      } else {
        spans.push_back(span);
      }
    }
    const std::scoped_lock comparing(comparing_);
    compare(spans);
  }
}

// An allocation may be freed meanwhile, and its addresses used again. They stay readable, and the server ignores what
// is found there, because the new allocation is later than `as_of`.
void Mirrors::compare(const std::vector<Span>& spans) {
  v1::ClientChanges& changes = *command_.mutable_client_changes();
  changes.Clear();
  changes.set_as_of(sent_);

  std::vector<std::pair<std::shared_ptr<wire::Twin>, Span>> parts;
  {
    const std::scoped_lock lock(mutex_);
    for (const Span span : spans) {
      for (auto at = by_end_.upper_bound(span.begin); at != by_end_.end() && at->second.begin < span.end; ++at) {
        if (const auto& [end, mirror] = *at; mirror.position <= changes.as_of()) {
          parts.emplace_back(mirror.twin, Span{std::max(span.begin, mirror.begin), std::min(span.end, end)});
        }
      }
    }
  }
  wire::PatchWriter writer(*changes.mutable_patches(), [this] { send_(command_); });
  for (const auto& [twin, span] : parts) {
    writer.add_changes(*twin, span.begin, span.end);
  }
  // All together, so that the nodes which wait for them can still be chained.
  for (const Span span : spans) {
    v1::Range& compared = *changes.add_compared();
    compared.set_address(span.begin);
    compared.set_bytes(span.end - span.begin);
  }
  send_(command_);
}

void Mirrors::join() {
  {
    const std::scoped_lock lock(mutex_);
    joining_ = true;
  }
  asked_.notify_one();
  if (thread_.joinable()) {
    thread_.join();
  }
}

}  // namespace tandem::client

// The client's side of mirrored memory: tandem/v1/commands.proto has the rules.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "wire/twin.hpp"

namespace tandem::client {

/// Thread-safe. The server's requests are answered by a thread that starts with the first allocation, so the program
/// goes on submitting meanwhile, and one comparison serves all that it has submitted by then.
class Mirrors {
 public:
  /// `sent` is the position of the latest command.
  Mirrors(const std::atomic<std::uint64_t>& sent, std::function<void(const v1::Command&)> send)
      : sent_(sent), send_(std::move(send)) {}

  /// Once its Allocate has been sent, and before the program has the address.
  void add(const void* address, std::size_t bytes, std::shared_ptr<wire::Twin> twin);
  /// Once its Release has ended.
  void remove(const void* address);
  [[nodiscard]] bool in_use() const { return in_use_.load(std::memory_order_relaxed); }

  // These two send nothing themselves.
  /// Throws std::runtime_error if a patch does not fit.
  void take(const v1::ServerChanges& changes);
  void take(const v1::ChangesWanted& wanted);

  /// Sends the changes in the smallest allocations, which costs less than the round trip of being asked for them.
  void volunteer();
  /// Call once the lanes are closed.
  void join();

 private:
  struct Mirror {
    std::uint64_t begin;
    /// No earlier than that of its Allocate, and no later than that of any node which uses it.
    std::uint64_t position;
    std::shared_ptr<wire::Twin> twin;
  };
  struct Span {
    std::uint64_t begin;
    std::uint64_t end;
    auto operator<=>(const Span&) const = default;
  };

  void answer_requests();
  /// Needs `comparing_`.
  void compare(const std::vector<Span>& spans);

  const std::atomic<std::uint64_t>& sent_;
  const std::function<void(const v1::Command&)> send_;
  std::atomic<bool> in_use_ = false;

  /// Held while sending, so that patches go out in the order in which they were taken.
  std::mutex comparing_;
  v1::Command command_;

  /// Never held while sending or comparing.
  std::mutex mutex_;
  std::map<std::uint64_t, Mirror> by_end_;
  /// Sizes and addresses.
  std::set<std::pair<std::size_t, std::uint64_t>> by_size_;
  std::vector<Span> wanted_;
  std::condition_variable asked_;
  bool joining_ = false;
  std::thread thread_;
};

}  // namespace tandem::client

// Sharing one GPU: whose turn it is, and whose data may stay in its memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scheduler/fair_share.hpp"

namespace tandem::scheduler {

/// Turns on a device that serves one user at a time. A turn may overrun by any amount, and its user then waits for
/// that much longer. Time spent away earns no credit.
class Turns {
 public:
  /// The user had the device for `seconds` while others waited, and was due `share` of it.
  void charge(const std::string& user, double seconds, double share);
  /// The one who is furthest behind their share; nothing if nobody waits.
  std::optional<std::string> next(std::span<const Shareholder> waiting);

 private:
  /// How far each user is ahead of the one who is furthest behind, as time had over share.
  std::map<std::string, double> leads_;
};

/// One job's claim on a device's memory.
struct MemoryClaim {
  std::string user;
  /// For all the user's jobs together.
  std::uint64_t quota = UINT64_MAX;
  std::uint64_t held = 0;
  /// What it should have, if that is more than it holds.
  std::uint64_t needed = 0;
};

/// The most that each job may hold, given claims with the most deserving first.
///
/// A limit below what a job holds evicts it, which happens only for the sake of an earlier claim. That claim's limit
/// rises as the memory is actually given up. Free memory is offered to all, so that no job has to ask for it.
std::vector<std::uint64_t> memory_limits(std::span<const MemoryClaim> claims, std::uint64_t capacity);

}  // namespace tandem::scheduler

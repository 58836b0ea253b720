#pragma once

#include <cstdint>
#include <optional>

namespace tandem::daemon {

/// Work for the pool: numbered pieces, which may run in any order and at once. Times are in nanoseconds.
class Task {
 public:
  struct Times {
    /// On CLOCK_MONOTONIC.
    std::uint64_t started = 0;
    std::uint64_t ended = 0;
    /// Summed over threads.
    std::uint64_t busy = 0;
  };

  virtual ~Task() = default;

  /// At least 1.
  [[nodiscard]] virtual std::uint32_t pieces() const = 0;
  /// How long one thread would take, if that is known.
  [[nodiscard]] virtual std::optional<double> predicted_time() const = 0;

  virtual void run(std::uint32_t begin, std::uint32_t end) = 0;
  /// Called once all pieces have run. It may submit further tasks.
  virtual void finish(const Times& times) = 0;
};

}  // namespace tandem::daemon

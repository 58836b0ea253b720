#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/worker/status_page.hpp"
#include "support/descriptor.hpp"
#include "support/mapping.hpp"

namespace tandem::daemon {

/// CLOCK_MONOTONIC, as in the status page.
using Clock = std::chrono::steady_clock;

/// What one job or many have done.
struct Usage {
  struct Device {
    std::uint64_t kernels_launched = 0;
    std::uint64_t busy_nanoseconds = 0;
  };

  explicit Usage(std::size_t device_count) : devices(device_count) {}
  Usage& operator+=(const Usage& other);

  std::vector<Device> devices;
  std::uint64_t bytes_uploaded = 0;
  std::uint64_t bytes_downloaded = 0;
  std::uint64_t nodes_failed = 0;
  std::uint64_t compiles = 0;
  std::uint64_t compile_cache_hits = 0;
};

struct RunningKernel {
  std::string name;
  std::size_t device;
  Clock::time_point since;
};

/// A job's status page, which a stray kernel may have filled with anything. What this returns is sane regardless: text
/// is printable, times lie within the job's life, and counters never fall or leap. Thread-safe.
class StatusReader {
 public:
  explicit StatusReader(std::size_t device_count);

  /// For the executor.
  [[nodiscard]] int descriptor() const { return memory_.get(); }

  [[nodiscard]] Clock::duration age() const { return Clock::now() - created_; }
  Usage usage();
  [[nodiscard]] std::uint64_t memory_bytes() const { return page().memory_bytes; }
  /// The one that started first, if any is running.
  [[nodiscard]] std::optional<RunningKernel> oldest_kernel() const;
  [[nodiscard]] std::string last_words() const;

 private:
  [[nodiscard]] const StatusPage& page() const { return *reinterpret_cast<const StatusPage*>(mapping_.data()); }

  const Clock::time_point created_ = Clock::now();
  const std::size_t device_count_;
  const support::Descriptor memory_;
  const support::Mapping mapping_;
  std::mutex mutex_;
  Usage usage_;
};

}  // namespace tandem::daemon

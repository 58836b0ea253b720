#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/front/clock.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/descriptor.hpp"
#include "support/mapping.hpp"

namespace tandem::daemon {

/// What one job or many have done. The counters are those of the status page.
struct Usage {
  struct Device {
    std::uint64_t kernels_launched = 0;
    std::uint64_t busy_nanoseconds = 0;
    std::uint64_t faults = 0;
    std::uint64_t bytes_to_device = 0;
    std::uint64_t bytes_from_device = 0;
    std::uint64_t bytes_evicted = 0;
  };

  explicit Usage(std::size_t device_count) : devices(device_count) {}
  Usage& operator+=(const Usage& other);

  std::vector<Device> devices;
  std::uint64_t bytes_uploaded = 0;
  std::uint64_t bytes_downloaded = 0;
  std::uint64_t nodes_failed = 0;
  std::uint64_t nodes_split = 0;
  std::uint64_t nodes_streamed = 0;
  std::uint64_t compiles = 0;
  std::uint64_t compile_nanoseconds = 0;
  std::uint64_t compile_cache_hits = 0;
  std::array<std::uint64_t, StatusPage::compile_seconds_bounds.size() + 1> compiles_by_time{};
};

struct RunningKernel {
  std::string name;
  std::size_t device;
  Clock::time_point since;
  /// How many were given to the device together.
  std::uint64_t launches;
};

/// What a job says of one device at present.
struct DeviceClaim {
  bool running = false;
  bool wanted = false;
  std::uint64_t turn_ended = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t wanted_memory_bytes = 0;
  Usage::Device counters = {};
};

/// A job's status page, which a stray kernel may have filled with anything. What this returns is sane regardless: text
/// is printable, times lie within the job's life, and counters never fall or leap. Thread-safe.
class StatusReader {
 public:
  explicit StatusReader(std::size_t device_count);

  /// For the executor.
  [[nodiscard]] int descriptor() const { return memory_.get(); }
  /// Whether the executor should ring when it next starts a kernel.
  void set_front_asleep(bool asleep) {
    page().ring_state = asleep ? StatusPage::front_asleep : StatusPage::front_awake;
  }

  [[nodiscard]] Clock::duration age() const { return Clock::now() - created_; }
  Usage usage();
  /// Sizes are at most `capacity`.
  DeviceClaim claim(std::size_t device, std::uint64_t capacity);
  [[nodiscard]] std::uint64_t memory_bytes() const { return page().memory_bytes; }
  /// The one that started first, if any is running.
  [[nodiscard]] std::optional<RunningKernel> oldest_kernel() const;
  [[nodiscard]] std::string last_words() const;

 private:
  [[nodiscard]] StatusPage& page() const { return *reinterpret_cast<StatusPage*>(mapping_.data()); }
  void advance_device(std::size_t device, std::uint64_t age);

  const Clock::time_point created_ = Clock::now();
  const std::size_t device_count_;
  const support::Descriptor memory_;
  const support::Mapping mapping_;
  std::mutex mutex_;
  Usage usage_;
};

}  // namespace tandem::daemon

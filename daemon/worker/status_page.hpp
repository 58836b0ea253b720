#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tandem::daemon {

/// Workers find their one socket here: the control socket in an executor, the executor's socket in a compiler.
inline constexpr int worker_socket = 3;

/// What an executor is doing, in memory that it shares with the front and that outlives a crash.
///
/// Users' kernels can write here. The front uses it for messages, metrics and spotting a kernel that never ends, and
/// treats every field as arbitrary bytes.
struct StatusPage {
  static constexpr std::size_t max_devices = 64;

  struct Device {
    /// When the oldest unfinished kernel was given to the device, in nanoseconds of CLOCK_MONOTONIC; 0 if idle.
    std::atomic<std::uint64_t> running_since;
    std::array<char, 200> running_kernel;
    std::atomic<std::uint64_t> kernels_launched;
    std::atomic<std::uint64_t> busy_nanoseconds;
  };

  /// By device index.
  std::array<Device, max_devices> devices;
  std::atomic<std::uint64_t> memory_bytes;
  std::atomic<std::uint64_t> bytes_uploaded;
  std::atomic<std::uint64_t> bytes_downloaded;
  std::atomic<std::uint64_t> nodes_failed;
  std::atomic<std::uint64_t> compiles;
  std::atomic<std::uint64_t> compile_cache_hits;
  /// Why the executor is about to exit, if it knows: a broken stream, or a fault and its kernel and address.
  std::array<char, 1024> last_words;
};

}  // namespace tandem::daemon

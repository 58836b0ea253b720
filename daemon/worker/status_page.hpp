#pragma once

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace tandem::daemon {

/// Workers find their one socket here: the control socket in an executor, the executor's socket in a compiler.
inline constexpr int worker_socket = 3;

/// What an executor is doing, in memory that it shares with the front and that outlives a crash.
///
/// Users' kernels can write here. The front uses it for messages, metrics, sharing GPUs and spotting a kernel that
/// never ends, and treats every field as arbitrary bytes.
struct StatusPage {
  static constexpr std::size_t max_devices = 64;
  /// The upper bounds of all but the last entry of `compiles_by_time`.
  static constexpr std::array<double, 7> compile_seconds_bounds = {0.01, 0.03, 0.1, 0.3, 1, 3, 10};

  struct Device {
    /// When the oldest unfinished kernel was given to the device, in nanoseconds of CLOCK_MONOTONIC; 0 if idle.
    std::atomic<std::uint64_t> running_since;
    std::array<char, 200> running_kernel;
    /// How many launches were given together with it, itself included.
    std::atomic<std::uint64_t> running_launches;
    std::atomic<std::uint64_t> kernels_launched;
    std::atomic<std::uint64_t> busy_nanoseconds;

    // The rest is for devices that a GpuGrant lists.

    /// 1 while kernels are ready for the device or running there. Ring if it becomes 1 while the device is not held.
    std::atomic<std::uint64_t> wanted;
    /// The grant's `turn`, once the device is withdrawn and no kernel is left there. Ring.
    std::atomic<std::uint64_t> turn_ended;
    /// What the job has in the device's memory, its pool's spare blocks included. Ring after an eviction.
    std::atomic<std::uint64_t> memory_bytes;
    /// What it would have there in all, if that is more than the grant allows; else 0. Ring if it rises.
    std::atomic<std::uint64_t> wanted_memory_bytes;
    /// How often the device itself seemed at fault: it did not open, or its driver gave an error. Ring.
    std::atomic<std::uint64_t> faults;
    /// Copies between the host's memory and the device's, and how much was dropped there to make room.
    std::atomic<std::uint64_t> bytes_to_device;
    std::atomic<std::uint64_t> bytes_from_device;
    std::atomic<std::uint64_t> bytes_evicted;
  };

  /// For the executor: makes the front look at this page soon. One system call, which never waits.
  void ring() {
    if (ring_state.load(std::memory_order_relaxed) != no_front) {
      ring_state.store(front_awake, std::memory_order_relaxed);
      send(worker_socket, "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
  }

  /// For the executor, whenever an idle device gets a kernel: the front does not poll the pages of an idle node.
  void ring_if_front_sleeps() {
    if (ring_state.load(std::memory_order_relaxed) == front_asleep) {
      ring();
    }
  }

  enum RingState : std::uint64_t { no_front, front_awake, front_asleep };
  std::atomic<RingState> ring_state;

  /// By device index.
  std::array<Device, max_devices> devices;
  std::atomic<std::uint64_t> memory_bytes;
  std::atomic<std::uint64_t> bytes_uploaded;
  std::atomic<std::uint64_t> bytes_downloaded;
  std::atomic<std::uint64_t> nodes_failed;
  /// Kernels that ran in a chain, and those of them that became one kernel with others.
  std::atomic<std::uint64_t> nodes_chained;
  std::atomic<std::uint64_t> nodes_fused;
  /// Kernels that ran on several devices at once, and that ran in parts because their data did not fit.
  std::atomic<std::uint64_t> nodes_split;
  std::atomic<std::uint64_t> nodes_streamed;
  std::atomic<std::uint64_t> compiles;
  std::array<std::atomic<std::uint64_t>, compile_seconds_bounds.size() + 1> compiles_by_time;
  std::atomic<std::uint64_t> compile_nanoseconds;
  std::atomic<std::uint64_t> compile_cache_hits;
  /// Why the executor is about to exit, if it knows: a broken stream, or a fault and its kernel and address.
  std::array<char, 1024> last_words;
};

}  // namespace tandem::daemon

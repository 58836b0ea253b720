#pragma once

#include <google/protobuf/arena.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "daemon/devices/cpu/kernel_thread.hpp"
#include "daemon/executor/engine.hpp"
#include "wire/ring.hpp"

namespace tandem::daemon {

/// Feeds the engine from the command lane, and closes its window after a pause or at a certain age.
///
/// One thread reads, plans, runs the brief tasks that result and replies, with no hand-off. As a task can take longer
/// than predicted, a deputy looks in every few milliseconds while such tasks are being run, and reads in that thread's
/// place for as long as it is stuck in one.
class CommandReader {
 public:
  CommandReader(wire::Ring& lane, Engine& engine);

 private:
  void lead();
  void run_kept_tasks(std::unique_lock<std::mutex>& reading);
  void watch();
  void stand_in(std::uint64_t steps);

  /// Waits for commands, unless `hurried`, and takes a batch of them. False once the lane has ended.
  bool read(bool hurried);
  bool take_batch(std::span<const std::byte> arrived);
  bool take_command();
  void close_window();
  [[nodiscard]] std::chrono::nanoseconds window_pause() const;
  [[nodiscard]] std::chrono::nanoseconds window_age() const;
  [[nodiscard]] wire::Patience time_to_close_window() const;

  wire::Ring& lane_;
  Engine& engine_;

  /// Held by whichever thread reads. It guards the next group of members.
  std::mutex reading_;
  /// When the window opened, if it is open, and when commands last came.
  std::optional<std::uint64_t> window_opened_;
  std::uint64_t last_arrival_ = 0;
  alignas(16) std::array<char, std::size_t{16} << 10> arena_memory_{};
  google::protobuf::Arena arena_;

  /// Goes up as the leading thread starts a task and as it ends one, so it is odd during a task.
  std::atomic<std::uint64_t> task_steps_{0};
  std::atomic<bool> watching_{false};
  std::atomic<bool> standing_in_{false};

  KernelThread leader_;
  KernelThread deputy_;
};

}  // namespace tandem::daemon

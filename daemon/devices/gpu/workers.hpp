#pragma once

#include <sched.h>

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tandem::daemon::gpu {

/// Threads that start when they are first needed, take tasks in order, and sleep when idle. Thread-safe.
class Workers {
 public:
  /// They run wherever the calling thread may, even if the thread that first needs one is pinned.
  explicit Workers(std::size_t most_threads);
  ~Workers() { stop(); }

  void post(std::function<void()> task);
  /// Waits for the tasks that have begun. All others are dropped, later ones too.
  void stop();

 private:
  void serve();

  const std::size_t most_threads_;
  cpu_set_t processors_{};
  std::mutex mutex_;
  std::condition_variable has_task_;
  std::deque<std::function<void()>> tasks_;
  std::size_t idle_ = 0;
  bool stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tandem::daemon::gpu

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "scheduler/queue.hpp"

namespace tandem::daemon {

/// A thread that runs slow or blocking steps in order, so that nobody waits for them inside the Monitor.
class WorkQueue {
 public:
  explicit WorkQueue(const char* name) : thread_([this](const std::stop_token& stop) { work(stop); }) {
    pthread_setname_np(thread_.native_handle(), name);
  }

  void post(std::function<void()> step) {
    {
      const std::lock_guard lock(mutex_);
      steps_.push_back(std::move(step));
    }
    posted_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [this] { return !steps_.empty(); })) {
      auto step = scheduler::take_first(steps_);
      lock.unlock();
      (*step)();
      step.reset();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> steps_;
  std::jthread thread_;
};

}  // namespace tandem::daemon

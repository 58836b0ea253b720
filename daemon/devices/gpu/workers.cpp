#include "daemon/devices/gpu/workers.hpp"

#include <utility>

namespace tandem::daemon::gpu {

Workers::Workers(std::size_t most_threads) : most_threads_(most_threads) {
  sched_getaffinity(0, sizeof processors_, &processors_);
}

void Workers::post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    if (stopped_) {
      return;
    }
    tasks_.push_back(std::move(task));
    if (tasks_.size() > idle_ && threads_.size() < most_threads_) {
      threads_.emplace_back([this] { serve(); });
      pthread_setaffinity_np(threads_.back().native_handle(), sizeof processors_, &processors_);
      ++idle_;
    }
  }
  has_task_.notify_one();
}

void Workers::stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  const auto dropped = std::exchange(tasks_, {});
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();
  has_task_.notify_all();
  for (std::thread& thread : threads) {
    thread.join();
  }
}

void Workers::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_task_.wait(lock, [&] { return !tasks_.empty() || stopped_; });
    if (stopped_) {
      return;
    }
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    --idle_;
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    ++idle_;
  }
}

}  // namespace tandem::daemon::gpu

#include "client/cpp/core/task_pool.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace tandem::client {
namespace {

constexpr unsigned max_threads = 256;
constexpr std::chrono::seconds longest_idle{10};

thread_local bool is_pool_thread = false;

}  // namespace

struct TaskPool::State : std::enable_shared_from_this<State> {
  /// Gets one more thread to look at the tasks. That thread does the same if it leaves any, so a burst of short tasks
  /// starts few threads.
  void recruit() {
    if (tasks.empty()) {
      return;
    }
    if (threads > busy_threads) {
      task_added.notify_one();
    } else if (threads < max_threads) {
      std::thread([self = shared_from_this()] { self->work(); }).detach();
      ++threads;
    }
  }

  void work() {
    is_pool_thread = true;
    std::unique_lock lock(mutex);
    while (task_added.wait_for(lock, longest_idle, [this] { return closed || !tasks.empty(); }) && !tasks.empty()) {
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      ++busy_threads;
      recruit();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      --busy_threads;
      task_ended.notify_all();
    }
    --threads;
  }

  std::mutex mutex;
  std::condition_variable task_added;
  std::condition_variable task_ended;
  std::deque<std::function<void()>> tasks;
  unsigned threads = 0;
  unsigned busy_threads = 0;
  bool closed = false;
};

TaskPool::TaskPool() : state_(std::make_shared<State>()) {}

TaskPool::~TaskPool() {
  const std::scoped_lock lock(state_->mutex);
  state_->closed = true;
  state_->task_added.notify_all();
}

void TaskPool::post(std::function<void()> task) {
  const std::scoped_lock lock(state_->mutex);
  state_->tasks.push_back(std::move(task));
  state_->recruit();
}

void TaskPool::drain() {
  std::unique_lock lock(state_->mutex);
  state_->task_ended.wait(lock, [this] { return state_->tasks.empty() && state_->busy_threads == 0; });
}

bool TaskPool::inside_task() { return is_pool_thread; }

}  // namespace tandem::client

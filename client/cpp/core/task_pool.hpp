#pragma once

#include <functional>
#include <memory>

namespace tandem::client {

/// Runs the application's host tasks and callbacks. They may block, and even wait for each other, so the pool grows
/// whenever all its threads are busy, up to 256, and shrinks when they idle. Tasks may outlive it.
class TaskPool {
 public:
  TaskPool();
  TaskPool(const TaskPool&) = delete;
  ~TaskPool();

  /// Neither runs nor destroys the task on this thread, so the caller may hold locks.
  void post(std::function<void()> task);
  /// Waits until no task is left. Not for a task to call.
  void drain();
  /// Whether the caller is a task of any pool.
  static bool inside_task();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tandem::client

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "daemon/devices/cpu/task.hpp"
#include "daemon/devices/cpu/team.hpp"

namespace tandem::daemon {

/// One pinned worker for each granted processor, started when first needed and asleep when idle. Thread-safe.
///
/// A task is cut into one contiguous share for each worker, so that a worker meets the same data launch after launch.
/// A worker eats its share from the front, in small chunks of at most some two milliseconds, and then steals from the
/// back of its nearest neighbours'. Between chunks it notices new tasks and grants.
class Pool {
 public:
  explicit Pool(std::vector<Processor> processors);
  /// Waits for the tasks that workers have been given.
  ~Pool();

  void set_processors(std::vector<Processor> processors);
  /// Keeps workers off so many of the team's last processors, for other threads to use. One worker always stays.
  void leave_free(std::size_t processors);
  /// A worker with nothing to do stays awake for a while, unless `is_wanted` says that another thread needs the
  /// processor on which it is called. Set it before the first task.
  void give_way_when(std::function<bool()> is_wanted) { is_processor_wanted_ = std::move(is_wanted); }
  [[nodiscard]] std::shared_ptr<const Team> team();
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }
  /// Whether the unfinished tasks have work for every worker.
  [[nodiscard]] bool saturated() const { return unfinished_shares_.load(std::memory_order_relaxed) >= size(); }
  void submit(std::unique_ptr<Task> task);

  /// A pool with workers of its own, on the granted processors among a run of compute units, or on all the granted
  /// ones while there is none. It lasts as long as this one. Past `most_parts` different runs, it is this pool.
  static constexpr std::size_t most_parts = 1024;
  Pool& part(std::uint32_t first_unit, std::uint32_t unit_count);

  // Waking a worker takes longer than a brief task does. So one thread, the keeper, may keep the brief tasks that it
  // submits, and run them itself as soon as it holds no lock.

  void become_keeper();
  /// Whether this thread is the keeper and has a task to run.
  [[nodiscard]] bool has_kept_task() const;
  /// For the keeper. A task that turns out not to be brief is passed on to the workers where that is still possible.
  void run_kept_task();
  /// For when the keeper is held up: passes its tasks to the workers.
  void pass_on_kept_tasks();

 private:
  struct Run;
  struct Worker;
  struct Kept {
    std::unique_ptr<Task> task;
    std::uint64_t predicted_time;
  };
  using Lock = std::unique_lock<std::mutex>;

  bool try_to_keep(std::unique_ptr<Task>& task);
  std::unique_ptr<Task> take_kept_task();
  void share_out(std::unique_ptr<Task> task, std::uint32_t first_piece, std::optional<double> time, Task::Times so_far);

  [[nodiscard]] std::size_t wanted_workers() const;
  void recruit_and_unlock(Lock& lock);
  std::list<Run>::iterator pick_run();
  void work(Worker& worker);
  void attend(Worker& worker, std::list<Run>::iterator run, Lock& held);
  void idle(Worker& worker, Lock& held);

  std::function<bool()> is_processor_wanted_ = [] { return false; };
  std::mutex mutex_;
  std::shared_ptr<const Team> team_;
  std::vector<std::unique_ptr<Worker>> workers_;
  /// Runs that have pieces left to take, oldest first, and runs whose last pieces are under way.
  std::list<Run> open_;
  std::list<Run> closing_;
  /// Workers that are awake and attend no run.
  std::size_t looking_ = 0;
  std::size_t left_free_ = 0;
  bool stopping_ = false;
  /// Changes whenever workers should look at the runs and the team again.
  alignas(64) std::atomic<std::uint64_t> news_{0};

  alignas(64) std::atomic<std::thread::id> keeper_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> unfinished_shares_{0};
  std::mutex kept_mutex_;
  std::deque<Kept> kept_;
  /// The sum of the kept tasks' predicted times, each at least 1.
  std::atomic<std::uint64_t> kept_time_{0};

  /// Taken before `mutex_`.
  std::mutex parts_mutex_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::unique_ptr<Pool>> parts_;
};

}  // namespace tandem::daemon

#include "daemon/devices/cpu/pool.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <condition_variable>
#include <optional>
#include <utility>

#include "daemon/devices/cpu/kernel_thread.hpp"
#include "daemon/devices/cpu/spinning_lock.hpp"
#include "support/clock.hpp"

namespace tandem::daemon {
namespace {

// In nanoseconds.
constexpr double brief_time = 40'000;
constexpr std::uint64_t most_kept_time = 200'000;
constexpr double least_time_per_worker = 15'000;
constexpr double shortest_chunk = 8'000;
constexpr double longest_chunk = 2'000'000;
/// A chunk cannot be stolen, and its pieces may take several times as long as the average. So it is meant to take only
/// this fraction of each worker's time, unless that is brief.
constexpr double chunks_per_share = 24;
/// A worker looks at the other runs again after this long, in case one of them has nobody.
constexpr std::uint64_t time_slice = 8'000'000;
constexpr std::uint64_t least_time_before_sleep = 60'000;
constexpr std::uint64_t most_time_before_sleep = 1'000'000;
/// A worker stays awake for this fraction of the time that it has just worked. Others may still be finishing, and
/// waking it for the next task would then hold that one up.
constexpr std::uint64_t waiting_fraction = 4;

/// The keeper times this fraction of a task before it commits itself to the rest.
constexpr std::uint32_t sample_fraction = 64;
/// Each thread wakes only a few others, which wake more in turn.
constexpr std::size_t most_woken_at_once = 4;
/// How many runs beyond one for each worker get a turn.
constexpr std::size_t extra_runs_in_view = 8;

struct Pieces {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] std::uint32_t size() const { return end - begin; }
};

/// How many pieces one worker takes at a time: a third of what is left, so that the end is well balanced, but neither
/// so few that the call's set-up shows nor so many that news goes unheard.
class Appetite {
 public:
  Appetite(std::optional<double> time_per_piece, std::uint64_t pieces, std::size_t workers)
      : divisor_(workers == 1 ? 1 : 3),
        fair_portion_(workers == 1 ? HUGE_VAL
                                   : static_cast<double>(pieces) / static_cast<double>(workers) / chunks_per_share) {
    if (time_per_piece) {
      adapt(*time_per_piece, UINT32_MAX);
    }
  }

  [[nodiscard]] std::uint32_t portion(std::uint32_t left) const {
    return std::min(left, std::clamp(left / divisor_, least_, most_));
  }

  [[nodiscard]] double time_per_piece() const { return time_per_piece_; }

  void learn(std::uint32_t pieces, std::uint64_t time) {
    adapt(static_cast<double>(time) / pieces, std::min(8.0 * most_, double{UINT32_MAX}));
  }

 private:
  void adapt(double time_per_piece, double limit) {
    time_per_piece_ = std::max(time_per_piece, 1e-3);
    const double most = std::clamp(fair_portion_, brief_time / time_per_piece_, longest_chunk / time_per_piece_);
    most_ = static_cast<std::uint32_t>(std::clamp(most, 1.0, limit));
    least_ = static_cast<std::uint32_t>(std::clamp<double>(shortest_chunk / time_per_piece_, 1, most_));
  }

  std::uint32_t divisor_;
  double fair_portion_;
  double time_per_piece_ = longest_chunk;
  std::uint32_t least_ = 1;
  std::uint32_t most_ = 1;
};

/// The pieces of one worker's share that nobody has taken yet.
class alignas(64) Share {
 public:
  void set(Pieces pieces) { left_.store(pieces, std::memory_order_relaxed); }

  Pieces take(const Appetite& appetite, bool from_front) {
    Pieces left = left_.load(std::memory_order_relaxed);
    while (left.size() > 0) {
      const std::uint32_t portion = appetite.portion(left.size());
      const std::uint32_t cut = from_front ? left.begin + portion : left.end - portion;
      const Pieces front{left.begin, cut};
      const Pieces back{cut, left.end};
      if (left_.compare_exchange_weak(left, from_front ? back : front, std::memory_order_relaxed)) {
        return from_front ? front : back;
      }
    }
    return {};
  }

 private:
  std::atomic<Pieces> left_;
};

std::vector<Processor> processors_among(const Team& team, std::uint32_t first_unit, std::uint32_t unit_count) {
  std::vector<Processor> some;
  std::ranges::copy_if(team.processors, std::back_inserter(some), [&](const Processor& processor) {
    return processor.unit >= first_unit && processor.unit - first_unit < unit_count;
  });
  return some.empty() ? team.processors : some;
}

}  // namespace

/// A task that workers have been given. Shares are taken without the pool's lock; the rest needs it.
struct Pool::Run {
  std::unique_ptr<Task> task;
  std::optional<double> time_per_piece;
  /// As many as workers may attend.
  std::vector<Share> shares;
  Task::Times times;
  std::size_t attending = 0;
  bool open = true;

  /// Runs pieces until none is left, which returns true, or until there is news or the time slice is over.
  bool serve(std::size_t worker, const Team& team, const std::atomic<std::uint64_t>& news, std::uint64_t known_news,
             Appetite& appetite, Task::Times& served) {
    served.started = served.ended = support::monotonic_nanoseconds();
    for (std::size_t step = 0; step < shares.size();) {
      Share& share =
          shares[shares.size() == team.size() ? team.neighbours[worker][step] : (worker + step) % shares.size()];
      const Pieces chunk = share.take(appetite, step == 0);
      if (chunk.size() == 0) {
        ++step;
        continue;
      }
      task->run(chunk.begin, chunk.end);
      const std::uint64_t before = std::exchange(served.ended, support::monotonic_nanoseconds());
      served.busy += served.ended - before;
      appetite.learn(chunk.size(), served.ended - before);
      if (news.load(std::memory_order_relaxed) != known_news || served.busy > time_slice) {
        return false;
      }
    }
    return true;
  }
};

struct Pool::Worker {
  std::size_t index = 0;
  bool awake = false;
  /// How long it has worked since it last waited.
  std::uint64_t worked = 0;
  std::condition_variable woken;
  std::optional<KernelThread> thread;
};

Pool::Pool(std::vector<Processor> processors) { set_processors(std::move(processors)); }

Pool::~Pool() {
  parts_.clear();
  Lock held = lock_spinning(mutex_);
  stopping_ = true;
  ++news_;
  held.unlock();
  for (const auto& worker : workers_) {
    worker->woken.notify_one();
  }
  for (const auto& worker : workers_) {
    worker->thread.reset();
  }
}

void Pool::set_processors(std::vector<Processor> processors) {
  auto team = std::make_shared<const Team>(std::move(processors));
  const std::lock_guard parts_held(parts_mutex_);
  for (const auto& [units, pool] : parts_) {
    pool->set_processors(processors_among(*team, units.first, units.second));
  }
  Lock held = lock_spinning(mutex_);
  team_ = std::move(team);
  size_ = wanted_workers();
  for (std::size_t index = 0; index < team_->size(); ++index) {
    if (index == workers_.size()) {
      workers_.emplace_back(std::make_unique<Worker>())->index = index;
    } else if (workers_[index]->thread) {
      workers_[index]->thread->dedicate_to(team_->processors[index].number);
    }
  }
  ++news_;
  recruit_and_unlock(held);
}

void Pool::leave_free(std::size_t processors) {
  Lock held = lock_spinning(mutex_);
  if (std::exchange(left_free_, processors) != processors) {
    size_ = wanted_workers();
    ++news_;
    recruit_and_unlock(held);
  }
}

std::size_t Pool::wanted_workers() const { return team_->size() - std::min(left_free_, team_->size() - 1); }

std::shared_ptr<const Team> Pool::team() {
  const Lock held = lock_spinning(mutex_);
  return team_;
}

void Pool::submit(std::unique_ptr<Task> task) {
  if (!try_to_keep(task)) {
    const std::optional<double> time = task->predicted_time();
    share_out(std::move(task), 0, time, {});
  }
}

Pool& Pool::part(std::uint32_t first_unit, std::uint32_t unit_count) {
  const std::lock_guard held(parts_mutex_);
  if (parts_.size() == most_parts && !parts_.contains({first_unit, unit_count})) {
    return *this;
  }
  std::unique_ptr<Pool>& pool = parts_[{first_unit, unit_count}];
  if (!pool) {
    pool = std::make_unique<Pool>(processors_among(*team_, first_unit, unit_count));
    pool->give_way_when(is_processor_wanted_);
  }
  return *pool;
}

void Pool::become_keeper() { keeper_ = std::this_thread::get_id(); }

bool Pool::has_kept_task() const { return keeper_ == std::this_thread::get_id() && kept_time_ > 0; }

bool Pool::try_to_keep(std::unique_ptr<Task>& task) {
  const std::optional<double> time = task->predicted_time();
  if (keeper_ != std::this_thread::get_id() || !time || *time > brief_time || kept_time_ > most_kept_time) {
    return false;
  }
  const std::lock_guard held(kept_mutex_);
  kept_.push_back({std::move(task), static_cast<std::uint64_t>(*time) + 1});
  kept_time_ += kept_.back().predicted_time;
  return true;
}

std::unique_ptr<Task> Pool::take_kept_task() {
  const std::lock_guard held(kept_mutex_);
  if (kept_.empty()) {
    return nullptr;
  }
  std::unique_ptr<Task> task = std::move(kept_.front().task);
  kept_time_ -= kept_.front().predicted_time;
  kept_.pop_front();
  return task;
}

void Pool::run_kept_task() {
  std::unique_ptr<Task> task = take_kept_task();
  if (!task) {
    return;
  }
  const std::uint32_t pieces = task->pieces();
  const std::uint32_t sample = 1 + pieces / sample_fraction;
  const std::uint64_t started = support::monotonic_nanoseconds();
  task->run(0, sample);
  std::uint64_t ended = support::monotonic_nanoseconds();
  if (sample < pieces) {
    const auto sample_time = static_cast<double>(ended - started);
    const double rest = sample_time / sample * (pieces - sample);
    if (sample_time > shortest_chunk && rest > most_kept_time) {
      share_out(std::move(task), sample, rest, {started, ended, ended - started});
      return;
    }
    task->run(sample, pieces);
    ended = support::monotonic_nanoseconds();
  }
  task->finish({started, ended, ended - started});
}

void Pool::pass_on_kept_tasks() {
  while (std::unique_ptr<Task> task = take_kept_task()) {
    const std::optional<double> time = task->predicted_time();
    share_out(std::move(task), 0, time, {});
  }
}

void Pool::share_out(std::unique_ptr<Task> task, std::uint32_t first_piece, std::optional<double> time,
                     Task::Times so_far) {
  const std::uint64_t pieces = task->pieces() - first_piece;
  Lock held = lock_spinning(mutex_);
  const auto most_workers = static_cast<double>(std::min(pieces, wanted_workers()));
  const auto workers =
      static_cast<std::size_t>(time ? std::clamp(*time / least_time_per_worker, 1.0, most_workers) : most_workers);

  Run& run = open_.emplace_back(Run{std::move(task), std::nullopt, std::vector<Share>(workers), so_far});
  if (time) {
    run.time_per_piece = *time / static_cast<double>(pieces);
  }
  const auto border = [&](std::size_t share) {
    return static_cast<std::uint32_t>(first_piece + pieces * share / workers);
  };
  for (std::size_t place = 0, given = 0; given < workers; ++place) {
    if (const std::uint32_t worker = team_->share_order[place]; worker < workers) {
      run.shares[worker].set({border(given), border(given + 1)});
      ++given;
    }
  }
  unfinished_shares_ += workers;
  ++news_;
  recruit_and_unlock(held);
}

void Pool::recruit_and_unlock(Lock& lock) {
  std::size_t vacancies = 0;
  std::size_t seen = 0;
  for (auto run = open_.begin(); run != open_.end() && seen < team_->size(); ++run, ++seen) {
    vacancies += run->shares.size() - run->attending;
  }

  std::array<Worker*, most_woken_at_once> woken{};
  std::size_t count = 0;
  for (std::size_t index = 0; index < wanted_workers() && looking_ < vacancies && count < woken.size(); ++index) {
    Worker& worker = *workers_[index];
    if (worker.awake || stopping_) {
      continue;
    }
    if (!worker.thread) {
      worker.thread.emplace("tandem-worker", [this, &worker] { work(worker); });
      worker.thread->dedicate_to(team_->processors[index].number);
    }
    worker.awake = true;
    ++looking_;
    woken[count++] = &worker;
  }
  lock.unlock();
  for (std::size_t index = 0; index < count; ++index) {
    woken[index]->woken.notify_one();
  }
}

// The run with the fewest workers, and of those the one served least, so a short task gets past long ones.
std::list<Pool::Run>::iterator Pool::pick_run() {
  const auto rank = [](const Run& run) { return std::pair(run.attending, run.times.busy); };
  auto best = open_.end();
  std::size_t seen = 0;
  for (auto run = open_.begin(); run != open_.end() && seen < team_->size() + extra_runs_in_view; ++run, ++seen) {
    if (run->attending < run->shares.size() && (best == open_.end() || rank(*run) < rank(*best))) {
      best = run;
    }
  }
  return best;
}

void Pool::work(Worker& worker) {
  Lock held = lock_spinning(mutex_);
  for (;;) {
    const auto run = worker.index < wanted_workers() || stopping_ ? pick_run() : open_.end();
    if (run != open_.end()) {
      attend(worker, run, held);
    } else if (stopping_) {
      return;
    } else {
      idle(worker, held);
    }
  }
}

void Pool::attend(Worker& worker, std::list<Run>::iterator run, Lock& held) {
  ++run->attending;
  --looking_;
  const std::shared_ptr<const Team> team = team_;
  const std::uint64_t known_news = news_;
  Appetite appetite(run->time_per_piece, run->task->pieces(), run->shares.size());
  recruit_and_unlock(held);

  Task::Times served;
  const bool exhausted = run->serve(worker.index % team->size(), *team, news_, known_news, appetite, served);
  worker.worked += served.busy;

  held = lock_spinning(mutex_);
  --run->attending;
  ++looking_;
  run->times = {run->times.started == 0 ? served.started : std::min(run->times.started, served.started),
                std::max(run->times.ended, served.ended), run->times.busy + served.busy};
  if (!exhausted) {
    run->time_per_piece = appetite.time_per_piece();
  }
  if (exhausted && std::exchange(run->open, false)) {
    closing_.splice(closing_.end(), open_, run);
  }
  if (!run->open && run->attending == 0) {
    std::list<Run> finished;
    finished.splice(finished.end(), closing_, run);
    unfinished_shares_ -= run->shares.size();
    held.unlock();
    run->task->finish(run->times);
    finished.clear();
    held = lock_spinning(mutex_);
  }
}

// Nothing else wants to run kernels on this processor. Yielding lets the command thread have it, but not the client,
// which is in another cgroup.
void Pool::idle(Worker& worker, Lock& held) {
  const std::uint64_t known_news = news_;
  if (worker.index < wanted_workers()) {
    held.unlock();
    const std::uint64_t until =
        support::monotonic_nanoseconds() +
        std::clamp(std::exchange(worker.worked, 0) / waiting_fraction, least_time_before_sleep, most_time_before_sleep);
    while (news_.load(std::memory_order_relaxed) == known_news && support::monotonic_nanoseconds() < until &&
           !is_processor_wanted_()) {
      std::this_thread::yield();
    }
    held = lock_spinning(mutex_);
    if (news_ != known_news) {
      return;
    }
  }
  worker.awake = false;
  --looking_;
  // A worker that has left the team may have been counted on for a run.
  recruit_and_unlock(held);
  held = lock_spinning(mutex_);
  worker.woken.wait(held, [&] { return worker.awake || stopping_; });
}

}  // namespace tandem::daemon

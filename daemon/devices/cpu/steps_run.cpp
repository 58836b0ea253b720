#include "daemon/devices/cpu/steps_run.hpp"

#include <algorithm>
#include <mutex>
#include <queue>

#include "daemon/devices/cpu/pool.hpp"

namespace tandem::daemon {
namespace {

/// What a library manages on data that is not in the cache. It only tells the pool whether a routine is brief.
constexpr double operations_per_nanosecond = 4;

class StepsRun : public std::enable_shared_from_this<StepsRun> {
 public:
  StepsRun(Steps steps, double operations, Pool& pool, Completion done)
      : steps_(std::move(steps)),
        time_(operations / operations_per_nanosecond),
        pool_(pool),
        done_(std::move(done)),
        awaited_(steps_.size()),
        followers_(steps_.size()) {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      awaited_[step] = steps_[step].after.size();
      for (const std::size_t earlier : steps_[step].after) {
        followers_[earlier].push_back(step);
      }
      if (awaited_[step] == 0) {
        ready_.push(step);
      }
    }
  }

  void start() { advance(std::unique_lock(mutex_)); }

 private:
  class StepTask final : public Task {
   public:
    StepTask(std::shared_ptr<StepsRun> whole, std::size_t step) : whole_(std::move(whole)), step_(step) {}

    [[nodiscard]] std::uint32_t pieces() const override { return 1; }
    [[nodiscard]] std::optional<double> predicted_time() const override { return whole_->time_; }
    void run(std::uint32_t /*begin*/, std::uint32_t /*end*/) override {
      try {
        whole_->steps_[step_].work();
      } catch (const std::bad_alloc&) {
        failure_ = {v1::ERROR_CODE_OUT_OF_MEMORY, "the library has no memory to work in"};
      } catch (const std::exception& error) {
        failure_ = {v1::ERROR_CODE_INVALID_ARGUMENT, error.what()};
      }
    }
    void finish(const Times& times) override { whole_->ended(step_, times, std::move(failure_)); }

   private:
    std::shared_ptr<StepsRun> whole_;
    std::size_t step_;
    Outcome failure_;
  };

  void ended(std::size_t step, const Task::Times& times, Outcome failure) {
    std::unique_lock lock(mutex_);
    --running_;
    if (outcome_.succeeded()) {
      outcome_.error = failure.error;
      outcome_.message = std::move(failure.message);
    }
    outcome_.started = outcome_.started == 0 ? times.started : std::min(outcome_.started, times.started);
    outcome_.ended = std::max(outcome_.ended, times.ended);
    release_followers(step);
    advance(std::move(lock));
  }

  void release_followers(std::size_t step) {
    for (const std::size_t follower : followers_[step]) {
      if (--awaited_[follower] == 0) {
        ready_.push(follower);
      }
    }
  }

  void advance(std::unique_lock<std::mutex> lock) {
    std::vector<std::size_t> starting;
    while (!ready_.empty() && running_ < pool_.size() && outcome_.succeeded()) {
      const std::size_t step = ready_.top();
      ready_.pop();
      if (steps_[step].work) {
        ++running_;
        starting.push_back(step);
      } else {
        release_followers(step);
      }
    }
    const bool is_over = running_ == 0;
    lock.unlock();
    for (const std::size_t step : starting) {
      pool_.submit(std::make_unique<StepTask>(shared_from_this(), step));
    }
    if (is_over) {
      done_(std::move(outcome_));
    }
  }

  const Steps steps_;
  const double time_;
  Pool& pool_;
  Completion done_;

  std::mutex mutex_;
  std::vector<std::size_t> awaited_;
  std::vector<std::vector<std::size_t>> followers_;
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready_;
  std::size_t running_ = 0;
  Outcome outcome_;
};

}  // namespace

void run_steps(Steps steps, double operations, Pool& pool, Completion done) {
  std::make_shared<StepsRun>(std::move(steps), operations, pool, std::move(done))->start();
}

}  // namespace tandem::daemon

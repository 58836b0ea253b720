#include "client/cpp/core/trace/trace.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/trace/output_file.hpp"
#include "client/cpp/core/trace/picture.hpp"
#include "client/cpp/core/trace/plan.hpp"
#include "client/cpp/core/trace/timeline.hpp"

namespace tandem::client {

using namespace std::chrono_literals;

class Trace::State {
 public:
  State(const std::optional<std::string>& plan_file, const std::optional<std::string>& timeline_file) {
    if (plan_file) {
      plan_file_.emplace("TANDEM_PLAN", *plan_file);
    }
    if (timeline_file) {
      timeline_file_.emplace("TANDEM_TRACE", *timeline_file);
    }
    if (plan_file_ && timeline_file_ && plan_file_->is(*timeline_file_)) {
      refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "TANDEM_PLAN and TANDEM_TRACE both name {}", *plan_file);
    }
    save();
    saver_ = std::jthread([this](const std::stop_token& stop) { keep_saving(stop); });
  }

  void take(v1::TraceRecord& record) {
    const std::scoped_lock lock(mutex_);
    if (record.has_start()) {
      plan_.start(record.start());
      timeline_.start(record.start());
    } else if (record.has_admitted()) {
      v1::NodeAdmitted& node = unfinished_[record.admitted().node()];
      node.clear_work();
      node.MergeFrom(record.admitted());
    } else if (record.has_compilation()) {
      timeline_.add(record.compilation());
    } else if (const auto node = unfinished_.extract(record.ended().node())) {
      end(node.mapped(), record.ended());
    }
    if (!std::exchange(unsaved_, true)) {
      changed_.notify_one();
    }
  }

  void finish(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    if (!unfinished_.empty()) {
      ending_ = reason;
      timeline_.add_ending(reason);
    }
    save();
  }

 private:
  static constexpr auto time_between_saves = 200ms;

  void end(const v1::NodeAdmitted& node, const v1::NodeEnded& ended) {
    if (plan_file_) {
      plan_.add(node, ended, unfinished_);
    }
    if (timeline_file_) {
      timeline_.add(node, ended);
    }
    // Programs tend to abort as soon as they hear of a failure.
    if (!ended.failure().empty() && !std::exchange(has_failed_, true)) {
      save();
    }
  }

  void keep_saving(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return unsaved_; })) {
      changed_.wait_for(lock, stop, time_between_saves, [] { return false; });
      save();
    }
  }

  void save() {
    unsaved_ = false;
    if (plan_file_) {
      plan_file_->write({}, draw(plan_.with_unfinished(unfinished_), ending_));
    }
    if (timeline_file_) {
      timeline_file_->write(timeline_.take_text(), timeline_.closing_text());
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<OutputFile> plan_file_;
  std::optional<OutputFile> timeline_file_;
  Plan plan_;
  Timeline timeline_;
  Plan::Unfinished unfinished_;
  /// Why the job ended, if that cut commands short.
  std::string ending_;
  bool has_failed_ = false;
  bool unsaved_ = false;
  std::jthread saver_;
};

Trace::Trace(const std::optional<std::string>& plan_file, const std::optional<std::string>& timeline_file)
    : state_(std::make_unique<State>(plan_file, timeline_file)) {}

Trace::~Trace() = default;

std::unique_ptr<Trace> Trace::from_environment() {
  const auto plan_file = environment_variable("TANDEM_PLAN");
  const auto timeline_file = environment_variable("TANDEM_TRACE");
  return plan_file || timeline_file ? std::make_unique<Trace>(plan_file, timeline_file) : nullptr;
}

void Trace::take(const std::string& record) {
  v1::TraceRecord parsed;
  if (!parsed.ParseFromString(record)) {
    throw std::runtime_error("the server sent a damaged trace record");
  }
  state_->take(parsed);
}

void Trace::finish(const std::string& reason) { state_->finish(reason); }

}  // namespace tandem::client

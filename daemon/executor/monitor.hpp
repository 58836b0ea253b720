#pragma once

#include <functional>
#include <mutex>
#include <utility>

#include "daemon/devices/cpu/spinning_lock.hpp"

namespace tandem::daemon {

/// The one lock over a job's state.
///
/// No thread is set aside for scheduling. Whichever brings news, be it a command or a completion, enters, records the
/// news, and on its way out carries out all that follows from it. A device may complete an operation inside the call
/// that starts it, so entries nest; only the outermost goes on to `follow_up`.
class Monitor {
 public:
  explicit Monitor(std::function<void()> follow_up) : follow_up_(std::move(follow_up)) {}

  template <typename Record>
  void enter(Record record) {
    const auto lock = lock_spinning(mutex_);
    ++depth_;
    record();
    if (depth_ == 1) {
      follow_up_();
    }
    --depth_;
  }

 private:
  std::function<void()> follow_up_;
  std::recursive_mutex mutex_;
  int depth_ = 0;
};

}  // namespace tandem::daemon

#pragma once

#include <poll.h>

#include <algorithm>
#include <climits>
#include <functional>
#include <vector>

#include "daemon/front/clock.hpp"
#include "support/error.hpp"

namespace tandem::daemon {

/// One wait for any of several descriptors. A negative descriptor is ignored.
class Waiting {
 public:
  void on_readable(int descriptor, std::function<void()> action) { add(descriptor, POLLIN, std::move(action)); }
  void on_hang_up(int socket, std::function<void()> action) { add(socket, POLLRDHUP, std::move(action)); }

  /// Runs the actions of all that are ready, in the order added. May return early with none.
  void wait(Clock::time_point deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const auto milliseconds = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
    if (poll(watched_.data(), watched_.size(), milliseconds) < 0 && errno != EINTR) {
      support::check_errno(-1, "cannot wait for events");
    }
    for (std::size_t index = 0; index < watched_.size(); ++index) {
      if (watched_[index].revents != 0) {
        actions_[index]();
      }
    }
  }

 private:
  void add(int descriptor, short events, std::function<void()> action) {
    watched_.push_back({descriptor, events, 0});
    actions_.push_back(std::move(action));
  }

  std::vector<pollfd> watched_;
  std::vector<std::function<void()>> actions_;
};

}  // namespace tandem::daemon

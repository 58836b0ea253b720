#pragma once

#include <pthread.h>

namespace tandem::client {

/// Tells, without a system call, whether this process was forked from the one that made the object.
class ForkWatch {
 public:
  ForkWatch() {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth_; });
  }

  [[nodiscard]] bool in_child() const { return depth_ != depth_at_birth_; }

 private:
  static inline unsigned depth_ = 0;
  unsigned depth_at_birth_ = depth_;
};

}  // namespace tandem::client

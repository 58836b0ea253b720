#pragma once

#include <sys/eventfd.h>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace tandem::daemon {

/// Wakes a thread that polls. Ringing takes no lock and never waits.
class Doorbell {
 public:
  /// Readable from a ring until `clear`.
  [[nodiscard]] int descriptor() const { return event_.get(); }
  void ring() const { eventfd_write(event_.get(), 1); }
  void clear() const {
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
  }

 private:
  support::Descriptor event_{support::check_errno(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an eventfd")};
};

}  // namespace tandem::daemon

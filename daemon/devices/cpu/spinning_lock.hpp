#pragma once

#include <immintrin.h>

#include <mutex>

namespace tandem::daemon {

/// For a mutex that is held briefly: tries for a few microseconds before it sleeps, which would cost more.
template <typename Mutex>
std::unique_lock<Mutex> lock_spinning(Mutex& mutex) {
  constexpr int attempts = 100;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (mutex.try_lock()) {
      return {mutex, std::adopt_lock};
    }
    _mm_pause();
  }
  return std::unique_lock(mutex);
}

}  // namespace tandem::daemon

#include "support/stream_copy.hpp"

#include <emmintrin.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <system_error>
#include <thread>

#include "support/clock.hpp"
#include "support/platform/platform.hpp"

namespace tandem::support {
namespace {

constexpr std::size_t part_bytes = std::size_t{32} << 10;
constexpr std::size_t least_bytes = 4 * part_bytes;
/// Starting the helpers takes about a tenth as long as copying this.
constexpr std::size_t bytes_before_help = std::size_t{4} << 20;
constexpr std::uint64_t pause_nanoseconds = 1'000'000;

/// Walks four pages abreast, since the processor fetches ahead only within a page.
template <Stores stores>
void copy_pages(char* destination, const char* source, std::size_t bytes) {
  constexpr std::size_t line = 64;
  constexpr std::size_t page = 4096;
  constexpr std::size_t block = 4 * page;
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(destination) % line);
  std::memcpy(destination, source, head);
  std::size_t done = head;
  for (; bytes - done >= block; done += block) {
    for (std::size_t column = 0; column < page; column += line) {
      for (std::size_t at = done + column; at < done + block; at += page) {
        __builtin_prefetch(source + at + 4 * line);
        if constexpr (stores == Stores::cached) {
          __builtin_prefetch(destination + at + 4 * line, 1);
          std::memcpy(destination + at, source + at, line);
        } else {
          for (std::size_t part = at; part != at + line; part += sizeof(__m128i)) {
            _mm_stream_si128(reinterpret_cast<__m128i*>(destination + part),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + part)));
          }
        }
      }
    }
  }
  _mm_sfence();
  std::memcpy(destination + done, source + done, bytes - done);
}

void copy(void* destination, const void* source, std::size_t bytes, Stores stores) {
  (stores == Stores::cached
       ? copy_pages<Stores::cached>
       : copy_pages<Stores::past_cache>)(static_cast<char*>(destination), static_cast<const char*>(source), bytes);
}

/// It has no lock and no destructor, so a fork or an exit at any moment does no harm.
class Team {
 public:
  bool try_to_copy(void* destination, const void* source, std::size_t bytes, Stores stores, unsigned most_helpers) {
    if (in_use_.test_and_set()) {
      return false;
    }
    streak_bytes_ = bytes + (has_paused() ? 0 : streak_bytes_);
    last_copy_ = monotonic_nanoseconds();
    if (streak_bytes_ >= bytes_before_help && helpers_ < most_helpers) {
      add_helper();
    }
    destination_ = static_cast<char*>(destination);
    source_ = static_cast<const char*>(source);
    bytes_ = bytes;
    stores_ = stores;
    unfinished_ = parts_ = (bytes + part_bytes - 1) / part_bytes;
    unclaimed_ = parts_;
    while (unfinished_ > 0) {
      copy_part_or_yield();
    }
    in_use_.clear();
    return true;
  }

 private:
  [[nodiscard]] bool has_paused() const {
    const std::uint64_t last = last_copy_;
    return monotonic_nanoseconds() - last > pause_nanoseconds;
  }

  void add_helper() {
    ++helpers_;
    try {
      std::thread([this] {
        while (unclaimed_ > 0 || !has_paused()) {
          copy_part_or_yield();
        }
        --helpers_;
      }).detach();
    } catch (const std::system_error&) {
      --helpers_;
      streak_bytes_ = 0;
    }
  }

  void copy_part_or_yield() {
    std::size_t left = unclaimed_;
    if (left == 0) {
      std::this_thread::yield();
    } else if (unclaimed_.compare_exchange_weak(left, left - 1)) {
      const std::size_t offset = (parts_ - left) * part_bytes;
      copy(destination_ + offset, source_ + offset, std::min(part_bytes, bytes_ - offset), stores_);
      --unfinished_;
    }
  }

  std::atomic_flag in_use_;
  std::size_t streak_bytes_ = 0;
  std::atomic<std::uint64_t> last_copy_ = 0;
  std::atomic<unsigned> helpers_ = 0;
  // These five stay as they are while any part is unfinished.
  char* destination_ = nullptr;
  const char* source_ = nullptr;
  std::size_t bytes_ = 0;
  Stores stores_ = Stores::cached;
  std::size_t parts_ = 0;
  std::atomic<std::size_t> unclaimed_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
};

/// Both ends of a transfer may have a team, and together they take up to three quarters of the processors.
unsigned spare_processors() {
  constexpr int most = 5;
  return std::clamp(usable_processors() * 3 / 8 - 1, 0, most);
}

}  // namespace

void stream_copy(void* destination, const void* source, std::size_t bytes, Stores stores) {
  static const unsigned spare = spare_processors();
  stream_copy(destination, source, bytes, stores, spare);
}

void stream_copy(void* destination, const void* source, std::size_t bytes, Stores stores, unsigned most_helpers) {
  static constinit Team team;
  if (bytes < least_bytes) {
    std::memcpy(destination, source, bytes);
  } else if (most_helpers == 0 || !team.try_to_copy(destination, source, bytes, stores, most_helpers)) {
    copy(destination, source, bytes, stores);
  }
}

}  // namespace tandem::support

#pragma once

#include <unistd.h>

#include <cstddef>
#include <utility>

namespace tandem::support {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  /// Gives up ownership.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

/// A memfd of zeros that cannot be resized, so that no holder can make another's mapping fault.
Descriptor sealed_memory(const char* name, std::size_t bytes);

}  // namespace tandem::support

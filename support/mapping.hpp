#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <system_error>
#include <utility>

#include "support/platform/platform.hpp"

namespace tandem::support {

/// Owns a range of mapped addresses.
class Mapping {
 public:
  Mapping() = default;
  /// Takes mmap's arguments, and throws std::system_error if it fails.
  Mapping(void* address, std::size_t bytes, int protection, int flags, int descriptor = -1, off_t offset = 0)
      : data_(map(address, bytes, protection, flags, descriptor, offset)), bytes_(bytes) {}
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping() {
    if (data_ != nullptr) {
      munmap(data_, bytes_);
    }
  }

  /// Addresses with no memory behind them, at `address` exactly unless that is null.
  static Mapping reserve(void* address, std::size_t bytes) {
    const int placement = address != nullptr ? MAP_FIXED_NOREPLACE : 0;
    return {address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement};
  }

  /// Part of a file twice in a row, shared and writable.
  static Mapping looped(int descriptor, off_t offset, std::size_t bytes) {
    Mapping both = reserve(nullptr, 2 * bytes);
    both.share(0, bytes, descriptor, offset);
    both.share(bytes, bytes, descriptor, offset);
    return both;
  }

  /// Backs `bytes` from `start` onwards with part of a file, shared and writable.
  void share(std::size_t start, std::size_t bytes, int descriptor, off_t offset) {
    share_at(data_ + start, bytes, descriptor, offset);
  }
  static void share_at(void* address, std::size_t bytes, int descriptor, off_t offset) {
    map(address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, offset);
  }

  Pages into_pages() && {
    const auto owner = std::make_shared<Mapping>(std::move(*this));
    return {owner, owner->data()};
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return bytes_; }

 private:
  static std::byte* map(void* address, std::size_t bytes, int protection, int flags, int descriptor, off_t offset) {
    void* mapped = mmap(address, bytes, protection, flags, descriptor, offset);
    if (mapped == MAP_FAILED) {
      throw std::system_error(errno, std::generic_category(), "cannot map memory");
    }
    return static_cast<std::byte*>(mapped);
  }

  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace tandem::support

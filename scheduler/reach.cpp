#include "scheduler/reach.hpp"

#include <cstring>

namespace tandem::scheduler {

Interval Interval::hull(Interval other) const {
  if (empty() || other.empty()) {
    return empty() ? other : *this;
  }
  return {std::min(least, other.least), std::max(greatest, other.greatest)};
}

std::uint64_t read_argument(std::string_view arguments, std::size_t offset, std::size_t bytes) {
  std::uint64_t value = 0;
  if (offset + bytes <= arguments.size()) {
    std::memcpy(&value, &arguments[offset], std::min(bytes, sizeof value));
  }
  return value;
}

}  // namespace tandem::scheduler

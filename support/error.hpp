#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace tandem::support {

/// Returns the result of a system call, or throws std::system_error naming `action` if it is negative.
template <typename Result>
Result check_errno(Result result, const std::string& action) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), action);
  }
  return result;
}

}  // namespace tandem::support

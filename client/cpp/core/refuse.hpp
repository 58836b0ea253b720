#pragma once

#include <fmt/core.h>

#include "client/cpp/core/error.hpp"

namespace tandem::client {

/// Throws Error with a formatted message.
template <typename... Arguments>
[[noreturn]] void refuse(v1::ErrorCode code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tandem::client

#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace tandem::daemon {

/// Ends the job, because the client has broken a rule of commands.proto or passed a limit.
template <typename... Arguments>
[[noreturn]] void broken_stream(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::runtime_error("the command stream is broken: " +
                           fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tandem::daemon

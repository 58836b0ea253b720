#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "support/platform/platform.hpp"

namespace tandem::support {

/// An empty variable counts as unset.
inline std::optional<std::string> environment_variable(const char* name) {
  std::optional<std::string> value = environment_entry(name);
  return value && !value->empty() ? value : std::nullopt;
}

/// Throws std::runtime_error if the variable holds anything but a whole number up to `most`.
inline std::optional<std::uint32_t> environment_number(const char* name, std::uint32_t most = UINT32_MAX) {
  const std::optional<std::string> text = environment_variable(name);
  if (!text) {
    return std::nullopt;
  }
  std::uint32_t value = 0;
  const char* end = text->data() + text->size();
  if (const auto parsed = std::from_chars(text->data(), end, value);
      parsed.ec != std::errc() || parsed.ptr != end || value > most) {
    throw std::runtime_error(std::string(name) + " is \"" + *text + "\" but must be a whole number from 0 to " +
                             std::to_string(most));
  }
  return value;
}

}  // namespace tandem::support

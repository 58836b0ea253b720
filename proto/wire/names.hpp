// What a remote user or a group may be called.
#pragma once

#include <algorithm>
#include <string_view>

namespace tandem::wire {

inline constexpr std::string_view name_rule =
    "a name has 1 to 64 ASCII letters, digits and . _ @ -, and starts with a letter or digit";

/// Such a name is safe as a file's name, as a word on a command line and as a metric's label.
inline bool is_name(std::string_view text) {
  const auto is_letter_or_digit = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
  };
  const auto is_allowed = [&](char letter) {
    return is_letter_or_digit(letter) || std::string_view("._@-").find(letter) != std::string_view::npos;
  };
  return !text.empty() && text.size() <= 64 && is_letter_or_digit(text[0]) && std::ranges::all_of(text, is_allowed);
}

}  // namespace tandem::wire

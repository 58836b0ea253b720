#include "daemon/executor/print_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdio>
#include <string_view>
#include <utility>

namespace tandem::daemon {
namespace {

using kernels::PrintedValue;

/// %[flags][width][.precision][vN][length]letter
struct Conversion {
  std::string flags;
  int width = 0;
  /// Negative if there is none.
  int precision = -1;
  int elements = 1;
  /// How wide the length modifier says an integer is.
  unsigned bits = 32;
  char letter = 0;
};

bool take(std::string_view& format, std::string_view prefix) {
  const bool found = format.starts_with(prefix);
  format.remove_prefix(found ? prefix.size() : 0);
  return found;
}

/// 0 if there are no digits.
int take_number(std::string_view& format) {
  const std::string_view digits = format.substr(0, format.find_first_not_of("0123456789"));
  format.remove_prefix(digits.size());
  int number = digits.empty() ? 0 : widest_field + 1;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

/// Takes what follows a percent sign.
Conversion take_conversion(std::string_view& format) {
  Conversion conversion;
  const std::string_view flags = format.substr(0, format.find_first_not_of("-+ #0"));
  format.remove_prefix(flags.size());
  std::ranges::copy_if(std::string_view("-+ #0"), std::back_inserter(conversion.flags),
                       [&](char flag) { return flags.find(flag) != std::string_view::npos; });
  conversion.width = take_number(format);
  if (take(format, ".")) {
    conversion.precision = take_number(format);
  }
  if (take(format, "v")) {
    conversion.elements = take_number(format);
    conversion.bits = 64;
  }
  constexpr auto lengths = std::to_array<std::pair<std::string_view, unsigned>>(
      {{"hh", 8}, {"hl", 32}, {"h", 16}, {"ll", 64}, {"l", 64}, {"j", 64}, {"t", 64}, {"z", 64}});
  for (const auto& [modifier, bits] : lengths) {
    if (take(format, modifier)) {
      conversion.bits = bits;
      break;
    }
  }
  if (!format.empty()) {
    conversion.letter = format.front();
    format.remove_prefix(1);
  }
  return conversion;
}

bool is_among(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

/// The C library sees only a format put together here, from flags and a letter that have been checked.
template <typename Value>
void append_number(const Conversion& conversion, const char* length, Value value, std::string& text) {
  // A double's whole part takes up to 309 digits.
  std::array<char, widest_field + 512> field;
  const std::string format = fmt::format("%{}*.*{}{}", conversion.flags, length, conversion.letter);
  text.append(field.data(),
              std::snprintf(field.data(), field.size(), format.c_str(), conversion.width, conversion.precision, value));
}

void append_padded(const Conversion& conversion, std::string_view field, std::string& text) {
  const std::string padding(conversion.width - std::min<std::size_t>(conversion.width, field.size()), ' ');
  const bool to_the_left = is_among('-', conversion.flags);
  text.append(to_the_left ? field : padding).append(to_the_left ? padding : field);
}

bool fits(const Conversion& conversion, const PrintedValue& value) {
  const std::string_view letters = value.kind() == PrintedValue::KIND_REAL     ? "aAeEfFgG"
                                   : value.kind() == PrintedValue::KIND_STRING ? "pxXs"
                                                                               : "cdiopuxX";
  return is_among(conversion.letter, letters) && std::cmp_equal(conversion.elements, value.elements()) &&
         std::max(conversion.width, conversion.precision) <= widest_field;
}

void append_element(const Conversion& conversion, const PrintedValue& value, std::uint64_t word,
                    const std::string& strings, std::string& text) {
  const unsigned unused_bits = 64 - std::clamp(value.bits(), 1U, conversion.bits);
  if (value.kind() == PrintedValue::KIND_REAL) {
    append_number(conversion, "", std::bit_cast<double>(word), text);
  } else if (conversion.letter == 's') {
    append_padded(conversion, string_at(strings, word).substr(0, conversion.precision), text);
  } else if (conversion.letter == 'c') {
    append_padded(conversion, std::string(1, static_cast<char>(word)), text);
  } else if (conversion.letter == 'p') {
    append_padded(conversion, fmt::format("{:#x}", word), text);
  } else if (is_among(conversion.letter, "di")) {
    append_number(conversion, "l", static_cast<std::int64_t>(word << unused_bits) >> unused_bits, text);
  } else {
    append_number(conversion, "l", word << unused_bits >> unused_bits, text);
  }
}

}  // namespace

std::string_view string_at(const std::string& strings, std::uint64_t offset) {
  return offset < strings.size() ? &strings[offset] : "(not a constant string)";
}

void format_call(const kernels::PrintCall& call, std::span<const std::uint64_t> words, const std::string& strings,
                 std::string& text) {
  if (call.values().empty()) {
    return;
  }
  std::string_view format = string_at(strings, words.front());
  words = words.subspan(call.values(0).elements());
  auto value = call.values().begin() + 1;
  for (std::size_t percent = format.find('%'); percent != std::string_view::npos; percent = format.find('%')) {
    text += format.substr(0, percent);
    const std::string_view written = format.substr(percent);
    format.remove_prefix(percent + 1);
    if (take(format, "%")) {
      text += '%';
      continue;
    }
    const Conversion conversion = take_conversion(format);
    const bool has_value = value != call.values().end();
    if (has_value && fits(conversion, *value)) {
      for (int element = 0; element < conversion.elements; ++element) {
        text += element == 0 ? "" : ",";
        append_element(conversion, *value, words[element], strings, text);
      }
    } else {
      text += written.substr(0, written.size() - format.size());
    }
    if (has_value) {
      words = words.subspan((value++)->elements());
    }
  }
  text += format;
}

}  // namespace tandem::daemon

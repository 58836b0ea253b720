#include "client/cpp/cli/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "client/cpp/core/progress.hpp"

namespace tandem::client::cli {

std::string format_table(std::vector<Row> rows) {
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(std::move(row[column]));
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      text += fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    text += row.back() + '\n';
  }
  return text;
}

std::string printable(std::string text, bool keeps_lines) {
  for (std::size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    // UTF-8 spells the C1 controls C2 80 to C2 9F.
    if (byte == 0xC2 && static_cast<unsigned char>(text[index + 1]) < 0xA0) {
      text.replace(index, 2, "?");
    } else if ((byte < ' ' && (byte != '\n' || !keeps_lines)) || byte == 0x7F) {
      text[index] = '?';
    }
  }
  return text;
}

std::string format_seconds(double seconds) { return format_duration(std::llround(seconds)); }

}  // namespace tandem::client::cli

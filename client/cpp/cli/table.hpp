#pragma once

#include <string>
#include <vector>

namespace tandem::client::cli {

using Row = std::vector<std::string>;

/// Lines of aligned columns.
std::string format_table(std::vector<Row> rows);

/// As a duration.
std::string format_seconds(double seconds);

/// Replaces control characters with '?', so that a name which another user chose cannot steer the terminal.
std::string printable(std::string text, bool keeps_lines = false);

}  // namespace tandem::client::cli

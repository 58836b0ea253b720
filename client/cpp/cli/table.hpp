#pragma once

#include <string>
#include <vector>

namespace tandem::client::cli {

using Row = std::vector<std::string>;

/// Lines of aligned columns.
std::string format_table(std::vector<Row> rows);

/// Replaces control characters with '?', so that a name which another user chose cannot steer the terminal.
std::string printable(std::string text);

}  // namespace tandem::client::cli

// A list of users, as a spreadsheet or a course system saves it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::client::cli {

struct RosterEntry {
  bool operator==(const RosterEntry&) const = default;

  std::string name;
  /// Empty if the roster does not say.
  std::string group;
};

struct Roster {
  /// The heading under which the names stood.
  std::string column;
  std::vector<RosterEntry> entries;
};

/// Reads cells that commas, semicolons or tabs divide. The names are those under the heading `column`, or if that is
/// empty under a usual one such as "username" or "email"; a column headed "group" is read too. Rows above the headings,
/// empty rows and repeated rows are passed over. Throws "FILE:LINE: what is wrong".
Roster parse_roster(std::string_view text, const std::string& file_name, const std::string& column = {});
Roster read_roster(const std::filesystem::path& file, const std::string& column);

}  // namespace tandem::client::cli

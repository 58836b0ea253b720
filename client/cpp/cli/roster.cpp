#include "client/cpp/cli/roster.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "support/text.hpp"
#include "wire/names.hpp"

namespace tandem::client::cli {
namespace {

constexpr std::size_t max_roster_bytes = std::size_t{8} << 20;
constexpr std::size_t max_users = 5000;
constexpr std::size_t max_rows_above_headings = 100;
/// The best first, as `plain` spells them.
constexpr std::array<std::string_view, 10> usual_headings = {"username", "login", "loginid", "sisloginid",   "netid",
                                                             "userid",   "user",  "email",   "emailaddress", "name"};

struct CsvRow {
  int line = 0;
  std::vector<std::string> cells = {};
};

struct Sheet {
  /// None is empty.
  std::vector<CsvRow> rows;
  /// The line of the row in which a quote is never closed.
  std::optional<int> unclosed_quote;
};

std::string_view trimmed(std::string_view cell) {
  // The last two are the no-break space in UTF-8 and in Windows' code pages.
  constexpr std::string_view blanks = " \t\r\n\xC2\xA0";
  cell.remove_prefix(std::min(cell.find_first_not_of(blanks), cell.size()));
  return cell.substr(0, cell.find_last_not_of(blanks) + 1);
}

Sheet split(std::string_view text, char delimiter) {
  struct Reading {
    Sheet sheet;
    CsvRow row;
    int line = 0;
  } reading;
  const auto take_cell = [](void* bytes, std::size_t size, void* state) {
    static_cast<Reading*>(state)->row.cells.emplace_back(trimmed({static_cast<const char*>(bytes), size}));
  };
  const auto take_row = [](int /*terminator*/, void* state) {
    auto& [sheet, row, line] = *static_cast<Reading*>(state);
    if (!std::ranges::all_of(row.cells, &std::string::empty)) {
      sheet.rows.push_back(std::move(row));
    }
    row = {};
  };

  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, delimiter);
  // It is fed line by line, since it does not count them.
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1);
    const std::string_view line = text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
    ++reading.line;
    reading.row.line = reading.row.line == 0 ? reading.line : reading.row.line;
    csv_parse(&parser, line.data(), line.size(), take_cell, take_row, &reading);
    text.remove_prefix(line.size());
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser, take_cell, take_row, &reading) != 0) {
    reading.sheet.unclosed_quote = reading.row.line;
  }
  csv_free(&parser);
  return std::move(reading.sheet);
}

/// In lower case, and with no spaces or punctuation.
std::string plain(std::string_view heading) {
  std::string letters;
  for (const unsigned char letter : heading) {
    if (std::isalnum(letter) != 0 || letter >= 0x80) {
      letters += static_cast<char>(std::tolower(letter));
    }
  }
  return letters;
}

std::optional<std::size_t> find_column(const CsvRow& row, std::string_view heading) {
  const auto found = std::ranges::find(row.cells, heading, plain);
  return found != row.cells.end() ? std::optional<std::size_t>(found - row.cells.begin()) : std::nullopt;
}

struct Table {
  std::shared_ptr<const Sheet> sheet;
  std::size_t heading_row = 0;
  std::size_t name_column = 0;
};

/// Of the rows that have one of the headings, the fullest is taken to be the row of headings: a title has fewer cells,
/// and so has any row under the wrong delimiter.
std::optional<Table> find_table(std::string_view text, const std::vector<std::string>& headings) {
  std::optional<Table> best;
  std::ptrdiff_t best_width = 0;
  for (const char delimiter : {',', ';', '\t'}) {
    const auto sheet = std::make_shared<const Sheet>(split(text, delimiter));
    for (std::size_t row = 0; row < std::min(sheet->rows.size(), max_rows_above_headings); ++row) {
      const std::vector<std::string>& cells = sheet->rows[row].cells;
      const std::ptrdiff_t width = std::ssize(cells) - std::ranges::count_if(cells, &std::string::empty);
      for (const std::string& heading : headings) {
        if (const auto column = find_column(sheet->rows[row], heading); column && width > best_width) {
          best = {sheet, row, *column};
          best_width = width;
        }
      }
    }
  }
  return best;
}

std::string cell_at(const CsvRow& row, std::optional<std::size_t> column) {
  return column && *column < row.cells.size() ? row.cells[*column] : "";
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

/// What is wrong with a row's entry; empty if nothing is.
std::string fault_of(const RosterEntry& entry, const std::string& heading) {
  if (entry.name.empty()) {
    return fmt::format("the row has nothing under {:?}; fill that in, or remove the row", heading);
  }
  if (!wire::is_name(entry.name)) {
    return fmt::format("{:?} under {:?} will not do: {}. If the names are in another column, give --column",
                       entry.name.substr(0, 80), heading, wire::name_rule);
  }
  if (entry.name.find('.') != std::string::npos && entry.name.find_first_not_of("0123456789.") == std::string::npos) {
    return fmt::format("{} looks like an id that a spreadsheet took for a number; format the column as text",
                       entry.name);
  }
  if (lower_case(entry.name) == "total") {
    return "the row looks like a sum; remove it, or add such a user with `tandem user add`";
  }
  if (!entry.group.empty() && !wire::is_name(entry.group)) {
    return fmt::format("the group {:?} will not do: {}", entry.group.substr(0, 80), wire::name_rule);
  }
  return "";
}

Roster read_entries(const Table& table, const std::string& file_name) {
  const std::vector<CsvRow>& rows = table.sheet->rows;
  const CsvRow& headings = rows[table.heading_row];
  const std::optional<std::size_t> group_column = find_column(headings, "group");
  Roster roster{headings.cells[table.name_column], {}};
  std::map<std::string, const CsvRow*> seen;
  for (const CsvRow& row : std::span(rows).subspan(table.heading_row + 1)) {
    const auto reject = [&](const std::string& fault) {
      throw std::runtime_error(fmt::format("{}:{}: {}", file_name, row.line, fault));
    };
    if (row.cells == headings.cells) {
      continue;
    }
    const auto excess = std::span(row.cells).subspan(std::min(row.cells.size(), headings.cells.size()));
    if (!std::ranges::all_of(excess, &std::string::empty)) {
      reject("the row has more cells than there are headings");
    }
    const RosterEntry entry{cell_at(row, table.name_column), cell_at(row, group_column)};
    if (const std::string fault = fault_of(entry, roster.column); !fault.empty()) {
      reject(fault);
    }
    const auto [earlier, is_new] = seen.try_emplace(lower_case(entry.name), &row);
    if (earlier->second->cells != row.cells) {
      reject(fmt::format("{} is on line {} too, in a row that differs", entry.name, earlier->second->line));
    }
    if (seen.size() > max_users) {
      reject(fmt::format("a roster may have at most {} users", max_users));
    }
    if (is_new) {
      roster.entries.push_back(entry);
    }
  }
  if (roster.entries.empty()) {
    throw std::runtime_error(fmt::format("{}:{}: no user follows the headings", file_name, headings.line));
  }
  return roster;
}

}  // namespace

Roster parse_roster(std::string_view text, const std::string& file_name, const std::string& column) {
  if (text.size() > max_roster_bytes) {
    throw std::runtime_error(file_name + ": a roster may have at most 8 MiB");
  }
  if (text.find('\0') != std::string_view::npos) {
    throw std::runtime_error(file_name + " is a workbook, UTF-16 or otherwise binary; save it as \"CSV UTF-8\"");
  }
  const auto headings = column.empty() ? std::vector<std::string>(usual_headings.begin(), usual_headings.end())
                                       : std::vector<std::string>{plain(column)};
  const std::optional<Table> table = find_table(support::without_byte_order_mark(text), headings);
  if (!table) {
    throw std::runtime_error(
        column.empty() ? fmt::format("{}: no column is headed username, login, user or email, in cells that commas, "
                                     "semicolons or tabs divide; add such a heading, or give --column",
                                     file_name)
                       : fmt::format("{}: no column is headed {:?}", file_name, column));
  }
  if (table->sheet->unclosed_quote) {
    throw std::runtime_error(fmt::format("{}:{}: a quote is never closed", file_name, *table->sheet->unclosed_quote));
  }
  return read_entries(*table, file_name);
}

Roster read_roster(const std::filesystem::path& file, const std::string& column) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(max_roster_bytes + 1, '\0');
  if (!stream || stream.read(text.data(), std::ssize(text)).bad()) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", file.string(), std::strerror(errno)));
  }
  text.resize(stream.gcount());
  return parse_roster(text, file, column);
}

}  // namespace tandem::client::cli

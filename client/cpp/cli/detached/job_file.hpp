// A job file, and the members that its sweep multiplies it into. docs/detached.md has the format.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "support/table_reader.hpp"

namespace tandem::client::cli {

using Value = std::variant<std::int64_t, double, std::string>;
using Values = std::map<std::string, Value, std::less<>>;

/// As it goes into a text.
std::string spell(const Value& value);

/// Throws std::runtime_error, as "FILE:LINE: problem".
template <typename... Arguments>
[[noreturn]] void reject(const toml::node& place, fmt::format_string<Arguments...> problem, Arguments&&... arguments) {
  support::TableReader::reject(place.source(), fmt::format(problem, std::forward<Arguments>(arguments)...));
}

/// Gives what `action` throws that place in the file.
template <typename Action>
auto at(const toml::node& place, const Action& action) {
  try {
    return action();
  } catch (const std::runtime_error& error) {
    reject(place, "{}", error.what());
  }
}

/// Reading one checks its parameters; the rest is checked for each member. Throws std::runtime_error.
class JobFile {
 public:
  static constexpr std::size_t max_bytes = std::size_t{16} << 20;
  static constexpr std::size_t max_members = 1'000'000;

  /// Each of `settings` is NAME=VALUE, and replaces a parameter's value if the file has that parameter.
  JobFile(std::filesystem::path file, const std::vector<std::string>& settings);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const toml::table& root() const { return root_; }
  /// Paths in the file are relative to its folder.
  [[nodiscard]] std::filesystem::path locate(const std::string& name) const { return path_.parent_path() / name; }
  [[nodiscard]] bool has_parameter(const std::string& name) const { return parameters_.contains(name); }

  [[nodiscard]] std::size_t member_count() const;
  /// All the parameters. The last of the swept ones, by name, changes fastest.
  [[nodiscard]] Values values(std::size_t member) const;
  /// The job's name with the swept values, which can serve as a folder's.
  [[nodiscard]] std::string label(const Values& values) const;

 private:
  void read_parameters(const char* table, bool swept);
  void apply(const std::string& setting);

  std::filesystem::path path_;
  toml::table root_;
  std::string name_;
  std::map<std::string, std::vector<Value>> parameters_;
  std::set<std::string> swept_;
};

/// Any text, cut down to what is safe as a file's name on any system.
std::string as_file_name(std::string_view text);

}  // namespace tandem::client::cli

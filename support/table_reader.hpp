#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace tandem::support {

/// Reads and checks the keys of one TOML table. Each reading leaves its target alone if the key is absent, and throws
/// "FILE:LINE: what is wrong" if the value will not do.
class TableReader {
 public:
  using Check = std::function<bool(const std::string&)>;

  /// `file_name` is for messages.
  static toml::table parse(std::string_view text, const std::string& file_name) {
    if (text.find('\0') != std::string_view::npos) {
      throw std::runtime_error(file_name + ":1: it is binary or UTF-16; save it as UTF-8");
    }
    try {
      return toml::parse(text, file_name);
    } catch (const toml::parse_error& error) {
      throw std::runtime_error(fmt::format("{}:{}: {}", file_name, error.source().begin.line, error.description()));
    }
  }

  /// Has `read` take the keys that it knows, and rejects any other. `place` is as in "under [devices]".
  static void read_all(const toml::table& table, std::string_view place,
                       const std::function<void(TableReader&)>& read) {
    TableReader reader(table);
    read(reader);
    for (const auto& [key, value] : table) {
      if (std::ranges::count(reader.known_, key.str()) == 0) {
        reject(key.source(),
               fmt::format("unknown key {:?}; the keys {} are {}", key.str(), place, fmt::join(reader.known_, ", ")));
      }
    }
  }

  [[noreturn]] static void reject(const toml::source_region& where, std::string_view problem) {
    throw std::runtime_error(fmt::format("{}:{}: {}", *where.path, where.begin.line, problem));
  }

  [[nodiscard]] const toml::table& table() const { return table_; }

  /// For a key whose value the caller reads itself. Null if it is absent.
  const toml::node* find(std::string_view key) {
    known_.push_back(key);
    return table_.get(key);
  }

  /// The target gets the file's number times `unit`. Returns whether the key is there.
  template <typename Number>
  bool number(std::string_view key, Number& target, std::int64_t least, std::int64_t most, std::int64_t unit = 1) {
    const toml::node* node = find(key);
    if (node != nullptr) {
      const auto value = node->value_exact<std::int64_t>();
      if (!value || *value < least || *value > most) {
        reject(node->source(), fmt::format("{} must be a whole number from {} to {}", key, least, most));
      }
      target = Number(*value * unit);
    }
    return node != nullptr;
  }

  void flag(std::string_view key, bool& target) {
    if (const toml::node* node = find(key)) {
      if (!node->is_boolean()) {
        reject(node->source(), fmt::format("{} must be true or false", key));
      }
      target = node->as_boolean()->get();
    }
  }

  /// `rule` is as in "an absolute path".
  template <typename Text>
  void text(std::string_view key, Text& target, std::string_view rule = {}, const Check& check = {}) {
    if (const toml::node* node = find(key)) {
      if (!node->is_string()) {
        reject(node->source(), fmt::format("{} must be a string in quotes", key));
      }
      const std::string& value = node->as_string()->get();
      if (check && !check(value)) {
        reject(node->source(), fmt::format("{} is {:?}, but must be {}", key, value, rule));
      }
      target = value;
    }
  }

  template <typename List>
  void list(std::string_view key, List& target, std::string_view rule, const Check& check) {
    const toml::node* node = find(key);
    if (node == nullptr) {
      return;
    }
    const std::string problem = fmt::format("{} must be a list of {}, each in quotes", key, rule);
    if (!node->is_array()) {
      reject(node->source(), problem);
    }
    std::vector<std::string> values;
    for (const toml::node& element : *node->as_array()) {
      if (!check(values.emplace_back(element.value_exact<std::string>().value_or("")))) {
        reject(element.source(), problem);
      }
    }
    target = List(values.begin(), values.end());
  }

  void section(std::string_view key, const std::function<void(TableReader&)>& read) {
    if (const toml::node* node = find(key)) {
      read_all(as_table(*node, key), fmt::format("under [{}]", key), read);
    }
  }

  /// For tables such as [users.alice].
  void sections(std::string_view key, const std::function<void(const toml::key&, TableReader&)>& read) {
    if (const toml::node* node = find(key)) {
      for (const auto& [name, value] : as_table(*node, key)) {
        const std::string path = fmt::format("{}.{}", key, escaped(name.str()));
        read_all(as_table(value, path), fmt::format("under [{}]", path),
                 [&](TableReader& reader) { read(name, reader); });
      }
    }
  }

 private:
  explicit TableReader(const toml::table& table) : table_(table) {}

  static const toml::table& as_table(const toml::node& node, std::string_view path) {
    if (!node.is_table()) {
      reject(node.source(), fmt::format("{0} must be a table: [{0}]", path));
    }
    return *node.as_table();
  }

  static std::string escaped(std::string_view text) {
    const std::string quoted = fmt::format("{:?}", text);
    return quoted.substr(1, quoted.size() - 2);
  }

  const toml::table& table_;
  std::vector<std::string_view> known_;
};

}  // namespace tandem::support

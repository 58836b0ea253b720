#include "client/cpp/cli/detached/job_file.hpp"

#include <cctype>
#include <ranges>

#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/text.hpp"
#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

using support::TableReader;

constexpr std::size_t max_label_bytes = 200;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

Value value_of(const toml::node& node) {
  if (node.is_integer() || node.is_boolean()) {
    return *node.value<std::int64_t>();
  }
  if (node.is_floating_point()) {
    return *node.value<double>();
  }
  if (!node.is_string()) {
    reject(node, "a parameter's value must be a number, or text in quotes");
  }
  return *node.value<std::string>();
}

std::vector<Value> counted_values(const toml::table& table) {
  constexpr std::int64_t most = std::int64_t{1} << 60;
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;
  TableReader::read_all(table, "of a range of values", [&](TableReader& reader) {
    reader.number("step", step, 1, most);
    if (!reader.number("from", first, -most, most) || !reader.number("to", last, first, most)) {
      reject(table, "a range of values is written as {{ from = 1, to = 100 }}");
    }
  });
  if (std::cmp_greater_equal((last - first) / step, JobFile::max_members)) {
    reject(table, "a sweep has at most {} members", JobFile::max_members);
  }
  std::vector<Value> values;
  for (std::int64_t value = first; value <= last; value += step) {
    values.emplace_back(value);
  }
  return values;
}

std::vector<Value> swept_values(const toml::node& node) {
  if (const toml::table* range = node.as_table()) {
    return counted_values(*range);
  }
  if (!node.is_array() || node.as_array()->empty()) {
    reject(node, "a swept parameter has a list of values, or a range such as {{ from = 1, to = 100 }}");
  }
  std::vector<Value> values;
  for (const toml::node& element : *node.as_array()) {
    values.push_back(value_of(element));
  }
  return values;
}

toml::table read_table(const std::filesystem::path& file) {
  if (std::error_code unknown; std::filesystem::file_size(file, unknown) > JobFile::max_bytes && !unknown) {
    throw std::runtime_error(fmt::format("{}: a job file has at most {} MiB", file.string(), JobFile::max_bytes >> 20));
  }
  return TableReader::parse(support::read_file(file), file.string());
}

}  // namespace

std::string spell(const Value& value) {
  // With its point, 1.0 stays a floating-point number in a build option.
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? fmt::format("{:#}", *real)
                         : std::visit([](const auto& held) { return fmt::to_string(held); }, value);
}

std::string as_file_name(std::string_view text) {
  const auto is_unsafe = [](char letter) {
    return static_cast<unsigned char>(letter) < 0x80 && !is_word_letter(letter) &&
           std::string_view(".=+-").find(letter) == std::string::npos;
  };
  std::string name = printable(as_utf8(std::string(text.substr(0, max_label_bytes))));
  std::ranges::replace_if(name, is_unsafe, '_');
  return name.find_first_not_of(".=+-") != 0 ? "_" + name : name;
}

JobFile::JobFile(std::filesystem::path file, const std::vector<std::string>& settings)
    : path_(std::move(file)), root_(read_table(path_)), name_(root_["name"].value_or(path_.stem().string())) {
  read_parameters("parameters", false);
  read_parameters("sweep", true);
  for (const std::string& setting : settings) {
    apply(setting);
  }
  std::size_t members = 1;
  for (const auto& [name, values] : parameters_) {
    members *= values.size();
    if (members > max_members) {
      reject(root_.contains("sweep") ? root_.at("sweep") : root_, "a sweep has at most {} members", max_members);
    }
  }
}

void JobFile::read_parameters(const char* table, bool swept) {
  const toml::node* node = root_.get(table);
  if (node == nullptr) {
    return;
  }
  if (!node->is_table()) {
    reject(*node, "{0} must be a table: [{0}]", table);
  }
  for (const auto& [key, value] : *node->as_table()) {
    const std::string name(key.str());
    if (name.empty() || !std::ranges::all_of(name, is_word_letter)) {
      reject(value, "a parameter is called {:?}, but its name may have only letters, digits and _", name);
    }
    if (!swept && (value.is_array() || value.is_table())) {
      reject(value, "{} has several values, so it belongs under [sweep]", name);
    }
    parameters_[name] = swept ? swept_values(value) : std::vector{value_of(value)};
    if (swept) {
      swept_.insert(name);
    }
  }
}

void JobFile::apply(const std::string& setting) {
  const std::size_t sign = setting.find('=');
  if (sign == std::string::npos) {
    throw std::runtime_error(fmt::format("--set takes NAME=VALUE, not {:?}", setting));
  }
  const std::string name = setting.substr(0, sign);
  const std::string text = setting.substr(sign + 1);
  if (!has_parameter(name)) {
    return;
  }
  // A text needs no quotes, and stays as it is even if it looks like a number.
  if (std::holds_alternative<std::string>(parameters_[name].front()) && text.find_first_of("[{\"'") != 0) {
    parameters_[name] = {text};
    return;
  }
  toml::table parsed;
  try {
    parsed = TableReader::parse("value = " + text, "--set " + name);
  } catch (const std::runtime_error&) {
    // Such as a job's id on one of several nodes.
    if (text.find_first_of("[{\"'") == 0) {
      throw;
    }
    parsed.insert("value", text);
  }
  const toml::node& value = parsed.at("value");
  if (value.is_array() || value.is_table()) {
    parameters_[name] = swept_values(value);
    swept_.insert(name);
  } else {
    parameters_[name] = {value_of(value)};
  }
}

std::size_t JobFile::member_count() const {
  std::size_t members = 1;
  for (const auto& [name, values] : parameters_) {
    members *= values.size();
  }
  return members;
}

Values JobFile::values(std::size_t member) const {
  Values chosen;
  for (const auto& [name, choices] : std::views::reverse(parameters_)) {
    chosen.emplace(name, choices[member % choices.size()]);
    member /= choices.size();
  }
  return chosen;
}

std::string JobFile::label(const Values& values) const {
  std::string text = name_;
  for (const std::string& name : swept_) {
    text += fmt::format("-{}={}", name, spell(values.at(name)));
  }
  return as_file_name(text);
}

}  // namespace tandem::client::cli

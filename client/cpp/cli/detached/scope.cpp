#include "client/cpp/cli/detached/scope.hpp"

namespace tandem::client::cli {
namespace {

template <typename Table>
std::string names_in(const Table& table) {
  std::string names;
  for (const auto& [name, value] : table) {
    names += (names.empty() ? "" : ", ") + name;
  }
  return names.empty() ? "none" : names;
}

template <typename Number>
std::string_view bytes_of(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace

ElementType element_named(std::string_view name, const toml::node& place) {
  const auto type = ElementType::named(name);
  if (!type) {
    std::vector<std::string> names;
    std::ranges::transform(ElementType::all(), std::back_inserter(names), &ElementType::name);
    reject(place, "{:?} is no type; the types are {}", name, fmt::join(names, ", "));
  }
  return *type;
}

void Scope::add(const std::string& name, const JobArray& array, const toml::node& place) {
  if (values_.contains(name)) {
    reject(place, "{} is both an array and a parameter", name);
  }
  arrays_.emplace(name, array);
  values_.emplace(name + ".size", static_cast<std::int64_t>(array.type.size()));
  for (std::size_t dimension = 0; dimension < array.type.shape.size(); ++dimension) {
    values_.emplace(fmt::format("{}.shape[{}]", name, dimension),
                    static_cast<std::int64_t>(array.type.shape[dimension]));
  }
}

const JobArray* Scope::find_array(const toml::node& node) const {
  const auto found = arrays_.find(node.value_or(std::string_view()));
  return found != arrays_.end() && node.is_string() ? &found->second : nullptr;
}

const JobArray& Scope::array(const toml::node& node) const {
  const JobArray* found = find_array(node);
  if (found == nullptr) {
    reject(node, "{} an array's name; the arrays so far are {}",
           node.is_string() ? fmt::format("{:?} is not", *node.value<std::string>()) : "this must be",
           names_in(arrays_));
  }
  return *found;
}

Value Scope::look_up(const std::string& name, const toml::node& place) const {
  if (const auto found = values_.find(name); found != values_.end()) {
    return found->second;
  }
  if (arrays_.contains(name)) {
    reject(place, "{0} is an array, but a number is needed here, such as \"{0}.size\"", name);
  }
  if (const auto array = arrays_.find(name.substr(0, name.find('.')));
      array != arrays_.end() && !array->second.is_known) {
    return std::int64_t{1};
  }
  reject(place, "nothing is called {:?}; the arrays are {}, and the values are {}", name, names_in(arrays_),
         names_in(values_));
}

Value Scope::value(const toml::node& node) const {
  if (node.is_string()) {
    return look_up(*node.value<std::string>(), node);
  }
  if (node.is_floating_point()) {
    return *node.value<double>();
  }
  if (!node.is_integer() && !node.is_boolean()) {
    reject(node, "a number is needed here, or the name of one in quotes");
  }
  return *node.value<std::int64_t>();
}

std::uint64_t Scope::count(const toml::node& node, const char* what, std::uint64_t most) const {
  const Value found = value(node);
  const auto* whole = std::get_if<std::int64_t>(&found);
  if (whole == nullptr || *whole < 0 || std::cmp_greater(*whole, most)) {
    reject(node, "{} must be a whole number from 0 to {}, not {}", what, most, spell(found));
  }
  return *whole;
}

std::vector<std::uint64_t> Scope::counts(const toml::node& node, const char* what) const {
  if (!node.is_array()) {
    return {count(node, what)};
  }
  std::vector<std::uint64_t> all;
  for (const toml::node& element : *node.as_array()) {
    all.push_back(count(element, what));
  }
  return all;
}

std::string Scope::number(const toml::node& node, ElementType type) const {
  if (type.kind == ElementType::complex) {
    const toml::array* halves = node.as_array();
    return halves != nullptr && halves->size() == 2
               ? number(halves->at(0), type.part()) + number(halves->at(1), type.part())
               : number(node, type.part()).append(type.part().bytes, '\0');
  }
  const Value found = value(node);
  if (const auto* whole = std::get_if<std::int64_t>(&found)) {
    return at(node, [&] { return convert(bytes_of(*whole), {ElementType::integer, sizeof *whole}, type); });
  }
  const auto* real = std::get_if<double>(&found);
  if (real == nullptr) {
    reject(node, "a number is needed here, not the text {:?}", spell(found));
  }
  return at(node, [&] { return convert(bytes_of(*real), {ElementType::real, sizeof *real}, type); });
}

std::string Scope::text(const toml::node& node) const {
  if (!node.is_string()) {
    reject(node, "text in quotes is needed here");
  }
  std::string result;
  for (std::string_view rest = node.as_string()->get(); !rest.empty();) {
    std::size_t taken = 1;
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      result += rest[taken++];
    } else if (!rest.starts_with('{')) {
      result += rest.front();
    } else if (const std::size_t end = rest.find('}'); end != std::string_view::npos) {
      result += spell(look_up(std::string(rest.substr(1, end - 1)), node));
      taken += end;
    } else {
      reject(node, "a {{ is not closed; write {{{{ for the brace itself");
    }
    rest.remove_prefix(taken);
  }
  return result;
}

}  // namespace tandem::client::cli

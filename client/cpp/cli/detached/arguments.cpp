#include "client/cpp/cli/detached/arguments.hpp"

#include <charconv>

#include "support/rounding.hpp"

namespace tandem::client::cli {
namespace {

constexpr std::uint64_t local_alignment = 128;
constexpr std::uint64_t most_local_bytes = std::uint64_t{1} << 30;

struct VectorType {
  ElementType element;
  std::size_t lanes = 1;
};

/// Of "float4" or "uint*". Nothing for a struct or a name of the program's own.
std::optional<VectorType> built_in_type(std::string_view name) {
  using enum ElementType::Kind;
  static const std::map<std::string_view, ElementType> scalars = {
      {"char", {integer, 1}}, {"uchar", {natural, 1}}, {"short", {integer, 2}}, {"ushort", {natural, 2}},
      {"int", {integer, 4}},  {"uint", {natural, 4}},  {"long", {integer, 8}},  {"ulong", {natural, 8}},
      {"half", {real, 2}},    {"float", {real, 4}},    {"double", {real, 8}}};
  name.remove_suffix(name.ends_with('*') ? 1 : 0);
  const std::string_view lanes = name.substr(name.find_last_not_of("0123456789") + 1);
  const auto scalar = scalars.find(name.substr(0, name.size() - lanes.size()));
  if (scalar == scalars.end() || !std::set<std::string_view>{"", "2", "3", "4", "8", "16"}.contains(lanes)) {
    return std::nullopt;
  }
  VectorType type{scalar->second};
  std::from_chars(lanes.begin(), lanes.end(), type.lanes);
  return type;
}

/// One argument, and the parameter that takes it.
class Argument {
 public:
  Argument(const toml::node& node, const v1::KernelSignature& signature, int index, const Scope& scope)
      : node_(node), signature_(signature), parameter_(signature.parameters(index)), index_(index), scope_(scope) {}

  std::string bytes(v1::Launch& launch) const {
    if (parameter_.kind() == v1::PARAMETER_KIND_VALUE) {
      return value();
    }
    const std::uint64_t address = parameter_.kind() == v1::PARAMETER_KIND_LOCAL_POINTER ? local(launch) : global();
    return {reinterpret_cast<const char*>(&address), sizeof address};
  }

 private:
  [[noreturn]] void misfit(const std::string& problem) const {
    const std::string declaration =
        parameter_.type_name().empty() ? "" : fmt::format(" ({} {})", parameter_.type_name(), parameter_.name());
    reject(node_, "argument {} of {}{} {}", index_ + 1, signature_.name(), declaration, problem);
  }

  [[nodiscard]] std::uint64_t global() const {
    const JobArray* array = scope_.find_array(node_);
    if (array == nullptr) {
      static_cast<void>(node_.is_string() ? scope_.value(node_) : Value());
      misfit("needs an array's name");
    }
    // Bytes may be of anything, and the sign of an integer is the kernel's affair.
    const auto pointee = built_in_type(parameter_.type_name());
    const ElementType held = array->type.element.part();
    if (pointee && pointee->element.bytes > 1 &&
        (pointee->element.bytes != held.bytes ||
         (pointee->element.kind == ElementType::real) != (held.kind == ElementType::real))) {
      misfit(fmt::format("points to {0}, but the array holds {1}; type = \"{0}\" converts an input",
                         pointee->element.name(), array->type.element.name()));
    }
    return array->address;
  }

  std::uint64_t local(v1::Launch& launch) const {
    const toml::node* size =
        node_.is_table() && node_.as_table()->size() == 1 ? node_.as_table()->get("local") : nullptr;
    if (size == nullptr) {
      misfit("needs local memory, written as { local = BYTES }");
    }
    const std::uint64_t offset = support::round_up(launch.local_bytes(), local_alignment);
    launch.set_local_bytes(offset + scope_.count(*size, "the size of local memory", most_local_bytes - offset));
    return offset;
  }

  [[nodiscard]] std::string value() const {
    std::string bytes;
    if (const auto type = built_in_type(parameter_.type_name()); type && !node_.is_table()) {
      const toml::array* lanes = node_.as_array();
      if (lanes != nullptr && lanes->size() != type->lanes) {
        misfit(fmt::format("needs {} numbers, not {}", type->lanes, lanes->size()));
      }
      for (std::size_t lane = 0; lane < type->lanes; ++lane) {
        bytes += scope_.number(lanes != nullptr ? lanes->at(lane) : node_, type->element);
      }
      bytes.resize(parameter_.bytes());
    } else if (bytes = typed(node_); bytes.size() != parameter_.bytes()) {
      misfit(fmt::format("has {} bytes, but {} are given", parameter_.bytes(), bytes.size()));
    }
    return bytes;
  }

  /// Numbers that name their types, back to back.
  [[nodiscard]] std::string typed(const toml::node& node) const {
    std::string bytes;
    if (const toml::array* fields = node.as_array()) {
      for (const toml::node& field : *fields) {
        bytes += typed(field);
      }
      return bytes;
    }
    if (!node.is_table() || node.as_table()->size() != 1) {
      misfit("is of no built-in type, so name its type as in { float32 = 1.5 }, or list such values for a struct");
    }
    const auto [type, number] = *node.as_table()->begin();
    return scope_.number(number, element_named(type.str(), node));
  }

  const toml::node& node_;
  const v1::KernelSignature& signature_;
  const v1::Parameter& parameter_;
  int index_;
  const Scope& scope_;
};

}  // namespace

void lay_out_arguments(v1::Launch& launch, const v1::KernelSignature* signature, const toml::node& list,
                       const Scope& scope) {
  static const toml::array none;
  const toml::array& arguments = list.is_array() ? *list.as_array() : none;
  if (signature == nullptr) {
    for (const toml::node& argument : arguments) {
      static_cast<void>(argument.is_string() && scope.find_array(argument) == nullptr ? scope.value(argument)
                                                                                      : Value());
    }
    return;
  }
  if (std::cmp_not_equal(arguments.size(), signature->parameters_size())) {
    std::vector<std::string> declarations;
    for (const v1::Parameter& parameter : signature->parameters()) {
      declarations.push_back(parameter.type_name().empty() ? "?" : parameter.type_name() + " " + parameter.name());
    }
    reject(list, "{}({}) takes {} arguments, not {}", signature->name(), fmt::join(declarations, ", "),
           declarations.size(), arguments.size());
  }
  std::string block(signature->argument_bytes(), '\0');
  for (int index = 0; index < signature->parameters_size(); ++index) {
    const std::string bytes = Argument(arguments[index], *signature, index, scope).bytes(launch);
    block.replace(signature->parameters(index).offset(), bytes.size(), bytes);
  }
  launch.set_arguments(block);
}

}  // namespace tandem::client::cli

#pragma once

#include "client/cpp/cli/detached/job_file.hpp"
#include "client/cpp/cli/detached/npy.hpp"

namespace tandem::client::cli {

struct JobArray {
  ArrayType type;
  std::uint64_t address = 0;
  /// False while a job file is checked without its server, for an array that is another job's result.
  bool is_known = true;
};

/// What the names in one member of a job file stand for. Calls reject a node that will not do.
class Scope {
 public:
  explicit Scope(Values values) : values_(std::move(values)) {}

  void add(const std::string& name, const JobArray& array, const toml::node& place);
  /// Null unless the node is an array's name.
  [[nodiscard]] const JobArray* find_array(const toml::node& node) const;
  [[nodiscard]] const JobArray& array(const toml::node& node) const;

  /// The node's own, or that of a parameter, ARRAY.size or ARRAY.shape[N] that it names.
  [[nodiscard]] Value value(const toml::node& node) const;
  /// `what` is as in "a size".
  [[nodiscard]] std::uint64_t count(const toml::node& node, const char* what, std::uint64_t most = INT64_MAX) const;
  /// One count, or a list of them.
  [[nodiscard]] std::vector<std::uint64_t> counts(const toml::node& node, const char* what) const;
  /// The bytes of one number. A complex one is a list of two, or real.
  [[nodiscard]] std::string number(const toml::node& node, ElementType type) const;
  /// With each {NAME} replaced by its value, and {{ by {.
  [[nodiscard]] std::string text(const toml::node& node) const;

 private:
  [[nodiscard]] Value look_up(const std::string& name, const toml::node& place) const;

  Values values_;
  std::map<std::string, JobArray, std::less<>> arrays_;
};

/// Rejects a name that is not an element type's.
ElementType element_named(std::string_view name, const toml::node& place);

}  // namespace tandem::client::cli

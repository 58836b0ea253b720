#include "client/cpp/cli/detached/steps.hpp"

#include "client/cpp/cli/detached/arguments.hpp"
#include "client/cpp/core/detached/parcel.hpp"
#include "wire/detached_limits.hpp"
#include "wire/graph_limits.hpp"

namespace tandem::client::cli {
namespace {

using support::TableReader;

const toml::node& required(TableReader& step, std::string_view key, std::string_view kind) {
  const toml::node* node = step.find(key);
  if (node == nullptr) {
    reject(step.table(), "a step with `{}` needs `{}`", kind, key);
  }
  return *node;
}

const toml::array& as_steps(const toml::node& node) {
  if (!node.is_array_of_tables()) {
    reject(node, "steps are tables with double brackets, as [[step]] or [[step.body]]");
  }
  return *node.as_array();
}

void describe(v1::Range& range, const JobArray& array) {
  range.set_address(array.address);
  range.set_bytes(array.type.bytes());
}

class StepReader {
 public:
  StepReader(const Scope& scope, std::uint32_t device, const std::function<KnownKernel(const toml::node&)>& find_kernel)
      : scope_(scope), device_(device), find_kernel_(find_kernel) {}

  std::vector<Stage> read(const toml::node& steps) {
    std::vector<Stage> stages;
    bool is_open = false;
    std::uint64_t replays = 0;
    for (const toml::node& node : as_steps(steps)) {
      const toml::table& step = *node.as_table();
      const bool repeats = step.contains("repeat");
      if (repeats || !is_open) {
        stages.emplace_back();
        nodes_ = 0;
      }
      is_open = !repeats;
      if (repeats) {
        stages.back().replays = read_repeat(step, [&](const toml::node& body) { add_all(stages.back().graph, body); });
      } else {
        add(stages.back().graph, step);
      }
      replays += stages.back().replays;
      // Room is left for the stage that fills the arrays.
      if (stages.size() >= wire::max_graphs || replays >= wire::max_replays) {
        reject(step, "a job has fewer than {} steps with `repeat`, and fewer than {} rounds in all",
               wire::max_graphs / 2, wire::max_replays);
      }
    }
    return stages;
  }

 private:
  std::uint64_t read_repeat(const toml::table& table, const std::function<void(const toml::node&)>& take_body) {
    std::uint64_t rounds = 0;
    TableReader::read_all(table, "of a step with `repeat`", [&](TableReader& step) {
      rounds = scope_.count(*step.find("repeat"), "repeat", wire::max_replays);
      take_body(required(step, "body", "repeat"));
    });
    return rounds;
  }

  void add_all(v1::Graph& graph, const toml::node& steps) {
    for (const toml::node& step : as_steps(steps)) {
      add(graph, *step.as_table());
    }
  }

  void count_node(const toml::node& step) {
    if (++nodes_ > wire::max_graph_nodes) {
      reject(step,
             "at most {} steps may lie between or inside the outermost steps with `repeat`, counting each round "
             "of an inner one",
             wire::max_graph_nodes);
    }
  }

  void add(v1::Graph& graph, const toml::table& table) {
    count_node(table);
    if (table.contains("repeat")) {
      const toml::node* body = nullptr;
      for (std::uint64_t rounds = read_repeat(table, [&](const toml::node& steps) { body = &steps; }); rounds > 0;
           --rounds) {
        add_all(graph, *body);
      }
      return;
    }
    using Read = v1::GraphNode (StepReader::*)(TableReader&);
    constexpr std::array<std::pair<std::string_view, Read>, 5> kinds{{{"kernel", &StepReader::kernel},
                                                                      {"copy", &StepReader::copy},
                                                                      {"fill", &StepReader::fill},
                                                                      {"while", &StepReader::loop},
                                                                      {"if", &StepReader::branch}}};
    const auto* const kind = std::ranges::find_if(kinds, [&](const auto& each) { return table.contains(each.first); });
    if (kind == kinds.end()) {
      reject(table, "a step needs one of the keys kernel, copy, fill, repeat, while and if");
    }
    v1::GraphNode node;
    TableReader::read_all(table, fmt::format("of a step with `{}`", kind->first),
                          [&](TableReader& step) { node = std::invoke(kind->second, this, step); });
    // One with nothing to do has no work.
    if (node.work_case() != v1::GraphNode::WORK_NOT_SET) {
      if (!graph.nodes().empty()) {
        node.add_after(graph.nodes_size());
      }
      node.set_id(graph.nodes_size() + 1);
      node.set_device(device_);
      *graph.add_nodes() = std::move(node);
    }
  }

  v1::GraphNode kernel(TableReader& step) {
    const KnownKernel known = find_kernel_(*step.find("kernel"));
    v1::GraphNode node;
    v1::Launch& launch = *node.mutable_kernel()->mutable_launch();
    launch.set_kernel(known.number);
    const std::vector<std::uint64_t> range = read_range(required(step, "range", "kernel"));
    launch.mutable_global_size()->Add(range.begin(), range.end());
    if (const toml::node* group = step.find("group")) {
      const std::vector<std::uint64_t> sizes = scope_.counts(*group, "a group's size");
      // The range of an array that is not known yet is only a stand-in.
      const auto divides = [&](std::uint64_t whole, std::uint64_t part) {
        return part > 0 && part <= UINT32_MAX && (whole % part == 0 || known.signature == nullptr);
      };
      if (!std::ranges::equal(range, sizes, divides) && (known.signature != nullptr || sizes.size() == range.size())) {
        reject(*group, "the group [{}] must divide the range [{}]", fmt::join(sizes, ", "), fmt::join(range, ", "));
      }
      launch.mutable_group_size()->Add(sizes.begin(), sizes.end());
    }
    const toml::node* arguments = step.find("arguments");
    if (arguments != nullptr && !arguments->is_array()) {
      reject(*arguments, "arguments must be a list, as [\"x\", 2.5]");
    }
    lay_out_arguments(launch, known.signature, arguments != nullptr ? *arguments : step.table(), scope_);
    return std::ranges::count(range, 0) == 0 ? node : v1::GraphNode();
  }

  [[nodiscard]] std::vector<std::uint64_t> read_range(const toml::node& node) const {
    std::vector<std::uint64_t> range;
    if (const JobArray* array = scope_.find_array(node)) {
      range.assign(array->type.shape.rbegin(), array->type.shape.rend());
      range.resize(std::max<std::size_t>(range.size(), 1), 1);
    } else {
      range = scope_.counts(node, "a range's size");
    }
    if (range.empty() || range.size() > 3) {
      reject(node, "a range has 1 to 3 dimensions, not {}", range.size());
    }
    return range;
  }

  v1::GraphNode copy(TableReader& step) {
    const JobArray& source = scope_.array(*step.find("copy"));
    const toml::node& place = required(step, "to", "copy");
    const JobArray& target = scope_.array(place);
    if (source.is_known && target.is_known &&
        (source.type.element != target.type.element || source.type.size() != target.type.size())) {
      reject(place, "an array of {} cannot be copied to one of {}", source.type.describe(), target.type.describe());
    }
    v1::GraphNode node;
    if (source.type.bytes() > 0 && &source != &target) {
      node.mutable_copy()->mutable_source()->set_address(source.address);
      node.mutable_copy()->mutable_destination()->set_address(target.address);
      node.mutable_copy()->set_row_bytes(source.type.bytes());
    }
    return node;
  }

  v1::GraphNode fill(TableReader& step) {
    const JobArray& array = scope_.array(*step.find("fill"));
    const toml::node& value = required(step, "value", "fill");
    const std::string pattern = scope_.number(value, array.type.element);
    return array.type.bytes() > 0 ? fill_node(array.address, array.type.bytes(), pattern) : v1::GraphNode();
  }

  v1::GraphNode loop(TableReader& step) {
    v1::GraphNode node;
    read_condition(*node.mutable_loop()->mutable_condition(), *step.find("while"));
    add_body(*node.mutable_loop()->mutable_body(), required(step, "body", "while"));
    return node;
  }

  v1::GraphNode branch(TableReader& step) {
    v1::GraphNode node;
    read_condition(*node.mutable_branch()->mutable_condition(), *step.find("if"));
    add_body(*node.mutable_branch()->mutable_if_not_zero(), required(step, "body", "if"));
    if (const toml::node* otherwise = step.find("else")) {
      add_body(*node.mutable_branch()->mutable_if_zero(), *otherwise);
    }
    return node;
  }

  void read_condition(v1::Range& range, const toml::node& name) const {
    const JobArray& array = scope_.array(name);
    const ElementType::Kind kind = array.type.element.part().kind;
    if (array.is_known && (array.type.size() != 1 || kind == ElementType::real)) {
      reject(name, "a condition is an array of one integer or bool, not of {}", array.type.describe());
    }
    describe(range, array);
  }

  void add_body(v1::Graph& body, const toml::node& steps) {
    if (++nesting_ > wire::max_graph_nesting) {
      reject(steps, "while and if nest at most {} deep", wire::max_graph_nesting);
    }
    add_all(body, steps);
    --nesting_;
  }

  const Scope& scope_;
  const std::uint32_t device_;
  const std::function<KnownKernel(const toml::node&)>& find_kernel_;
  /// Of the present stage.
  std::size_t nodes_ = 0;
  std::size_t nesting_ = 0;
};

}  // namespace

std::vector<Stage> read_steps(const toml::node& steps, const Scope& scope, std::uint32_t device,
                              const std::function<KnownKernel(const toml::node&)>& find_kernel) {
  return StepReader(scope, device, find_kernel).read(steps);
}

}  // namespace tandem::client::cli

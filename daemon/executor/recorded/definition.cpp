#include "daemon/executor/recorded/definition.hpp"

#include <algorithm>
#include <bit>

#include "daemon/executor/broken_stream.hpp"
#include "daemon/executor/node.hpp"
#include "wire/graph_limits.hpp"

namespace tandem::daemon {
namespace {

/// The message, the plan and the replay each hold a node and its arguments.
constexpr std::size_t copies = 3;

class Checker {
 public:
  Checker(std::uint64_t graph, Definition& definition, const Programs& programs)
      : graph_(graph), definition_(definition), programs_(programs) {}

  [[nodiscard]] std::size_t nodes() const { return nodes_; }

  void check(const v1::Graph& body, std::size_t nesting) {
    nodes_ += body.nodes_size();
    if (const auto most = definition_.is_streamed() ? wire::max_streamed_nodes : wire::max_graph_nodes; nodes_ > most) {
      broken_stream("graph {} has more than the {} nodes allowed", graph_, most);
    }
    if (nesting > wire::max_graph_nesting) {
      broken_stream("graph {} nests loops and branches more than {} deep", graph_, wire::max_graph_nesting);
    }
    std::uint64_t due = 0;
    for (const v1::GraphNode& node : body.nodes()) {
      if (node.id() != ++due) {
        broken_stream("in graph {}, node {} came where node {} was due", graph_, node.id(), due);
      }
      if (std::ranges::any_of(node.after(), [&](std::uint64_t id) { return id == 0 || id >= due; })) {
        broken_stream("in graph {}, node {} depends on a node that is not an earlier one", graph_, due);
      }
      check(node, nesting);
    }
  }

 private:
  void check(const v1::GraphNode& node, std::size_t nesting) {
    if (node.has_kernel()) {
      check(node.kernel());
    } else if (node.has_loop()) {
      check_value(node.loop().condition());
      check(node.loop().body(), nesting + 1);
    } else if (node.has_branch()) {
      check_value(node.branch().condition());
      check(node.branch().if_not_zero(), nesting + 1);
      check(node.branch().if_zero(), nesting + 1);
    } else if (!node.has_fill() && !node.has_marker() &&
               (node.copy().source().address() == 0 || node.copy().destination().address() == 0)) {
      broken_stream("in graph {}, node {} is of a kind that a graph cannot hold", graph_, node.id());
    }
  }

  void check(const v1::Kernel& kernel) {
    keep_kernel(kernel.launch().kernel());
    if (kernel.reductions().has_combine()) {
      keep_kernel(kernel.reductions().combine().kernel());
    }
    if (!kernel.size_from().empty() &&
        (kernel.has_reductions() || kernel.size_from_size() != kernel.launch().global_size_size())) {
      broken_stream("in graph {}, a launch sized by values has reductions, or not one value for each dimension",
                    graph_);
    }
    for (const v1::Range& value : kernel.size_from()) {
      check_value(value);
    }
  }

  void check_value(const v1::Range& value) const {
    if (!std::has_single_bit(value.bytes()) || value.bytes() > sizeof(std::uint64_t)) {
      broken_stream("in graph {}, a value has {} bytes rather than 1, 2, 4 or 8", graph_, value.bytes());
    }
  }

  void keep_kernel(std::uint64_t number) {
    if (!definition_.kernels.try_emplace(number, programs_.find(number)).first->second) {
      broken_stream("graph {} launches kernel {}, which is not defined", graph_, number);
    }
  }

  std::uint64_t graph_;
  Definition& definition_;
  const Programs& programs_;
  std::size_t nodes_ = 0;
};

std::vector<std::vector<scheduler::Range>> read_slots(const v1::DefineGraph& command) {
  if (std::cmp_greater(command.slots_size(), wire::max_slots)) {
    broken_stream("graph {} has more than the {} slots allowed", command.graph(), wire::max_slots);
  }
  std::vector<std::vector<scheduler::Range>> slots;
  for (const v1::Slot& slot : command.slots()) {
    if (!std::ranges::equal(slot.allocations(), command.slots(0).allocations(), {}, &v1::Range::bytes,
                            &v1::Range::bytes)) {
      broken_stream("the slots of graph {} differ in the number or the sizes of their allocations", command.graph());
    }
    auto& ranges = slots.emplace_back();
    for (const v1::Range& range : slot.allocations()) {
      ranges.push_back({range.address(), range.address() + range.bytes()});
    }
  }
  return slots;
}

}  // namespace

Definition::Definition(v1::DefineGraph& command, const Programs& programs) : slots(read_slots(command)) {
  Checker checker(command.graph(), *this, programs);
  checker.check(command.content(), 0);
  weight = copies * (command.ByteSizeLong() + (checker.nodes() + 1) * sizeof(Node));
  content = std::move(*command.mutable_content());
}

}  // namespace tandem::daemon

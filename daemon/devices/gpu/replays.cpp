#include "daemon/devices/gpu/replays.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace tandem::daemon::gpu {
namespace {

constexpr std::size_t fewest_calls = 4;
constexpr std::size_t most_calls = 256;
/// Making a graph costs about as much as launching its kernels twice.
constexpr unsigned sightings_before_graph = 4;
constexpr std::size_t most_entries = 64;
/// A graph is never changed or launched while it runs, so calls that are under way several times need several.
constexpr std::size_t most_alike = 8;

std::array<void*, 2> parameters_of(Call& call) { return {call.arguments.data(), &call.slice}; }

std::size_t hash_of(std::span<const Call> calls) {
  std::size_t hash = 0;
  for (const Call& call : calls) {
    hash = (hash * 31 + std::hash<FunctionHandle>()(call.kernel->function())) * 31 + call.shape.blocks[0];
  }
  return hash;
}

}  // namespace

void enqueue_call(Batch& batch, Call& call) {
  const auto& [blocks, block, local_bytes] = call.shape;
  check(batch.driver->launch(call.kernel->function(), blocks[0], blocks[1], blocks[2], block[0], block[1], block[2],
                             local_bytes, batch.stream, parameters_of(call).data(), nullptr),
        "launch the kernel");
}

/// Kernel nodes in a line. They are added by hand, since HIP before 5.3 runs a module's kernel instead of capturing it.
class Replays::Graph {
 public:
  Graph(Context& context, std::span<const Call> calls) : calls_(calls.begin(), calls.end()) {
    const Driver& driver = context.enter();
    GraphHandle graph = nullptr;
    check(driver->create_graph(&graph, 0), "create a graph");
    graph_ = {graph, [&context](GraphHandle ended) { context.enter()->destroy_graph(ended); }};
    for (Call& call : calls_) {
      NodeHandle node = nullptr;
      check(driver->add_kernel_node(
                &node, graph, nodes_.empty() ? nullptr : &nodes_.back(), nodes_.empty() ? 0 : 1,
                driver.kernel_node(call.kernel->function(), call.shape, parameters_of(call).data()).data()),
            "add a kernel to a graph");
      nodes_.push_back(node);
    }
    ReplayHandle replay = nullptr;
    check(driver->instantiate_graph(&replay, graph, 0), "finish a graph");
    replay_ = {replay, [&context](ReplayHandle ended) { context.enter()->destroy_replay(ended); }};
  }

  [[nodiscard]] bool fits(std::span<const Call> calls) const {
    return std::ranges::equal(calls_, calls, [](const Call& left, const Call& right) {
      return left.kernel == right.kernel && left.shape == right.shape;
    });
  }

  void take_arguments(const Driver& driver, std::span<Call> calls) {
    for (std::size_t index = 0; index < calls.size(); ++index) {
      Call& call = calls[index];
      if (call.arguments != calls_[index].arguments || call.slice != calls_[index].slice) {
        check(driver->set_kernel_node(
                  replay_.get(), nodes_[index],
                  driver.kernel_node(call.kernel->function(), call.shape, parameters_of(call).data()).data()),
              "change a graph's arguments");
        calls_[index] = call;
      }
    }
  }

  [[nodiscard]] ReplayHandle replay() const { return replay_.get(); }

 private:
  std::vector<Call> calls_;
  std::vector<NodeHandle> nodes_;
  std::shared_ptr<OpaqueGraph> graph_;
  std::shared_ptr<OpaqueReplay> replay_;
};

Replays::Replays(Context& context) : context_(context), usable_(context.enter().has_quick_graphs()) {}

Replays::~Replays() = default;

void Replays::enqueue(Batch& batch, std::span<Call> calls) {
  // Lengths are powers of two, so that pieces recur even if the same kernel comes in runs of varying length.
  while (!calls.empty()) {
    const std::span piece = calls.first(std::bit_floor(std::min(calls.size(), most_calls)));
    calls = calls.subspan(piece.size());
    if (const std::shared_ptr<Graph> graph = piece.size() >= fewest_calls ? graph_for(piece) : nullptr) {
      batch.held.push_back(graph);
      check(batch.driver->launch_graph(graph->replay(), batch.stream), "launch the kernels");
    } else {
      for (Call& call : piece) {
        enqueue_call(batch, call);
      }
    }
  }
}

std::shared_ptr<Replays::Graph> Replays::graph_for(std::span<Call> calls) {
  const std::lock_guard lock(mutex_);
  Entry* entry = usable_ ? idle_entry(hash_of(calls)) : nullptr;
  if (entry == nullptr) {
    return nullptr;
  }
  entry->last_use = ++uses_;
  if (entry->graph && !entry->graph->fits(calls)) {
    entry->graph = nullptr;
    entry->sightings = 0;
  }
  try {
    if (entry->graph) {
      entry->graph->take_arguments(context_.enter(), calls);
    } else if (++entry->sightings == sightings_before_graph) {
      entry->graph = std::make_shared<Graph>(context_, calls);
    }
    return entry->graph;
  } catch (const DriverError&) {
    // Plain launches do the same work, and give the better message if the fault is the kernel's.
    usable_ = false;
    entries_.clear();
    return nullptr;
  }
}

Replays::Entry* Replays::idle_entry(std::size_t hash) {
  std::size_t alike = 0;
  for (Entry& entry : entries_) {
    if (entry.hash == hash && entry.graph.use_count() <= 1) {
      return &entry;
    }
    alike += entry.hash == hash ? 1 : 0;
  }
  if (alike == most_alike) {
    return nullptr;
  }
  Entry& fresh = entries_.size() < most_entries ? entries_.emplace_back()
                                                : *std::ranges::min_element(entries_, {}, &Entry::last_use);
  fresh = {hash, 0, 0, nullptr};
  return &fresh;
}

}  // namespace tandem::daemon::gpu

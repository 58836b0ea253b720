#include <map>

#include "client/cpp/core/text.hpp"
#include "client/cpp/sycl/detached/snapshot.hpp"
#include "client/cpp/sycl/detached/state.hpp"
#include "client/cpp/sycl/graph/executable.hpp"

namespace sycl {
namespace detail {

struct SubmissionState {
  struct Input {
    /// Unless it is a result.
    const char* source = nullptr;
    size_t bytes = 0;
    client::JobName producer = {};
    std::string result = {};
  };

  queue target;
  std::shared_ptr<ExecutableState> graph;
  std::string name;
  /// By destination.
  std::map<const void*, Input> inputs = {};
  std::vector<v1::JobOutput> outputs = {};
  size_t replays = 1;
  std::string key = {};
};

namespace {

void require_allocated(const void* first, size_t bytes, const char* what) {
  const auto allocation = job().find_allocation(first);
  if (!allocation || bytes > allocation->bytes - (number(first) - number(allocation->address))) {
    throw exception(errc::invalid, fmt::format("the {} of {} bytes at {} does not lie in one allocation of USM or one "
                                               "buffer",
                                               what, bytes, first));
  }
}

/// Frees a graph from the program's attached job: its kernels get programs in the parcel, and its memory is reached.
class Rehousing {
 public:
  Rehousing(client::Packer& packer, Snapshot& snapshot) : packer_(packer), snapshot_(snapshot) {}

  void take(v1::Graph& graph) {
    for (v1::GraphNode& node : *graph.mutable_nodes()) {
      take(node);
    }
  }

 private:
  void take(v1::GraphNode& node) {
    // Only the node device means the same everywhere.
    if (node.device() != 0) {
      packer_.keep_to(0);
    }
    const auto reach_all = [this](const auto& ranges) {
      std::ranges::for_each(ranges, [this](const v1::Range& range) { snapshot_.reach(range.address()); });
    };
    for (const v1::Access& access : node.accesses()) {
      snapshot_.reach(access.range().address());
    }
    reach_all(node.kernel().size_from());
    reach_all(node.kernel().reductions().partials());
    reach_all(std::array{node.fill().range(), node.loop().condition(), node.branch().condition()});
    snapshot_.reach(node.copy().source().address());
    snapshot_.reach(node.copy().destination().address());
    snapshot_.reach_from(node.fill().pattern(), 1);
    if (node.has_kernel()) {
      take(*node.mutable_kernel()->mutable_launch());
      if (node.kernel().has_reductions()) {
        take(*node.mutable_kernel()->mutable_reductions()->mutable_combine());
      }
    } else if (node.has_loop()) {
      take(*node.mutable_loop()->mutable_body());
    } else if (node.has_branch()) {
      take(*node.mutable_branch()->mutable_if_not_zero());
      take(*node.mutable_branch()->mutable_if_zero());
    }
  }

  void take(v1::Launch& launch) {
    snapshot_.reach_from(launch.arguments(), 1);
    std::uint64_t& kernel = kernels_[launch.kernel()];
    if (kernel == 0) {
      const client::KernelOrigin origin = job().origin_of(launch.kernel());
      std::uint64_t& program = programs_[origin.source];
      program = program != 0 ? program : packer_.add_program(*origin.source);
      kernel = packer_.add_kernel(program, origin.name);
    }
    launch.set_kernel(kernel);
  }

  client::Packer& packer_;
  Snapshot& snapshot_;
  std::map<std::shared_ptr<const v1::ProgramSource>, std::uint64_t> programs_;
  std::map<std::uint64_t, std::uint64_t> kernels_;
};

/// The graph's own allocations that inputs or outputs lie in, which therefore are no temporaries.
std::vector<const OwnedMemory*> ports(const SubmissionState& state, const OwnedMemories& owned) {
  std::vector<const OwnedMemory*> found;
  for (const auto& memory : owned) {
    const auto has_output = [&](const v1::JobOutput& output) {
      return memory->holds(reinterpret_cast<const void*>(output.range().address()), 0);
    };
    if (std::ranges::any_of(state.inputs, [&](const auto& input) { return memory->holds(input.first, 0); }) ||
        std::ranges::any_of(state.outputs, has_output)) {
      found.push_back(memory.get());
    }
  }
  return found;
}

client::Parcel pack(const SubmissionState& state) {
  const OwnedMemories owned = state.graph->memory();
  const std::vector<const OwnedMemory*> lasting = ports(state, owned);
  Part part = state.graph->as_one_part("a detached job", lasting);
  auto& graph = std::get<v1::Graph>(part.work);

  client::Packer packer(state.name, number(job().addresses().data()), job().addresses().size());
  Snapshot snapshot(packer, part.buffers);
  for (const auto& memory : owned) {
    if (std::ranges::count(lasting, memory.get()) == 0) {
      snapshot.overwrite(memory->allocation.address, memory->allocation.bytes);
    }
  }
  Rehousing(packer, snapshot).take(graph);
  for (const v1::JobOutput& output : state.outputs) {
    snapshot.reach(output.range().address());
    packer.add_output(output);
  }
  for (const auto& [destination, input] : state.inputs) {
    snapshot.overwrite(destination, input.bytes);
    if (input.source != nullptr) {
      snapshot.reach_from({input.source, input.bytes}, alignof(void*));
    }
  }

  if (v1::Graph fills = snapshot.take(); fills.nodes_size() > 0) {
    packer.add_graph(std::move(fills), 1);
  }
  for (const auto& [destination, input] : state.inputs) {
    input.result.empty() ? packer.add_input(number(destination), client::Payload({input.source, input.bytes}, nullptr))
                         : packer.add_input(number(destination), input.producer, input.result);
  }
  packer.add_graph(std::move(graph), state.replays);
  return packer.finish();
}

}  // namespace
}  // namespace detail

namespace ext::tandem {

namespace client = detail::client;
namespace v1 = detail::v1;

job_submission::job_submission(const queue& target, const detail::ModifiableGraph& graph, const std::string& name)
    : state_(
          std::make_shared<detail::SubmissionState>(detail::SubmissionState{target, graph.finalize().state(), name})) {
  state_->graph->check_same_scope(target);
}

job_submission& job_submission::add_input(void* destination, const void* source, size_t bytes) {
  detail::require_allocated(destination, bytes, "input");
  const auto holder = detail::job().find_allocation(source);
  if ((source == nullptr && bytes > 0) ||
      (holder && holder->kind != v1::MEMORY_KIND_SHARED && holder->kind != v1::MEMORY_KIND_MIRRORED)) {
    throw exception(errc::invalid, "an input's source must be memory that the host can read");
  }
  state_->inputs[destination] = {static_cast<const char*>(source), bytes};
  return *this;
}

job_submission& job_submission::input(void* destination, const detached_job& producer, const std::string& result) {
  const client::JobName name = producer.state_->name;
  const size_t bytes = detail::translate_errors([&] {
    return client::result_of((*detail::borrow_depots())[name.node].get({&name.id, 1})[0], result)
        .output()
        .range()
        .bytes();
  });
  detail::require_allocated(destination, bytes, "input");
  state_->inputs[destination] = {nullptr, bytes, name, result};
  return *this;
}

job_submission& job_submission::add_output(const std::string& name, const void* source, char kind, size_t element_bytes,
                                           const std::vector<size_t>& shape) {
  v1::JobOutput output;
  output.set_name(name);
  output.mutable_shape()->Add(shape.begin(), shape.end());
  output.set_type(kind != 0 ? detail::type_code(kind, element_bytes) : detail::type_code('u', 1));
  if (kind == 0) {
    output.add_shape(element_bytes);
  }
  size_t bytes = element_bytes;
  for (const size_t extent : shape) {
    bytes = __builtin_mul_overflow(bytes, extent, &bytes) ? SIZE_MAX : bytes;
  }
  detail::require_allocated(source, bytes, "output");
  client::describe(*output.mutable_range(), source, bytes);
  state_->outputs.push_back(std::move(output));
  return *this;
}

job_submission& job_submission::repeat(size_t replays) {
  state_->replays = replays;
  return *this;
}

job_submission& job_submission::key(const std::string& key) {
  state_->key = key;
  return *this;
}

detached_job job_submission::submit() const {
  state_->target.wait();
  return detail::translate_errors([&] {
    client::Parcel parcel = detail::pack(*state_);
    parcel.submission.set_key(state_->key.empty() ? client::random_key() : client::as_utf8(state_->key));
    const auto depots = detail::borrow_depots();
    const auto job = std::make_shared<detail::DetachedState>();
    depots->submit({&parcel, 1}, !state_->key.empty(),
                   [&](size_t, client::JobName name) { *job = {name, depots->spell(name)}; });
    return detached_job(job);
  });
}

}  // namespace ext::tandem
}  // namespace sycl

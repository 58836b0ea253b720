// What a handler records, and how that becomes nodes of the job's graph.
#pragma once

#include <variant>

#include "client/cpp/sycl/buffer_state.hpp"
#include "client/cpp/sycl/queue_state.hpp"
#include "client/cpp/sycl/source_kernel.hpp"

namespace sycl::detail {

struct GraphRequests;

size_t bytes_in(const BufferUse& use);
/// One copy that moves all of `source`, if the two boxes allow it: a contiguous end takes on the other's shape.
std::optional<client::Copy> as_one_copy(BufferUse destination, BufferUse source);
client::Launch launch_of(const client::Kernel& kernel, std::span<const std::byte> arguments, const LaunchShape& shape);
/// Throws for groups of an impossible size, and for local memory without groups.
void check_shape(const LaunchShape& shape, bool uses_local_memory);

class CommandGroup {
 public:
  // The actions. Argument blocks and fill patterns are in `bytes`.
  struct RunKernel {
    client::Launch launch;
    std::optional<client::Launch> combine = {};
  };
  struct RunSourceKernel {
    std::shared_ptr<KernelState> kernel;
    LaunchShape shape;
  };
  struct CopyBox {
    BufferUse destination;
    BufferUse source;
  };
  struct FillBox {
    BufferUse destination;
  };
  using HostTask = std::function<void()>;
  struct RunGraph {
    std::shared_ptr<ExecutableState> executable;
  };
  /// A while node or an if node, as `described_as` says.
  struct Decide {
    const void* condition;
    size_t condition_bytes;
    std::shared_ptr<ExecutableState> body;
    std::shared_ptr<ExecutableState> otherwise;
  };
  /// The memory has been allocated already.
  struct Allocate {
    void* address;
  };
  struct Free {
    void* address;
  };
  /// A group without an action only joins its dependencies.
  using Action = std::variant<std::monostate, RunKernel, RunSourceKernel, CopyBox, FillBox, HostTask, RunGraph, Decide,
                              Allocate, Free>;

  /// Throws if the group has its action already. Call it before touching `bytes`.
  void check_no_action() const;
  void require(const BufferUse& use);
  [[nodiscard]] bool uses(const BufferStorage& storage) const;
  void require(Requirement need);
  [[nodiscard]] std::span<const Requirement> requirements() const { return requirements_; }
  /// Takes no_init from the accessors that overlap one without it.
  void keep_needed_content();
  client::EventPtr submit();
  /// Submits a graph that is on the server, whatever the action.
  client::EventPtr submit_replay(const client::Graph& graph);
  /// Readies the group for another use. Its vectors keep their capacity.
  void clear();

  /// A launch of `shape`, with the local memory reserved so far if it has groups. Throws if that is too much.
  [[nodiscard]] client::Launch make_launch(const client::Kernel& kernel, std::span<const std::byte> arguments,
                                           const LaunchShape& shape) const;
  /// The code of `entry` for the bundle or the constants given so far.
  [[nodiscard]] const client::Kernel& choose_code() const;
  /// Puts the arguments into `bytes`.
  RunKernel lay_out(const RunSourceKernel& source);

  const queue* owner = nullptr;
  Action action;
  std::vector<client::EventPtr> after;
  std::shared_ptr<WaitList> wait_list;
  /// For a C++ kernel.
  KernelEntry* entry = nullptr;
  const KernelName* name = nullptr;
  /// At most one of these two is given.
  std::shared_ptr<BundleState> bundle;
  ConstantValues constants;
  std::vector<std::byte> bytes;
  std::vector<std::byte> combine_bytes;
  SourceArguments source_arguments;
  size_t local_bytes = 0;
  Partials partials;
  std::vector<std::span<const std::byte>> partial_ranges;
  std::shared_ptr<const void> kept_until_done;
  /// Its type as a node, where the action does not tell.
  NodeType described_as = NodeType::empty;
  /// Usually null.
  std::shared_ptr<GraphRequests> for_graph;
  // As in client::Placement.
  client::QueueRole role = client::QueueRole::command;
  const client::Event* behind = nullptr;
  bool may_be_timed = true;

 private:
  client::EventPtr submit_action();
  [[nodiscard]] client::Placement placement() const;
  /// The result holds submission_mutex() if the group uses buffers.
  std::unique_lock<std::mutex> declare_accesses();
  client::EventPtr run(std::monostate nothing);
  client::EventPtr run(const RunKernel& kernel);
  client::EventPtr run(const RunSourceKernel& source);
  client::EventPtr run(const CopyBox& copy);
  client::EventPtr run(const FillBox& fill);
  client::EventPtr run(HostTask& task);
  client::EventPtr run(const Allocate& memory);
  client::EventPtr run(const Free& memory);
  /// Copies to `destination` from dense, temporary memory, which `produce` fills.
  client::EventPtr run_staged(const BufferUse& destination, size_t staged_bytes,
                              const std::function<client::EventPtr(const BufferUse& staging)>& produce);

  std::vector<Requirement> requirements_;
  std::vector<client::Access> accesses_;
};

}  // namespace sycl::detail

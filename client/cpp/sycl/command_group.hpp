// What a handler records, and how that becomes nodes of the job's graph.
#pragma once

#include <variant>

#include "client/cpp/sycl/buffer_state.hpp"
#include "client/cpp/sycl/queue_state.hpp"
#include "client/cpp/sycl/source_kernel.hpp"

namespace sycl::detail {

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
  /// A group without an action only joins its dependencies.
  using Action = std::variant<std::monostate, RunKernel, RunSourceKernel, CopyBox, FillBox, HostTask>;

  /// Throws if the group has its action already. Call it before touching `bytes`.
  void check_no_action() const;
  void require(const BufferUse& use);
  [[nodiscard]] bool uses(const BufferStorage& storage) const;
  client::EventPtr submit();
  /// Readies the group for another use. Its vectors keep their capacity.
  void clear();

  /// A launch of `shape`, with the local memory reserved so far. Throws if the two do not go together.
  [[nodiscard]] client::Launch make_launch(const client::Kernel& kernel, std::span<const std::byte> arguments,
                                           const LaunchShape& shape) const;
  void check_shape(const LaunchShape& shape) const;

  const queue* owner = nullptr;
  Action action;
  std::vector<client::EventPtr> after;
  std::vector<std::byte> bytes;
  std::vector<std::byte> combine_bytes;
  SourceArguments source_arguments;
  size_t local_bytes = 0;
  Partials partials;
  std::vector<std::span<const std::byte>> partial_ranges;
  std::shared_ptr<const void> kept_until_done;

 private:
  [[nodiscard]] client::Placement placement() const;
  void declare_accesses();
  client::EventPtr run(std::monostate nothing);
  client::EventPtr run(const RunKernel& kernel);
  client::EventPtr run(const RunSourceKernel& source);
  client::EventPtr run(const CopyBox& copy);
  client::EventPtr run(const FillBox& fill);
  client::EventPtr run(HostTask& task);
  /// Copies to `destination` from dense, temporary memory, which `produce` fills.
  client::EventPtr run_staged(const BufferUse& destination, size_t staged_bytes,
                              const std::function<client::EventPtr(const BufferUse& staging)>& produce);

  std::vector<Requirement> requirements_;
  std::vector<client::Access> accesses_;
};

}  // namespace sycl::detail

#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <unordered_map>

#include "daemon/executor/compiler_client.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/replies.hpp"

namespace tandem::v1 {
class TraceRecord;
}

namespace tandem::daemon {

/// Sends the client the records of trace.proto. Each goes into the lane at once, so that a crash loses none. Used
/// inside the Monitor.
class Tracer {
 public:
  Tracer(const Fleet& fleet, CompilerClient& compiler, Monitor& monitor, Replies& replies);

  /// Gives a decoded node its Story. Call it before the node can start or join a chain.
  void admitted(Node& node, std::span<const scheduler::NodeId> after, std::span<const scheduler::NodeId> behind);
  /// For a kernel node that was bound only after it was admitted.
  void bound(const Node& node);
  void ended(const Node& node);

 private:
  std::function<void(const kernels::CompileResponse&)> watch(const kernels::CompileRequest& request);
  void send(const v1::TraceRecord& record);

  const Fleet& fleet_;
  Monitor& monitor_;
  Replies& replies_;
  /// By a hash of the kernel's bitcode, which is all that a request for machine code holds of it.
  std::unordered_map<std::size_t, std::string> kernel_names_;
};

}  // namespace tandem::daemon

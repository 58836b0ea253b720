#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"

namespace tandem::daemon {

/// Kernels that copy and fill, so that such nodes can be chained and fused like any other. They are built in the
/// background, once copies and fills have broken enough chains to make that worth while. Used inside the Monitor.
class ByteKernels {
 public:
  ByteKernels(Compiler& compiler, Monitor& monitor, bool eager)
      : compiler_(compiler), monitor_(monitor), eager_(eager) {}

  /// A launch that does the work of a copy or fill, with `work_items` if that suits its size. Nothing for other nodes,
  /// for rows and odd sizes, and until the kernels are built.
  std::optional<Launch> launch_for(const Node& node, std::uint64_t work_items);

 private:
  void build();
  void extract(const std::string& bitcode, const std::string& name);

  Compiler& compiler_;
  Monitor& monitor_;
  bool eager_;
  bool requested_ = false;
  double lost_nanoseconds_ = 0;
  std::map<std::string, std::shared_ptr<Kernel>> kernels_;
};

}  // namespace tandem::daemon

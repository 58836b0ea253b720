#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"

namespace tandem::daemon {

/// Turns launches of a chain into single kernels. A fusion is compiled, in the background, once the time that it would
/// have saved makes that worth while. Until then its launches run as they are. Used inside the Monitor.
class Fuser {
 public:
  /// With `eager`, every fusion is compiled when it is first found.
  Fuser(Compiler& compiler, Monitor& monitor, scheduler::Allocations& allocations, bool eager);
  ~Fuser();

  /// If the node is a chain, and its fused kernels have code on all of these open devices, puts those in the place of
  /// their parts. Temporaries that no launch uses any more leave its footprint and its allocations.
  void fuse(Node& node, std::span<Device* const> devices);

 private:
  struct Fusion;
  struct Plan;
  class Planner;

  Plan& plan_for(const Node& node, const ChainWork& chain, bool on_accelerators);
  void compile(const std::shared_ptr<Fusion>& fusion);
  void drop_unused_temporaries(Node& node, ChainWork& chain);

  Compiler& compiler_;
  Monitor& monitor_;
  scheduler::Allocations& allocations_;
  bool eager_;
  /// By their kernels and request.
  std::unordered_map<std::string, std::shared_ptr<Fusion>> fusions_;
  /// By all that they were made from, so that a chain that recurs is planned once.
  std::unordered_map<std::string, std::unique_ptr<Plan>> plans_;
};

}  // namespace tandem::daemon

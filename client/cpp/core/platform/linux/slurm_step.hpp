// The Slurm step that this process belongs to, as its processes on this node show it.
//
// Slurm tells each task only its own processors and GPUs. What the step has is therefore read from /proc, which needs
// no help from the other tasks: they need not be wrapped, nor use Tandem at all.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace tandem::client {

/// Tells this process's step from all others, on any node, and from an earlier run of a requeued job.
std::string step_identity();

/// The identities of all steps that have a process of this user on this node.
std::set<std::string> running_steps();

/// Whether each task is confined to its own GPUs by a device cgroup, so that no one daemon could open them all.
bool tasks_cannot_share_gpus();

/// What a daemon is started with.
struct StepShare {
  /// Its affinity mask.
  std::vector<std::uint32_t> processors;
  /// Changes to its environment, as NAME=VALUE.
  std::vector<std::string> variables;
};

/// All that the step has on this node. Waits a moment for tasks that have not started yet.
StepShare share_of_step();
/// This task's part alone.
StepShare share_of_task();

}  // namespace tandem::client

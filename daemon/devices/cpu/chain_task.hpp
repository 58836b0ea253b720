#pragma once

#include <memory>
#include <span>

#include "daemon/devices/cpu/kernel_task.hpp"
#include "scheduler/chain_plan.hpp"

namespace tandem::daemon {

/// A launch as the planner sees it: slabs along its slowest dimension, counted from the start of its box.
scheduler::Stage stage_of(const KernelLaunch& launch);

/// Runs a tiled segment. It has one launch for each stage, and they and the segment outlive the task. The outcome's
/// shares are the nanoseconds that threads spent in each.
std::unique_ptr<Task> make_segment_task(const scheduler::Segment& segment, std::span<const CompiledLaunch> launches,
                                        Completion done);

}  // namespace tandem::daemon

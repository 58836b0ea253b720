// What can be worked out about a kernel node once its kernels have been analysed.
#pragma once

#include "daemon/executor/node.hpp"
#include "scheduler/allocations.hpp"
#include "tandem/v1/device.pb.h"

namespace tandem::daemon {

/// Adds to the footprint what the launches may read and may or must write through their pointer arguments, and narrows
/// the ranges that the node declares to that. Checks the launches against their kernels, their allocations and the
/// device's limits, and settles their groups and boxes. A checked kernel is sent to the CPU.
void bind(Node& node, KernelWork& work, scheduler::Allocations& allocations, const v1::Device& limits);

/// For a kernel that follows pointers of unknown origin: adds all USM that the footprint does not mention yet.
void add_all_usm(Node& node, const KernelWork& work, scheduler::Allocations& allocations);

}  // namespace tandem::daemon

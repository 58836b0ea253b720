#pragma once

#include <span>

#include "scheduler/simulator/simulator.hpp"

namespace tandem::scheduler {

/// How long the Heterogeneous Earliest Finish Time heuristic takes for a graph, as a yardstick.
///
/// It has every advantage but splitting: it sees the whole graph and all true times, its devices are open and have
/// their code and room for all data, it fills gaps in its timetable, and it sends data as soon as that is made. Links
/// are those of the Simulator. Each command is one launch, whose sweeps cover whole allocations. All data starts in
/// the host's memory.
double heft_time(std::span<const SimulatedDevice> devices, std::span<const Command> commands);

}  // namespace tandem::scheduler

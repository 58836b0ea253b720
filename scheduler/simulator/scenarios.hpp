// The modelled node, and the workloads by which load balancing is judged on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "scheduler/simulator/simulator.hpp"

namespace tandem::scheduler {

/// 128 cores and eight GPUs, of which the fastest is ten times the slowest, with links from 12 to 50 GB/s. All GPUs are
/// first guessed to be alike.
std::vector<SimulatedDevice> large_node();

/// Slab N uses the Nth equal part of a range, and `halo` parts on either side.
Sweep reading(Range range, std::uint64_t slabs, std::uint64_t halo = 0);
Sweep writing(Range range, std::uint64_t slabs);
/// Every slab reads all of it.
Sweep reading_all(Range range);
/// What the client does with a range.
Command upload(Range range);
Command download(Range range);

/// Tandem's simulated time once warm, and the time that it is held against.
struct Comparison {
  std::string name;
  double time;
  double yardstick;

  [[nodiscard]] double ratio() const { return time / yardstick; }
};

/// Against the time that all devices and links together would take if nothing were wasted.
std::vector<Comparison> divisible_work();
/// Against the time of the link, for four times the memory of the one GPU that is asked for.
std::vector<Comparison> oversized_work();
/// Against HEFT. If not `divisible`, Tandem may not split either.
Comparison cholesky(std::size_t tiles_per_side, bool divisible);
Comparison random_graph(std::size_t commands, unsigned seed, bool divisible);

/// An endless random graph over a fixed set of arrays.
class RandomCommands {
 public:
  RandomCommands(Simulator& simulator, std::size_t arrays, unsigned seed, bool divisible);

  [[nodiscard]] const std::vector<Range>& arrays() const { return arrays_; }
  /// Overwrites the next array in turn, from up to three of those that were written lately.
  Command next();

 private:
  std::mt19937 random_;
  bool divisible_;
  std::deque<SimulatedKernel> kernels_;
  std::vector<Range> arrays_;
  std::size_t written_ = 0;
};

}  // namespace tandem::scheduler

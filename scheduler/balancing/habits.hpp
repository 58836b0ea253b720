#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "scheduler/balancing/task.hpp"

namespace tandem::scheduler {

/// What the host does with each allocation between kernels. Data that the client sends anew for every launch, or reads
/// after every launch, crosses a GPU's link every time; all other data crosses it once.
///
/// Habits belong to addresses and outlast allocations, since a loop that makes new buffers gets the same addresses.
class Habits {
 public:
  /// For a task that only the host can carry out, and for any other.
  void note_host_task(const Task& task);
  void note_kernel(const Task& task);

  /// How many of the bytes that the task reads were written by the host, and have been used by no kernel since.
  [[nodiscard]] std::uint64_t fresh_bytes(const Task& task) const;
  /// What the task writes and the host will read next, if it does as it did last time.
  [[nodiscard]] std::vector<Range> awaited_results(const Task& task) const;

 private:
  struct Habit {
    Range fresh;
    Range fetched;
    /// Kernels that wrote it since the host's last read, and between its last two.
    std::uint64_t writes = 0;
    std::uint64_t writes_between_reads = 0;
    NodeId last_writer = no_node;
  };

  template <typename Look>
  void visit(const Task& task, Look look) const;
  template <typename Change>
  void update(const Task& task, Change change);

  std::unordered_map<std::uint64_t, Habit> habits_;
};

}  // namespace tandem::scheduler

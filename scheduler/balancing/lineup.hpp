#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>

#include "scheduler/ids.hpp"

namespace tandem::scheduler {

/// The tasks that each fill one device and have been placed there. A device cannot be told to hurry, so it is given
/// just enough to stay busy, and the most urgent of those whose data has arrived goes next. Times are in nanoseconds.
class Lineup {
 public:
  struct Rank {
    double urgency = 0;
    NodeId node = no_node;

    /// The more urgent comes first, and of equals the older.
    bool operator<(const Rank& other) const {
      return std::pair(-urgency, node) < std::pair(-other.urgency, other.node);
    }
  };

  void add(Rank rank, double time);
  /// For a task that has not been started.
  void remove(Rank rank);
  void ready(Rank rank, PartId part) { ready_.emplace(rank, part); }
  /// A part to start now. Tell stopped() of its time afterwards.
  std::optional<PartId> next();
  void stopped(double time);

  /// Of those that wait and have been ranked. 0 if there are none.
  [[nodiscard]] double greatest_urgency() const;
  /// How much of the device's backlog a task of that urgency would overtake.
  [[nodiscard]] double overtaken_by(double urgency) const;

 private:
  std::map<Rank, double> waiting_;
  double waiting_time_ = 0;
  std::map<Rank, PartId> ready_;
  std::size_t running_ = 0;
  double running_time_ = 0;
};

}  // namespace tandem::scheduler

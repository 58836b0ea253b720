#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>

#include "daemon/executor/region.hpp"
#include "daemon/executor/work_queue.hpp"
#include "scheduler/ids.hpp"
#include "tandem/v1/commands.pb.h"
#include "wire/ring.hpp"

namespace tandem::daemon {

/// Gathers replies in order and writes them to their lane. Used inside the Monitor.
///
/// What the lane has no room for is left to a thread of its own, so the job goes on while its client is slow or
/// disconnected, until that backlog reaches its limit.
class Replies {
 public:
  explicit Replies(wire::Ring& lane) : lane_(lane) {}

  /// Consecutive nodes share one Completed.
  void completed(scheduler::NodeId node);
  void opened(scheduler::NodeId node);
  /// A Timing may overtake earlier nodes' Completed; anything else keeps its place.
  void timing(const v1::Timing& timing);
  void downloaded(scheduler::NodeId node, const Region& source);
  void printed(scheduler::NodeId node, std::string_view text);
  void send(const v1::Reply& reply);

  void flush();

 private:
  void append(const v1::Reply& reply);
  void end_completed_run();
  void write();

  wire::Ring& lane_;
  std::string gathered_;
  /// Kept so that the frequent replies allocate nothing. A run whose `last` is 0 is empty.
  v1::Reply completed_;
  v1::Reply timing_;
  v1::Reply downloaded_;
  std::atomic<std::size_t> backlog_bytes_{0};
  WorkQueue backlog_{"tandem-replies"};
};

}  // namespace tandem::daemon

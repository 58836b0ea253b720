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

  // Changes to mirrored memory must reach the client before the replies that tell of them.
  /// From now on, replies are kept back.
  void hold();
  [[nodiscard]] bool is_holding() const { return holding_; }
  /// Whether one that the client has to act on or show has been kept back since the last mark.
  [[nodiscard]] bool holds_urgent() const { return holds_urgent_; }
  /// Stands for all that have been kept back so far. There is one mark at a time.
  std::size_t mark_held();
  void release_held(std::size_t mark);
  void stop_holding();
  /// Overtakes those that are kept back.
  void send_ahead(const v1::Reply& reply) { append(reply, gathered_); }
  /// For a thread outside the Monitor that has much to send: waits while the client is far behind.
  void wait_for_room() const;

 private:
  void append(const v1::Reply& reply) { append(reply, holding_ ? held_ : gathered_); }
  void append(const v1::Reply& reply, std::string& to);
  void wait_for_backlog(std::size_t most_bytes) const;
  void end_completed_run();
  void write();

  wire::Ring& lane_;
  std::string gathered_;
  std::string held_;
  bool holding_ = false;
  bool holds_urgent_ = false;
  /// Kept so that the frequent replies allocate nothing. A run whose `last` is 0 is empty.
  v1::Reply completed_;
  v1::Reply timing_;
  v1::Reply downloaded_;
  std::atomic<std::size_t> backlog_bytes_{0};
  WorkQueue backlog_{"tandem-replies"};
};

}  // namespace tandem::daemon

#pragma once

#include <optional>

#include "daemon/executor/mirrors/mirrors.hpp"
#include "daemon/executor/work_queue.hpp"

namespace tandem::daemon {

/// Sends the client what nodes have written to mirrored memory, ahead of the news that they have ended. Used inside the
/// Monitor.
///
/// Nodes go on running meanwhile: only replies wait. They wait longer while the client does not, or while the bytes are
/// about to be written again, so that a run of kernels has its results sent once.
class Outflow {
 public:
  static constexpr scheduler::NodeId errand{UINT64_MAX - 2};

  Outflow(Mirrors& mirrors, Monitor& monitor, Replies& replies, StatusPage& status)
      : mirrors_(mirrors), monitor_(monitor), replies_(replies), status_(status) {}

  /// Before the first node can write mirrored memory.
  void prepare();
  void released(scheduler::Range range) { written_.assign(range, false); }
  void flushed(std::uint64_t position) { last_flush_ = position; }
  /// Told of every node, before its reply and while the Dependencies still know it.
  void ended(const Node& node);

  /// Takes one step that has become possible. False if there is none.
  bool advance();
  void errand_ended(const Node& ended);

 private:
  using Parts = std::vector<std::pair<wire::Twin*, scheduler::Range>>;

  [[nodiscard]] bool is_written_again(const Node& node) const;
  [[nodiscard]] bool is_due() const;
  void look_again_soon();
  void send(const Parts& parts, bool may_wait);

  Mirrors& mirrors_;
  Monitor& monitor_;
  Replies& replies_;
  StatusPage& status_;
  std::uint64_t last_flush_ = 0;

  /// What may have changed since the last errand began.
  scheduler::IntervalMap<bool> written_;
  /// The earliest position of the nodes that wrote it, and the time until which it may wait.
  std::uint64_t first_writer_ = 0;
  std::uint64_t deadline_ = 0;
  bool written_again_ = false;
  bool looking_again_ = false;
  /// While an errand is under way: the mark of the replies that wait for it.
  std::optional<std::size_t> awaiting_replies_;
  std::optional<WorkQueue> thread_;
};

}  // namespace tandem::daemon

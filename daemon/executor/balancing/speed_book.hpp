#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/executor/fleet.hpp"
#include "daemon/executor/node.hpp"
#include "scheduler/balancing/forecast.hpp"

namespace tandem::daemon {

struct KnownSpeeds : scheduler::Speeds {
  std::uint64_t key = 0;
  /// Until what earlier jobs measured has been read: the nodes that wait for that.
  std::optional<std::vector<scheduler::NodeId>> waiting = std::vector<scheduler::NodeId>();
  /// Since its note was last written, and what must pass before that is done again.
  double time_run = 0;
  double time_between_notes = 0;
};

/// The speeds of each set of kernels that has run as one node, at each rough size. They outlast the job as notes in the
/// user's compiler cache. A note is only a hint: one that makes no sense is ignored, and measurements replace it. Used
/// inside the Monitor.
class SpeedBook {
 public:
  SpeedBook(Fleet& fleet, Monitor& monitor, const scheduler::Forecast& forecast);

  /// For a node with launches, which have that many work-items in all.
  std::shared_ptr<KnownSpeeds> find(Node& node, double work_items);
  /// A node whose `waiting` list has been called up.
  std::optional<scheduler::NodeId> next_informed();
  /// They have been learned from a run of so many nanoseconds.
  void note_run(KnownSpeeds& speeds, double time);

 private:
  void ask_for_note(const std::shared_ptr<KnownSpeeds>& speeds);
  [[nodiscard]] kernels::CompileRequest request_about(const KnownSpeeds& speeds) const;

  Compiler& compiler_;
  Monitor& monitor_;
  const scheduler::Forecast& forecast_;
  /// Names the devices, so that a note serves only a machine like the one that it was made on.
  std::string machine_;
  std::unordered_map<std::uint64_t, std::shared_ptr<KnownSpeeds>> speeds_;
  /// By the set of kernels alone: the size that was added last.
  std::unordered_map<std::uint64_t, std::weak_ptr<KnownSpeeds>> latest_;
  std::deque<scheduler::NodeId> informed_;
  /// Kept only for its capacity.
  std::vector<std::uint64_t> identities_;
};

}  // namespace tandem::daemon

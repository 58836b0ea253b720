#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "daemon/executor/chunk_lanes.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/replies.hpp"
#include "daemon/executor/running_kernels.hpp"
#include "scheduler/coherence.hpp"
#include "scheduler/placement.hpp"

namespace tandem::daemon {

/// Carries out kernels, copies and fills whose turn has come: places each, opens its device, claims its bytes there,
/// brings what is missing, and runs it. Used inside the Monitor.
class Dispatcher {
 public:
  Dispatcher(Nodes& nodes, scheduler::Allocations& allocations, Fleet& fleet, Monitor& monitor, Replies& replies,
             wire::Lanes& lanes, StatusPage& status);

  /// Told of every node that is read, since an eager upload's chunks come without being asked for.
  void announce(Node& node);
  /// For a bound kernel node: compiles ahead of its turn, so that the stages of a new pipeline compile at once.
  void prepare(const Node& node, KernelWork& work);
  /// The node comes out of next_ended(), at once if it has already failed.
  void start(Node& node);
  /// Takes one step that has become possible. False if there is none.
  bool advance();
  Node* next_ended();

  /// From now on, the client gets a KernelReport for all code that runs for the first time.
  void report_kernels() { reporting_kernels_ = true; }

  /// For bytes whose content is dead.
  void forget(scheduler::Range range) { coherence_.forget(range); }
  /// Frees its copies on all devices.
  void release(const scheduler::Allocation& allocation);
  void set_grant(const Grant& grant) { fleet_.set_processors(grant); }

 private:
  struct Report {
    Node* node;
    Outcome outcome;
    /// For launches: their ticket from RunningKernels, and how many ran together.
    std::uint64_t ticket = 0;
    std::size_t launches = 0;
  };

  /// With only the host's memory there is nothing to place or keep coherent.
  [[nodiscard]] bool has_choices() const { return fleet_.size() > 1; }

  void upload_arriving(scheduler::NodeId id);
  void place(Node& node);
  scheduler::DeviceId choose_device(Node& node);
  scheduler::DeviceId choose_for_bytes(const Node& node, std::uint64_t address) const;
  void move_in(Node& node);
  void move_out(Node& node);
  void turn_away(Node& node, v1::ErrorCode code, const std::string& message, std::uint64_t& excluded);
  void claim(Node& node);
  void start_transfer(const scheduler::Transfer& transfer);
  void supplied(Node& node, bool intact);

  void run(Node& node);
  void run_launches(Node& node);
  KernelLaunch call_for(const Node& node, Launch& launch);
  void launch_printing(Node& node, KernelLaunch call, Completion done);
  void run(Node& node, CopyWork& work);
  void run(Node& node, UploadWork& work);
  void run(Node& node, DownloadWork& work);
  void run(Node& node, FillWork& work);
  [[nodiscard]] std::vector<Mapping> mappings(const Node& node) const;
  DeviceAddress locate(const Node& node, std::uint64_t address) const;
  Completion completion(Node& node);
  void ran(const Report& report);
  void launches_ran(const Report& report);
  void end(Node& node);

  Nodes& nodes_;
  scheduler::Allocations& allocations_;
  Fleet& fleet_;
  Monitor& monitor_;
  Replies& replies_;
  StatusPage& status_;

  scheduler::Coherence coherence_;
  scheduler::Placer placer_;
  /// A bit for each device that has failed, which the node device then avoids.
  std::uint64_t failed_devices_ = 0;
  std::string transfer_failure_;
  bool reporting_kernels_ = false;
  std::vector<RunningKernels> running_;
  std::deque<Report> reports_;
  std::deque<Node*> ended_;

  Downloads downloads_;
  Uploads uploads_;
};

}  // namespace tandem::daemon

#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/executor/chunk_lanes.hpp"
#include "daemon/executor/fleet.hpp"
#include "daemon/executor/host_memory.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/node.hpp"
#include "daemon/executor/printout.hpp"
#include "daemon/executor/replies.hpp"
#include "daemon/executor/running_kernels.hpp"
#include "scheduler/balancing/machine.hpp"

namespace tandem::daemon {

/// Does all or part of a node's work on a device that has its data. Used inside the Monitor.
class Runner {
 public:
  struct Ran {
    Node* node;
    scheduler::Part part;
    scheduler::Result result;
    Outcome outcome;
  };

  Runner(Nodes& nodes, Fleet& fleet, HostMemory& host_memory, Monitor& monitor, Replies& replies, Uploads& uploads,
         Downloads& downloads, StatusPage& status);

  /// It comes out of next_ran(), with the node's times and story brought up to date.
  void run(Node& node, const scheduler::Part& part);
  std::optional<Ran> next_ran();

  /// From now on, the client gets a KernelReport for all code that runs for the first time.
  void report_kernels() { reporting_kernels_ = true; }

  /// Makes sure that an allocation has pages in the host's memory. Throws std::runtime_error if it cannot.
  void attach(const scheduler::Allocation& allocation);

 private:
  /// Reused, and at a fixed address, so that a completion needs no allocation.
  struct Operation {
    Node* node = nullptr;
    scheduler::Part part;
    Outcome outcome;
    /// Which of the node's launches the device has: from `first` up to but excluding `end`. Those before them have run.
    std::size_t first = 0;
    std::size_t end = 0;
    /// From RunningKernels. 0 if the device has no launch.
    std::uint64_t ticket = 0;
    std::uint64_t started = 0;
    std::unique_ptr<Printout> printout;
  };

  void run(Operation& operation, CopyWork& work);
  void run(Operation& operation, UploadWork& work);
  void run(Operation& operation, DownloadWork& work);
  void run(Operation& operation, FillWork& work);
  void run(Operation& operation, HostWork& work);
  void run_launches(Operation& operation);
  KernelLaunch call_for(const Operation& operation, std::size_t launch);
  void launch_printing(Operation& operation, KernelLaunch call, Completion done);
  /// False if there are more to run.
  bool launches_ran(Operation& operation);
  void pass_on_remarks(const ChainWork& chain, const std::vector<std::string>& remarks);
  DeviceAddress locate(const Operation& operation, std::size_t allocation, std::uint64_t address);
  Completion completion(Operation& operation);

  Nodes& nodes_;
  Fleet& fleet_;
  HostMemory& host_memory_;
  Monitor& monitor_;
  Replies& replies_;
  Uploads& uploads_;
  Downloads& downloads_;
  StatusPage& status_;
  bool reporting_kernels_ = false;
  std::vector<RunningKernels> running_;
  std::deque<Operation> operations_;
  std::vector<Operation*> spare_;
  std::deque<Operation*> completed_;
};

}  // namespace tandem::daemon

// The private daemon of a Slurm step on one node, which all the step's tasks there share. Slurm ends a step's processes
// with the step, so a daemon cannot serve a whole allocation.
//
// Its socket, log and state lie in a folder under TMPDIR, and go with it. Compiled kernels lie under XDG_CACHE_HOME,
// where the daemons of all steps and nodes share them.
#pragma once

#include "client/cpp/core/platform/linux/daemon_folder.hpp"

namespace tandem::client {

DaemonFolder step_daemon_folder();

/// For a program that has no wrapper, and so cannot say when it is done. Starts the daemon if need be, and sees to it
/// that no StepDaemonHold stops it. Its folder is removed by a later step's daemon.
void ensure_step_daemon(const DaemonFolder& folder);

/// One wrapper's use of the daemon. The last one to go stops the daemon and removes its folder.
class StepDaemonHold {
 public:
  /// Starts the daemon if need be.
  explicit StepDaemonHold(DaemonFolder folder);
  ~StepDaemonHold();

  /// Keeps the daemon from exiting for being idle, or starts it again.
  void renew() const;

 private:
  void release();

  DaemonFolder folder_;
  /// Locked, shared with the other holders, for as long as this process lives.
  support::Descriptor hold_;
};

}  // namespace tandem::client

#pragma once

#include <memory>
#include <string>

#include "daemon/launcher/cgroup.hpp"
#include "daemon/launcher/launcher.pb.h"
#include "support/descriptor.hpp"

namespace tandem::daemon {

/// A cgroup that is removed with the last pointer to it, and keeps its parent until then.
using SharedCgroup = std::shared_ptr<const Cgroup>;

/// An executor or a compiler. It is killed when this object or the front goes.
class Worker {
 public:
  Worker(support::Descriptor lifeline, support::Descriptor output, SharedCgroup cgroup)
      : cgroup_(std::move(cgroup)), lifeline_(std::move(lifeline)), output_(std::move(output)) {}
  Worker(Worker&&) = default;
  /// Waits until it has ended.
  ~Worker();

  /// Becomes readable when the worker has ended.
  [[nodiscard]] int lifeline() const { return lifeline_.get(); }
  /// Its standard output and error: a pipe that never blocks its reader.
  [[nodiscard]] int output() const { return output_.get(); }
  /// Holds it and all that it starts. Any thread may use it, also after the worker has ended.
  [[nodiscard]] const Cgroup& cgroup() const { return *cgroup_; }

  /// Frozen or not.
  void kill();
  /// Waits until it has ended. May be called again.
  const WorkerExit& wait();
  /// Likewise, and says how it ended, to follow "the executor": "was killed by SIGSEGV (Segmentation fault)",
  /// "was killed for a forbidden system call", "was killed at its memory limit of 512 MiB".
  std::string explain_exit();

  enum class Violation : std::uint8_t { none, memory, system_call };
  /// Likewise, and says which guard ended it.
  Violation violation();

 private:
  SharedCgroup cgroup_;
  support::Descriptor lifeline_;
  support::Descriptor output_;
  bool ended_ = false;
  WorkerExit exit_;
};

/// "exited with status 1" or "was killed by SIGSEGV (Segmentation fault)".
std::string describe(const WorkerExit& exit);

}  // namespace tandem::daemon

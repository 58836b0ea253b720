// The front's end of the launcher: the process that starts workers, and the only one that needs to be root.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <string>

#include "daemon/launcher/launcher.pb.h"
#include "daemon/launcher/settings.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {

/// An executor or a compiler. It is killed when this object or the front goes.
class Worker {
 public:
  Worker(support::Descriptor lifeline, support::Descriptor output)
      : lifeline_(std::move(lifeline)), output_(std::move(output)) {}

  /// Becomes readable when the worker has ended.
  [[nodiscard]] int lifeline() const { return lifeline_.get(); }
  /// Its standard output and error: a pipe that never blocks its reader.
  [[nodiscard]] int output() const { return output_.get(); }

  void kill();
  /// Waits until it has ended. May be called again.
  const WorkerExit& wait();

 private:
  support::Descriptor lifeline_;
  support::Descriptor output_;
  bool ended_ = false;
  WorkerExit exit_;
};

/// "exited with status 1" or "was killed by SIGSEGV (Segmentation fault)".
std::string describe(const WorkerExit& exit);

/// Thread-safe.
class Launcher {
 public:
  /// Forks, so it must be constructed before any thread starts. Waits until the launcher has tried confinement.
  explicit Launcher(const LauncherSettings& settings);
  /// Kills the remaining workers and waits for them.
  ~Launcher();

  /// Why workers run unconfined; empty if they are confined.
  [[nodiscard]] const std::string& confinement_problem() const { return confinement_problem_; }
  /// Becomes readable if the launcher dies.
  [[nodiscard]] int lifeline() const { return control_.get(); }

  // The worker gets `socket` as descriptor 3. Neither call waits: a worker that cannot start says why and exits.
  Worker start_executor(int socket);
  Worker start_compiler(int socket, const std::string& cache);

 private:
  Worker start(const StartWorker& request, int socket);

  pid_t process_ = 0;
  std::string confinement_problem_;
  std::mutex sending_;
  support::Descriptor control_;
};

}  // namespace tandem::daemon

#pragma once

#include <chrono>

#include "daemon/front/jobs/context.hpp"
#include "daemon/front/log.hpp"

namespace tandem::daemon {

/// The workers that look after one GPU for the front: see KeeperSetup. They are killed with this object.
class KeeperProcess {
 public:
  KeeperProcess(const JobContext& context, std::size_t device);

  [[nodiscard]] bool has_ended() const { return workers_.any_has_ended(); }
  /// Waits for the answer. Throws the reason if the task fails, none comes in time, or `stop` becomes readable.
  KeeperReply ask(const KeeperRequest& request, std::chrono::seconds patience, int stop);

 private:
  JobWorkers workers_;
  WorkerLog executor_log_;
  WorkerLog compiler_log_;
};

}  // namespace tandem::daemon

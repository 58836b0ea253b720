// The front's end of the launcher: the process that starts workers, and the only one that stays root.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "daemon/launcher/settings.hpp"
#include "daemon/launcher/worker.hpp"

namespace tandem::daemon {

/// An executor and its compiler. They run nothing of the user's until an ExecutorSetup is sent on `control`, so their
/// limits are set before that.
struct JobWorkers {
  /// The parent of the cgroups of all this user's workers, and a sibling of other users'. It goes, settings and all,
  /// with the user's last worker.
  SharedCgroup user_cgroup;
  Worker executor;
  Worker compiler;
  /// The executor's control socket.
  support::Descriptor control;
  /// The executor's end of its socket to the compiler. To be sent with the setup, and then closed.
  support::Descriptor compiler_socket;

  [[nodiscard]] bool any_has_ended() const;
};

/// Thread-safe.
class Launcher {
 public:
  /// Forks, so it must be constructed before any thread starts. Waits until the launcher has tried confinement.
  explicit Launcher(const LauncherSettings& settings);
  /// Kills the remaining workers and waits for them.
  ~Launcher();

  /// Why nobody but the daemon's own user may be served; empty if workers are confined.
  [[nodiscard]] const std::string& confinement_problem() const { return confinement_problem_; }
  /// Why workers have no cgroups; empty if they have.
  [[nodiscard]] const std::string& cgroup_problem() const { return cgroup_problem_; }
  /// The parent of all users' cgroups.
  [[nodiscard]] const Cgroup& cgroup() const { return cgroup_; }
  /// Becomes readable if the launcher dies.
  [[nodiscard]] int lifeline() const { return control_.get(); }

  /// Does not wait: a worker that cannot start says why on its output and exits.
  JobWorkers start_job(const WorkerOptions& options);
  /// Starts unused workers for the next start_job with equal options, which then saves the time that they take to
  /// load. Call it when a job has ended. Only the few latest are kept.
  void keep_ready(const WorkerOptions& options) noexcept;

  /// The content of one of LauncherSettings::readable_files, which the front itself may be unable to open.
  std::string read_file(const std::filesystem::path& path);

  /// An executor with no compiler, which sees every GPU but those withheld. It gets `socket` as its control socket.
  Worker start_probe(int socket, const std::vector<std::string>& withheld_gpus = {});

 private:
  struct Spare {
    std::string options;
    JobWorkers workers;
  };
  struct UserCgroup {
    std::string name;
    std::weak_ptr<const Cgroup> cgroup;
  };

  JobWorkers start_new(const WorkerOptions& options);
  std::pair<std::string, SharedCgroup> user_cgroup(const std::string& user);
  Worker start(StartWorker::Kind kind, const WorkerOptions& options, int socket);
  void send(const LauncherRequest& request, std::span<const int> descriptors);

  const std::vector<std::filesystem::path> readable_files_;
  std::string confinement_problem_;
  std::string cgroup_problem_;
  Cgroup cgroup_;
  pid_t process_ = 0;
  /// Makes each cgroup's name new, so that one which is being removed is never in the way.
  std::atomic<std::uint64_t> cgroups_made_ = 0;

  std::mutex sending_;
  support::Descriptor control_;

  std::mutex users_mutex_;
  std::map<std::string, UserCgroup> users_;

  std::mutex spares_mutex_;
  /// The latest is at the front.
  std::list<Spare> spares_;
};

}  // namespace tandem::daemon

// What a worker sees of the machine, and how a new child of the launcher turns into one.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/launcher/launcher.pb.h"
#include "daemon/launcher/settings.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {

/// A program in libexec/, and what it is given beyond what all workers get.
struct WorkerProgram {
  StartWorker::Kind kind;
  std::string name;
  /// The one folder of the host that it may write, and its first argument.
  std::optional<std::filesystem::path> cache = {};
  std::vector<std::string> further_arguments = {};
  std::vector<std::filesystem::path> withheld_nodes = {};

  [[nodiscard]] bool uses_gpus() const { return kind == StartWorker::KIND_EXECUTOR; }
};

/// Creates a compiler's cache folder. Throws unless the request's names are plain.
WorkerProgram worker_program(const LauncherSettings& settings, const StartWorker& request);

/// Confines workers with bubblewrap. Each has user, mount, process, IPC, network, cgroup and host-name namespaces of
/// its own, no capabilities, a system-call filter, and a root folder that holds only
///
///   /usr, /lib*, the loader's cache and the folders of LD_LIBRARY_PATH          read-only
///   /tandem/{libexec,lib,share}                                                 the installation, read-only
///   /proc, /dev, /tmp                                                           private
///   /sys, the granted GPUs' device nodes and GPU libraries' folders             for executors
///   /cache                                                                      for compilers
class Sandbox {
 public:
  /// Throws if bubblewrap is missing.
  explicit Sandbox(const LauncherSettings& settings);

  /// Removes the caches that workers under another account wrote, since today's could not use them.
  void discard_foreign_caches() const;

  // These replace the calling process, or throw.
  void execute(const WorkerProgram& program) const;
  /// Exits with 0 if workers could be started.
  void execute_trial() const;

  /// One of bubblewrap's options with a source and a target.
  struct Mount {
    std::string option;
    std::filesystem::path source;
    std::filesystem::path target;
  };

 private:
  void execute_command(const WorkerProgram& program, const std::vector<std::string>& command) const;
  void give_up_root(const WorkerProgram& program, std::vector<Mount>& mounts) const;

  const LauncherSettings& settings_;
  support::Descriptor bubblewrap_;
  std::string executor_filter_;
  std::string compiler_filter_;
  /// The state folder, the sockets and the like.
  std::vector<std::filesystem::path> hidden_;
  std::vector<Mount> common_mounts_;
  std::vector<Mount> executor_mounts_;
  std::vector<gid_t> gpu_groups_;
};

/// For machines without confinement: a clean environment, but the daemon's own rights.
void execute_unconfined(const LauncherSettings& settings, const WorkerProgram& program);

}  // namespace tandem::daemon

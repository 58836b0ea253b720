// What a worker sees of the machine, and how a new child of the launcher turns into one.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/launcher/settings.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {

/// A program in libexec/, and what it is given beyond what all workers get.
struct WorkerProgram {
  std::string name;
  bool uses_gpus = false;
  /// The one folder of the host that it may write, and its only argument.
  std::optional<std::filesystem::path> cache = {};
};

WorkerProgram executor_program();
/// Creates the cache's folder. Throws unless `cache` is a plain name.
WorkerProgram compiler_program(const LauncherSettings& settings, const std::string& cache);

/// Confines workers with bubblewrap. Each has user, mount, process, IPC, network and host-name namespaces of its own,
/// no capabilities, and a root folder that holds only
///
///   /usr, /lib*, /sys, the loader's cache and the folders of LD_LIBRARY_PATH    read-only
///   /tandem/{libexec,lib,share}                                                 the installation, read-only
///   /proc, /dev, /tmp                                                           private
///   the GPUs' device nodes and their libraries' folders                         for executors
///   /cache                                                                      for compilers
class Sandbox {
 public:
  /// Throws if bubblewrap or the workers' account is missing.
  explicit Sandbox(const LauncherSettings& settings);

  // These replace the calling process, or throw.
  void execute(const WorkerProgram& program) const;
  /// Exits with 0 if an executor could be started.
  void execute_trial() const;

  /// One of bubblewrap's options with a source and a target.
  struct Mount {
    std::string option;
    std::filesystem::path source;
    std::filesystem::path target;
    /// Whether the way to the source may be closed to the workers' account.
    bool needs_staging = false;
  };

 private:
  struct Account {
    uid_t user;
    gid_t group;
  };

  void execute_command(const WorkerProgram& program, const std::vector<std::string>& command) const;
  void give_up_root(const WorkerProgram& program, std::vector<Mount>& mounts) const;

  const LauncherSettings& settings_;
  support::Descriptor bubblewrap_;
  /// Set if the launcher is root.
  std::optional<Account> account_;
  std::vector<Mount> common_mounts_;
  std::vector<Mount> gpu_mounts_;
  std::vector<gid_t> gpu_groups_;
};

/// For machines without confinement: a clean environment, but the daemon's own rights.
void execute_unconfined(const LauncherSettings& settings, const WorkerProgram& program);

}  // namespace tandem::daemon

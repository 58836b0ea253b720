#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/launcher/account.hpp"

namespace tandem::daemon {

/// Stands for the user of workers that serve no job. No user has it, so none can touch their cache.
inline constexpr const char* daemons_own_key = "daemon";

enum class CgroupUse : std::uint8_t {
  /// Without them, workers do not count as confined.
  required,
  optional,
  off,
};

/// All that the launcher knows, fixed before it starts. Paths are absolute.
struct LauncherSettings {
  /// Holds libexec/, lib/ and share/.
  std::filesystem::path installation;
  /// Covered up, should it lie in a folder that workers see. It also names the daemon's cgroups.
  std::filesystem::path state_folder;
  /// Holds the state folder's lock. The launcher keeps it until it has cleared up, even after a killed front.
  int state_lock = -1;
  /// Holds one folder of compiled code for each user. Only the launcher's user may be able to replace it.
  std::filesystem::path cache_folder;
  /// Covered up likewise, and removed at the end, which the front may lack the right to do.
  std::vector<std::filesystem::path> sockets = {};
  /// What the front may have read for it, such as the config.
  std::vector<std::filesystem::path> readable_files = {};
  /// As for dlopen. The folders of those with absolute paths are shown to workers that use GPUs.
  std::vector<std::string> gpu_libraries = {};
  /// Entries for workers' environments, as NAME=VALUE, that keep them to the GPUs of an allocation.
  std::vector<std::string> gpu_variables = {};
  /// Set if the daemon is root.
  std::optional<Accounts> accounts = {};
  bool confined = true;
  CgroupUse cgroups = CgroupUse::optional;
};

}  // namespace tandem::daemon

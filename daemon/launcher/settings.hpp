#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::daemon {

/// All that the launcher knows, fixed before it starts. Paths are absolute.
struct LauncherSettings {
  /// Holds libexec/, lib/ and share/.
  std::filesystem::path installation;
  /// Holds one folder of compiled code for each user.
  std::filesystem::path cache_folder;
  /// The account under which workers run if the daemon is root.
  std::string worker_user;
  /// As for dlopen. The folders of those with absolute paths are shown to workers that use GPUs.
  std::vector<std::string> gpu_libraries;
  /// The state folder and the sockets: covered up, should they lie in a folder that workers see.
  std::vector<std::filesystem::path> hidden;
};

}  // namespace tandem::daemon

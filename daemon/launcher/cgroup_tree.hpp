// The cgroups of one daemon. All lie below the cgroup that it was started in, so limits set on the daemon cover them:
//
//   daemon/                    the front and the launcher; only in version 2, where an inner cgroup holds no process
//   tandemd-ID/                the tree
//     USER.N/                  one for each user who has workers
//       executor.N/, compiler.N/
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "daemon/launcher/account.hpp"
#include "daemon/launcher/cgroup.hpp"

namespace tandem::daemon {

/// A process's cgroup, from the text of its files `cgroup` and `mountinfo` in /proc. It is of the version that has
/// the memory controller. Throws if neither is mounted.
Cgroup locate_cgroup(std::string_view memberships, std::string_view mounts);

/// The inherited_memory_limit of the caller's cgroup, or UINT64_MAX where there are no cgroups.
std::uint64_t own_memory_limit();

/// Makes the tree, in place of any that a daemon with this state folder has left, and lets `manager` make cgroups in
/// it. Its processors are those of the caller's affinity mask. Throws with the reason if that cannot be done.
Cgroup create_cgroup_tree(const std::filesystem::path& state_folder, const std::optional<Account>& manager);

}  // namespace tandem::daemon

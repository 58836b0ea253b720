#include "daemon/launcher/cgroup_tree.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "support/affinity.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;

/// In the order of Cgroup::Controller.
constexpr std::array controller_names = {"memory", "pids", "cpu", "cpuacct", "freezer", "cpuset"};

std::vector<std::string> split(std::string_view text, char separator) {
  std::istringstream stream{std::string(text)};
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(part);
  }
  return parts;
}

bool lists(std::string_view list, char separator, std::string_view name) {
  return std::ranges::count(split(list, separator), name) > 0;
}

// In both of these, an empty `controller` stands for version 2.

std::optional<fs::path> membership(std::string_view memberships, std::string_view controller) {
  for (const std::string& line : split(memberships, '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() >= 3 && (controller.empty() ? fields[1].empty() : lists(fields[1], ',', controller))) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

fs::path folder_of(std::string_view memberships, std::string_view mounts, std::string_view controller) {
  const auto cgroup = membership(memberships, controller);
  for (const std::string& line : split(cgroup ? mounts : "", '\n')) {
    // ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10) {
      continue;
    }
    const std::string& type = fields[fields.size() - 3];
    if (controller.empty() ? type == "cgroup2" : type == "cgroup" && lists(fields.back(), ',', controller)) {
      // A container's mount may show only a part of the hierarchy.
      const fs::path inside = cgroup->lexically_relative(fields[3]);
      if (!inside.empty() && *inside.begin() != "..") {
        return inside == "." ? fs::path(fields[4]) : fields[4] / inside;
      }
    }
  }
  return {};
}

Cgroup own_cgroup() {
  return locate_cgroup(support::read_file("/proc/self/cgroup"), support::read_file("/proc/self/mountinfo"));
}

/// Version 2 gives controllers only to the children of the root, or of a cgroup that holds no process.
void vacate(const Cgroup& own) {
  const fs::path folder = own.folders().front();
  const bool is_root = !fs::exists(folder / "cgroup.type");
  if (!is_root) {
    if (split(support::read_file(folder / "cgroup.procs"), '\n').size() != 1) {
      throw std::runtime_error(
          fmt::format("the daemon shares the cgroup {} with other processes; `systemd-run --scope -p Delegate=yes` "
                      "gives it its own",
                      folder.string()));
    }
    const Cgroup leaf = own.child("daemon");
    leaf.create();
    leaf.join();
  }
  own.share_controllers();
}

std::string tree_name(const fs::path& state_folder) {
  struct stat status{};
  check_errno(stat(state_folder.c_str(), &status), "cannot inspect " + state_folder.string());
  return fmt::format("tandemd-{:x}-{:x}", status.st_dev, status.st_ino);
}

}  // namespace

Cgroup locate_cgroup(std::string_view memberships, std::string_view mounts) {
  Cgroup::Folders folders;
  std::ranges::transform(controller_names, folders.begin(),
                         [&](const char* name) { return folder_of(memberships, mounts, name); });
  if (!folders[Cgroup::memory].empty()) {
    return {1, folders};
  }
  folders.fill(folder_of(memberships, mounts, ""));
  if (folders[Cgroup::memory].empty()) {
    throw std::runtime_error("no cgroup file system is mounted");
  }
  return {2, folders};
}

std::uint64_t own_memory_limit() {
  try {
    return own_cgroup().inherited_memory_limit();
  } catch (const std::runtime_error&) {
    return UINT64_MAX;
  }
}

Cgroup create_cgroup_tree(const fs::path& state_folder, const std::optional<Account>& manager) {
  const Cgroup own = own_cgroup();
  const std::vector<std::uint32_t> processors = support::processors_of();
  if (own.version() == 2) {
    vacate(own);
  }
  const Cgroup tree = own.child(tree_name(state_folder));
  tree.thaw_all();
  tree.remove_all();
  try {
    tree.create();
    tree.inherit_from(own);
    tree.set_processors(processors);
    // Beside other programs, the jobs together weigh as much as one busy thread for each processor.
    tree.set_weight(100 * processors.size());
    if (!tree.can_limit()) {
      throw std::runtime_error("the cgroup controllers memory and pids are not available in " +
                               own.folders().front().string());
    }
    tree.share_controllers();
    for (const fs::path& folder : manager ? tree.folders() : std::vector<fs::path>()) {
      check_errno(chown(folder.c_str(), manager->user, manager->group), "cannot hand over " + folder.string());
    }
  } catch (const std::exception&) {
    tree.remove_all();
    throw;
  }
  return tree;
}

}  // namespace tandem::daemon

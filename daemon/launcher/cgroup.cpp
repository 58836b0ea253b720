#include "daemon/launcher/cgroup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <thread>

#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;

constexpr std::uint32_t usual_weight = 100;
constexpr std::uint32_t max_weight = 10000;
/// Version 1's name for the usual weight.
constexpr std::uint32_t usual_shares = 1024;
constexpr std::chrono::seconds removal_patience{1};

bool remove_folder(const fs::path& folder) {
  const auto deadline = std::chrono::steady_clock::now() + removal_patience;
  while (rmdir(folder.c_str()) != 0 && errno != ENOENT) {
    if (errno != EBUSY || std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace

void require_plain_name(std::string_view name) {
  if (name.empty() || name.front() == '.' || name.find_first_of(std::string_view("/\n\0", 3)) != std::string::npos) {
    throw std::invalid_argument(fmt::format("{:?} is not a plain file name", name));
  }
}

fs::path Cgroup::path_of(Controller controller, FileName name) const {
  const char* file = version_ == 1 ? name.first : name.second;
  return folders_[controller].empty() || file == nullptr ? fs::path() : folders_[controller] / file;
}

bool Cgroup::write(Controller controller, FileName name, const std::string& value) const {
  const fs::path path = path_of(controller, name);
  const support::Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (file && TEMP_FAILURE_RETRY(::write(file.get(), value.data(), value.size())) >= 0) {
    return true;
  }
  if (const int error = errno; error != ENOENT && error != EBUSY) {
    throw std::system_error(error, std::generic_category(), fmt::format("cannot write {} to {}", value, path.string()));
  }
  return false;
}

std::string Cgroup::read(Controller controller, FileName name) const {
  const fs::path path = path_of(controller, name);
  return access(path.c_str(), F_OK) == 0 ? support::read_file(path) : "";
}

std::uint64_t Cgroup::read_number(Controller controller, FileName name, std::string_view key) const {
  std::istringstream words(read(controller, name));
  for (std::string word; !key.empty() && words >> word && word != key;) {
  }
  std::uint64_t number = 0;
  words >> number;
  return number;
}

bool Cgroup::can_limit() const {
  return !read(memory, {"memory.limit_in_bytes", "memory.max"}).empty() &&
         !read(pids, {"pids.max", "pids.max"}).empty();
}

bool Cgroup::limit_memory(std::uint64_t bytes) const {
  write(memory, {"memory.swappiness", "memory.swap.max"}, "0");
  return write(memory, {"memory.limit_in_bytes", "memory.max"}, std::to_string(bytes));
}

bool Cgroup::limit_tasks(std::uint32_t count) const {
  return write(pids, {"pids.max", "pids.max"}, std::to_string(count));
}

bool Cgroup::set_weight(std::uint32_t weight) const {
  weight = std::clamp(weight, 1U, max_weight);
  return write(cpu, {"cpu.shares", "cpu.weight"},
               std::to_string(version_ == 1 ? weight * usual_shares / usual_weight : weight));
}

bool Cgroup::set_processors(std::span<const std::uint32_t> processors) const {
  return write(cpuset, {"cpuset.cpus", "cpuset.cpus"}, fmt::format("{}", fmt::join(processors, ",")));
}

bool Cgroup::freeze() const {
  return write(freezer, {"freezer.state", "cgroup.freeze"}, version_ == 1 ? "FROZEN" : "1");
}

bool Cgroup::thaw() const { return write(freezer, {"freezer.state", "cgroup.freeze"}, version_ == 1 ? "THAWED" : "0"); }

bool Cgroup::is_frozen() const {
  const std::string state = read(freezer, {"freezer.state", "cgroup.events"});
  return state.find(version_ == 1 ? "FROZEN" : "frozen 1") != std::string::npos;
}

CgroupUsage Cgroup::usage() const {
  const std::uint64_t time = read_number(cpuacct, {"cpuacct.usage", "cpu.stat"}, version_ == 1 ? "" : "usage_usec");
  return {.processor_time = std::chrono::nanoseconds(version_ == 1 ? time : time * 1000),
          .memory_bytes = read_number(memory, {"memory.usage_in_bytes", "memory.current"})};
}

bool Cgroup::ran_out_of_memory() const {
  return read_number(memory, {"memory.oom_control", "memory.events"}, "oom_kill") > 0;
}

bool Cgroup::reached_memory_limit() const {
  return read_number(memory, {"memory.failcnt", "memory.events.local"}, version_ == 1 ? "" : "max") > 0;
}

std::uint64_t Cgroup::memory_limit() const { return read_number(memory, {"memory.limit_in_bytes", "memory.max"}); }

std::uint64_t Cgroup::inherited_memory_limit() const {
  std::uint64_t least = UINT64_MAX;
  Cgroup above = *this;
  for (fs::path& folder = above.folders_[memory]; fs::exists(folder / "cgroup.procs") && folder.has_relative_path();
       folder = folder.parent_path()) {
    // Version 2 says "max" for none, which reads as 0.
    if (const std::uint64_t limit = above.memory_limit(); limit > 0) {
      least = std::min(least, limit);
    }
  }
  return least;
}

Cgroup Cgroup::child(std::string_view name) const {
  require_plain_name(name);
  Cgroup below = *this;
  for (fs::path& folder : below.folders_) {
    if (!folder.empty()) {
      folder /= name;
    }
  }
  return below;
}

std::vector<fs::path> Cgroup::folders() const {
  std::vector<fs::path> distinct;
  for (const fs::path& folder : folders_) {
    if (!folder.empty() && std::ranges::find(distinct, folder) == distinct.end()) {
      distinct.push_back(folder);
    }
  }
  return distinct;
}

std::vector<Cgroup> Cgroup::children() const {
  std::set<std::string> names;
  for (const fs::path& folder : folders()) {
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone); entry != fs::directory_iterator(); entry.increment(gone)) {
      if (entry->is_directory(gone)) {
        names.insert(entry->path().filename());
      }
    }
  }
  std::vector<Cgroup> below;
  below.reserve(names.size());
  for (const std::string& name : names) {
    below.push_back(child(name));
  }
  return below;
}

void Cgroup::create() const {
  for (const fs::path& folder : folders()) {
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) {
      check_errno(-1, "cannot create the cgroup " + folder.string());
    }
  }
}

void Cgroup::share_controllers() const {
  std::istringstream available(read(memory, {nullptr, "cgroup.controllers"}));
  for (std::string name; available >> name;) {
    const bool used = name == "memory" || name == "pids" || name == "cpu" || name == "cpuset";
    if (used && !write(memory, {nullptr, "cgroup.subtree_control"}, "+" + name)) {
      throw std::runtime_error("other processes are in the cgroup " + folders_[memory].string());
    }
  }
}

void Cgroup::inherit_from(const Cgroup& parent) const {
  // A parent may have chosen to stop at its limit of memory and wait.
  write(memory, {"memory.oom_control", nullptr}, "0");
  write(memory, {"memory.use_hierarchy", nullptr}, "1");
  write(cpuset, {"cpuset.mems", nullptr}, parent.read(cpuset, {"cpuset.mems", nullptr}));
  write(cpuset, {"cgroup.clone_children", nullptr}, "1");
}

void Cgroup::thaw_all() const {
  thaw();
  for (const Cgroup& below : children()) {
    below.thaw_all();
  }
}

bool Cgroup::remove() const { return std::ranges::all_of(folders(), remove_folder); }

bool Cgroup::remove_all() const {
  for (const Cgroup& below : children()) {
    below.remove_all();
  }
  return remove();
}

void Cgroup::join() const {
  for (const fs::path& folder : folders()) {
    // Moving only the calling thread spares version 1 a lock that takes milliseconds to get.
    const fs::path path = folder / (version_ == 1 ? "tasks" : "cgroup.procs");
    const std::string action = "cannot enter the cgroup " + folder.string();
    const support::Descriptor file(check_errno(open(path.c_str(), O_WRONLY | O_CLOEXEC), action));
    check_errno(::write(file.get(), "0", 1), action);
  }
}

}  // namespace tandem::daemon

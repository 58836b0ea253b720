#include "daemon/launcher/sandbox.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "daemon/launcher/cgroup.hpp"
#include "daemon/launcher/gpu_nodes.hpp"
#include "daemon/launcher/system_calls.hpp"
#include "support/error.hpp"
#include "support/exec_list.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;
using support::Descriptor;
using Mount = Sandbox::Mount;

const fs::path installation_inside = "/tandem";
const fs::path cache_inside = "/cache";

/// The paths that match a pattern, which may have {alternatives}.
std::vector<fs::path> matching(const char* pattern) {
  glob_t found{};
  glob(pattern, GLOB_BRACE, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

/// The existing folders of a variable like PATH, with links resolved. An empty entry does not mean the current folder.
std::vector<fs::path> folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream entries(value != nullptr ? value : "");
  std::vector<fs::path> folders;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (std::error_code unreachable; fs::is_directory(entry, unreachable)) {
      folders.push_back(fs::canonical(entry));
    }
  }
  return folders;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// Nothing else is passed on: variables such as HSA_TOOLS_LIB make GPU runtimes load code or misreport devices.
std::vector<std::string> worker_environment(const LauncherSettings& settings) {
  std::vector<std::string> entries = settings.gpu_variables;
  for (const char* name : {"TANDEM_DUMP_IR", "ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"}) {
    if (const char* value = std::getenv(name)) {
      entries.push_back(fmt::format("{}={}", name, value));
    }
  }
  if (const auto folders = folders_in("LD_LIBRARY_PATH"); !folders.empty()) {
    entries.push_back(
        fmt::format("LD_LIBRARY_PATH={}", fmt::join(std::vector<std::string>(folders.begin(), folders.end()), ":")));
  }
  return entries;
}

/// Call it last: a change of user clears the request to die with the launcher.
void replace_process(int program, const std::vector<std::string>& command,
                     const std::vector<std::string>& environment) {
  check_errno(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie a worker to the launcher");
  check_errno(fexecve(program, support::exec_list(command).data(), support::exec_list(environment).data()),
              "cannot run " + command.front());
}

Descriptor open_path(const fs::path& path) {
  return Descriptor(check_errno(open(path.c_str(), O_PATH | O_CLOEXEC), "cannot open " + path.string()));
}

Descriptor find_bubblewrap() {
  for (const fs::path& folder : folders_in("PATH")) {
    if (access((folder / "bwrap").c_str(), X_OK) == 0) {
      return open_path(folder / "bwrap");
    }
  }
  throw std::runtime_error("bwrap, of the package bubblewrap, is not on PATH");
}

/// Adds a read-only view of a folder of libraries, unless it is missing or already shown.
void show_libraries(const fs::path& folder, const std::vector<Mount>& others, std::vector<Mount>& mounts) {
  const auto shows_it = [&](const Mount& mount) { return lies_in(folder, mount.target); };
  if (std::error_code unreachable; fs::is_directory(folder, unreachable) &&
                                   std::none_of(others.begin(), others.end(), shows_it) &&
                                   std::none_of(mounts.begin(), mounts.end(), shows_it)) {
    mounts.push_back({"--ro-bind", fs::canonical(folder), folder});
  }
}

std::vector<Mount> common_mounts(const LauncherSettings& settings) {
  std::vector<Mount> mounts;
  for (const fs::path& path : matching("{/usr,/lib*,/etc/ld.so.cache,/etc/alternatives}")) {
    if (fs::is_symlink(path) && fs::is_directory(path) && lies_in(fs::canonical(path), "/usr")) {
      mounts.push_back({"--symlink", fs::canonical(path), path});
    } else {
      mounts.push_back({"--ro-bind-try", path, path});
    }
  }
  for (const char* part : {"libexec", "lib", "share"}) {
    if (fs::exists(settings.installation / part)) {
      mounts.push_back({"--ro-bind", fs::canonical(settings.installation / part), installation_inside / part});
    }
  }
  for (const fs::path& folder : folders_in("LD_LIBRARY_PATH")) {
    show_libraries(folder, {}, mounts);
  }
  return mounts;
}

std::vector<Mount> executor_mounts(const LauncherSettings& settings, const std::vector<Mount>& common) {
  std::vector<Mount> mounts = {{"--ro-bind-try", "/sys", "/sys"}};
  for (const fs::path& node : matching("/dev/{kfd,dri/renderD*,nvidia*}")) {
    mounts.push_back({"--dev-bind-try", node, node});
  }
  for (const fs::path& folder : matching("/opt/{rocm,amdgpu}*")) {
    show_libraries(folder, common, mounts);
  }
  for (const fs::path library : settings.gpu_libraries) {
    if (std::error_code unreachable; library.is_absolute() && fs::exists(library, unreachable)) {
      show_libraries(library.parent_path().lexically_normal(), common, mounts);
      show_libraries(fs::canonical(library).parent_path(), common, mounts);
    }
  }
  return mounts;
}

/// The groups, such as "render", that own the device nodes among `mounts`.
std::vector<gid_t> device_groups(const std::vector<Mount>& mounts) {
  std::vector<gid_t> groups;
  for (const Mount& mount : mounts) {
    if (struct stat node{}; stat(mount.source.c_str(), &node) == 0 && S_ISCHR(node.st_mode) && node.st_gid != 0) {
      groups.push_back(node.st_gid);
    }
  }
  return groups;
}

/// The options that cover up each of `hidden` wherever a mount would show it.
std::vector<std::string> covering_options(const std::vector<fs::path>& hidden, const std::vector<Mount>& mounts) {
  std::vector<std::string> options;
  std::vector<fs::path> covered;
  for (const fs::path& path : hidden) {
    const auto covers_it = [&](const fs::path& folder) { return lies_in(path, folder); };
    if (!fs::exists(path) || std::any_of(covered.begin(), covered.end(), covers_it)) {
      continue;
    }
    covered.push_back(path);
    for (const Mount& mount : mounts) {
      if (mount.option.starts_with("--ro-bind") && lies_in(path, mount.source)) {
        const std::string inside = mount.target / path.lexically_relative(mount.source);
        const auto cover = fs::is_directory(path) ? std::vector<std::string>{"--tmpfs", inside, "--remount-ro", inside}
                                                  : std::vector<std::string>{"--ro-bind", "/dev/null", inside};
        options.insert(options.end(), cover.begin(), cover.end());
      }
    }
  }
  return options;
}

bool is_behind_a_closed_folder(const Mount& mount) {
  fs::path folder;
  for (const fs::path& step : mount.source.parent_path()) {
    folder /= step;
    if ((fs::status(folder).permissions() & fs::perms::others_exec) == fs::perms::none) {
      return true;
    }
  }
  return false;
}

/// Bubblewrap runs without root, so it could not reach an installation under /root or a cache in a private state
/// folder. This gives each such source a second name that anyone can reach, in a mount namespace that only this child
/// has. Nothing else needs CAP_SYS_ADMIN, so the systemd unit and the container avoid such folders.
void stage(std::vector<Mount>& mounts) {
  if (std::ranges::none_of(mounts, is_behind_a_closed_folder)) {
    return;
  }
  check_errno(unshare(CLONE_NEWNS), "cannot create a mount namespace");
  check_errno(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "cannot keep mounts from spreading");
  // All are opened first, since the stage may hide them.
  std::vector<std::pair<Mount*, Descriptor>> sources;
  for (Mount& entry : mounts) {
    if (is_behind_a_closed_folder(entry) || lies_in(entry.source, "/tmp")) {
      sources.emplace_back(&entry, open_path(entry.source));
    }
  }
  check_errno(mount("stage", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755"), "cannot mount a tmpfs");
  for (const auto& [entry, source] : sources) {
    const std::string staged = fmt::format("/tmp/{}", source.get());
    const std::string action = "cannot mount " + entry->source.string();
    check_errno(mkdir(staged.c_str(), 0755), action);
    check_errno(mount(fmt::format("/proc/self/fd/{}", source.get()).c_str(), staged.c_str(), nullptr, MS_BIND | MS_REC,
                      nullptr),
                action);
    entry->source = staged;
  }
}

/// A descriptor that survives exec, from which `content` can be read.
int readable_by_program(const std::string& content) {
  const int file = check_errno(memfd_create("filter", 0), "cannot pass on a system-call filter");
  check_errno(pwrite(file, content.data(), content.size(), 0), "cannot pass on a system-call filter");
  return file;
}

std::vector<std::string> command_of(const WorkerProgram& program, const fs::path& installation, const fs::path& cache) {
  std::vector<std::string> command = {installation / "libexec" / program.name};
  if (program.cache) {
    command.push_back(cache);
  }
  command.insert(command.end(), program.further_arguments.begin(), program.further_arguments.end());
  return command;
}

}  // namespace

WorkerProgram worker_program(const LauncherSettings& settings, const StartWorker& request) {
  const WorkerOptions& options = request.options();
  if (request.kind() != StartWorker::KIND_COMPILER) {
    WorkerProgram executor{.kind = StartWorker::KIND_EXECUTOR, .name = "tandem-executor"};
    for (const std::string& address : options.withheld_gpus()) {
      std::ranges::copy(nodes_of_gpu(address), std::back_inserter(executor.withheld_nodes));
    }
    return executor;
  }
  require_plain_name(options.user());
  const fs::path cache = settings.cache_folder / options.user();
  if (mkdir(cache.c_str(), 0700) != 0 && errno != EEXIST) {
    check_errno(-1, "cannot create " + cache.string());
  }
  return {.kind = StartWorker::KIND_COMPILER,
          .name = "tandem-compiler",
          .cache = cache,
          .further_arguments = {std::to_string(options.cache_bytes()), std::to_string(options.compile_seconds()),
                                std::to_string(options.compile_memory_bytes())}};
}

Sandbox::Sandbox(const LauncherSettings& settings)
    : settings_(settings),
      bubblewrap_(find_bubblewrap()),
      executor_filter_(system_call_filter(StartWorker::KIND_EXECUTOR)),
      compiler_filter_(system_call_filter(StartWorker::KIND_COMPILER)),
      // The cgroups would tell who else is at work, and on how much.
      hidden_{"/sys/fs", settings.state_folder, settings.cache_folder},
      common_mounts_(common_mounts(settings)),
      executor_mounts_(executor_mounts(settings, common_mounts_)),
      gpu_groups_(device_groups(executor_mounts_)) {
  std::ranges::copy(settings.sockets, std::back_inserter(hidden_));
  for (const fs::path& file : settings.readable_files) {
    hidden_.push_back(fs::weakly_canonical(file));
  }
}

void Sandbox::discard_foreign_caches() const {
  const uid_t workers = settings_.accounts ? settings_.accounts->workers.user : geteuid();
  for (const fs::directory_entry& cache : fs::directory_iterator(settings_.cache_folder)) {
    if (struct stat status{}; lstat(cache.path().c_str(), &status) == 0 && status.st_uid != workers) {
      std::error_code stays;
      fs::remove_all(cache, stays);
    }
  }
}

void Sandbox::execute(const WorkerProgram& program) const {
  execute_command(program, command_of(program, installation_inside, cache_inside));
}

void Sandbox::execute_trial() const {
  // It has what either kind of worker gets.
  StartWorker request;
  request.set_kind(StartWorker::KIND_COMPILER);
  request.mutable_options()->set_user(daemons_own_key);
  WorkerProgram trial = worker_program(settings_, {});
  trial.cache = worker_program(settings_, request).cache;
  execute_command(trial, {"/usr/bin/test", "-x", installation_inside / "libexec" / trial.name});
}

void Sandbox::execute_command(const WorkerProgram& program, const std::vector<std::string>& command) const {
  std::vector<Mount> mounts = common_mounts_;
  if (program.uses_gpus()) {
    std::ranges::copy_if(executor_mounts_, std::back_inserter(mounts), [&](const Mount& mount) {
      return std::ranges::count(program.withheld_nodes, mount.source) == 0;
    });
  }
  if (program.cache) {
    mounts.push_back({"--bind", *program.cache, cache_inside});
  }
  const std::vector<std::string> covers = covering_options(hidden_, mounts);
  // Before root is given up, which puts the library folders out of sight.
  const std::vector<std::string> environment = worker_environment(settings_);
  if (settings_.accounts) {
    give_up_root(program, mounts);
  }

  std::vector<std::string> arguments = {"bwrap"};
  const auto add = [&](const std::vector<std::string>& more) {
    arguments.insert(arguments.end(), more.begin(), more.end());
  };
  add({"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-net", "--unshare-uts", "--unshare-cgroup"});
  add({"--cap-drop", "ALL", "--die-with-parent"});
  add({"--seccomp", std::to_string(readable_by_program(program.uses_gpus() ? executor_filter_ : compiler_filter_))});
  add({"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"});
  for (const Mount& mount : mounts) {
    add({mount.option, mount.source, mount.target});
  }
  add(covers);
  add({"--remount-ro", "/", "--chdir", "/", "--"});
  add(command);
  replace_process(bubblewrap_.get(), arguments, environment);
}

void Sandbox::give_up_root(const WorkerProgram& program, std::vector<Mount>& mounts) const {
  const Account& account = settings_.accounts->workers;
  if (program.cache) {
    check_errno(lchown(program.cache->c_str(), account.user, account.group),
                "cannot hand over " + program.cache->string());
  }
  stage(mounts);
  check_errno(chdir("/"), "cannot leave the daemon's folder");
  become(account, std::span(gpu_groups_).first(program.uses_gpus() ? gpu_groups_.size() : 0));
}

void execute_unconfined(const LauncherSettings& settings, const WorkerProgram& program) {
  const std::vector<std::string> command = command_of(program, settings.installation, program.cache.value_or(""));
  replace_process(open_path(command.front()).get(), command, worker_environment(settings));
}

}  // namespace tandem::daemon

#include "client/cpp/core/platform/linux/step_daemon.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/platform/linux/base_folder.hpp"
#include "client/cpp/core/platform/linux/slurm_step.hpp"
#include "client/cpp/core/platform/linux/unix_socket.hpp"
#include "support/affinity.hpp"
#include "support/hash.hpp"
#include "support/message_socket.hpp"
#include "support/slurm.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using support::check_errno;
using support::Descriptor;

constexpr const char* holders_file = "holders.lock";
constexpr const char* unwrapped_file = "unwrapped";
/// What a socket's path leaves for TMPDIR.
constexpr std::size_t longest_temporary_folder = 36;
constexpr auto longest_stop = 10s;

fs::path temporary_folder() {
  const std::string folder = environment_variable("TMPDIR").value_or("");
  const bool usable =
      folder.starts_with('/') && folder.size() <= longest_temporary_folder && access(folder.c_str(), W_OK) == 0;
  return usable ? folder : "/tmp";
}

/// Nodes may share TMPDIR.
std::string name_prefix() { return fmt::format("tandem-{}-{}-", geteuid(), hash_of_host_and_installation()); }

std::string folder_name(const std::string& step) { return name_prefix() + support::short_hash(step); }

/// The daemon holds this lock until its last process has gone.
bool is_in_use(const fs::path& folder) {
  const Descriptor lock(open((folder / "state/lock").c_str(), O_RDWR | O_CLOEXEC));
  return lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0;
}

/// The lock on turns goes last, so that nobody starts a daemon in a folder that is half gone.
void remove_folder(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename() != DaemonFolder::turn_file) {
      fs::remove_all(entry, ignored);
    }
  }
  fs::remove(folder / DaemonFolder::turn_file, ignored);
  fs::remove(folder, ignored);
}

/// Those of programs that had no wrapper, and of wrappers that were killed.
void remove_folders_of_ended_steps(const fs::path& parent) {
  const std::string prefix = name_prefix();
  std::vector<fs::path> unused;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(parent, ignored)) {
    if (struct stat status{}; folder.filename().string().starts_with(prefix) && lstat(folder.c_str(), &status) == 0 &&
                              S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !is_in_use(folder)) {
      unused.push_back(folder);
    }
  }
  std::set<std::string> running = running_steps();
  running.insert(step_identity());
  for (const std::string& step : running) {
    const std::string name = folder_name(step);
    std::erase_if(unused, [&](const fs::path& folder) { return folder.filename().string().starts_with(name); });
  }
  std::ranges::for_each(unused, remove_folder);
}

/// The caller has the turn.
void start_unless_running(const DaemonFolder& folder) {
  if (folder.listens()) {
    return;
  }
  remove_folders_of_ended_steps(folder.path().parent_path());
  std::vector<std::string> arguments = {"--state-dir", folder.path() / "state", "--own-signals-only"};
  if (const auto base = base_folder("XDG_CACHE_HOME", ".cache"); base && make_writable(*base / "tandem")) {
    arguments.insert(arguments.end(), {"--cache-dir", *base / "tandem/kernels"});
  }
  // On a thread of its own, whose affinity mask the daemon inherits.
  std::async(std::launch::async, [&] {
    const bool is_shared = folder.path().filename() == folder_name(step_identity());
    const StepShare share = is_shared ? share_of_step() : share_of_task();
    support::run_on(share.processors);
    folder.start(arguments, share.variables);
  }).get();
}

void stop(const DaemonFolder& folder) {
  if (!folder.listens()) {
    return;
  }
  const ucred daemon = support::peer_of(connect_unix(folder.socket()));
  // The signal is repeated, since a daemon that is still starting ignores it.
  const auto deadline = std::chrono::steady_clock::now() + longest_stop;
  for (bool late = false; daemon.pid > 0 && !late && is_in_use(folder.path()); std::this_thread::sleep_for(5ms)) {
    late = std::chrono::steady_clock::now() > deadline;
    kill(daemon.pid, late ? SIGKILL : SIGINT);
  }
}

}  // namespace

DaemonFolder step_daemon_folder() {
  // Which it is may depend on the tasks that are alive, so it is settled once.
  static const fs::path folder = [] {
    const fs::path shared = temporary_folder() / folder_name(step_identity());
    const fs::path own = fmt::format("{}-{}", shared.string(), support::slurm::number("SLURM_LOCALID"));
    return fs::exists(own) || (!fs::exists(shared) && tasks_cannot_share_gpus()) ? own : shared;
  }();
  return DaemonFolder(folder);
}

void ensure_step_daemon(const DaemonFolder& folder) {
  const Descriptor turn = folder.take_turn();
  const Descriptor mark = folder.open_file(unwrapped_file);
  start_unless_running(folder);
}

StepDaemonHold::StepDaemonHold(DaemonFolder folder) : folder_(std::move(folder)) {
  try {
    const Descriptor turn = folder_.take_turn();
    hold_ = folder_.open_file(holders_file);
    check_errno(flock(hold_.get(), LOCK_SH), "cannot lock " + folder_.path().string());
    start_unless_running(folder_);
  } catch (const std::exception&) {
    if (hold_) {
      release();
    }
    throw;
  }
}

StepDaemonHold::~StepDaemonHold() {
  try {
    release();
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem: cannot stop the daemon in {}: {}\n", folder_.path().string(), error.what());
  }
}

void StepDaemonHold::renew() const {
  const Descriptor turn = folder_.take_turn();
  start_unless_running(folder_);
}

void StepDaemonHold::release() {
  const Descriptor turn = folder_.take_turn();
  // Closed before the turn passes to the next holder that leaves.
  const Descriptor hold = std::move(hold_);
  if (flock(hold.get(), LOCK_EX | LOCK_NB) == 0 && !fs::exists(folder_.path() / unwrapped_file)) {
    stop(folder_);
    remove_folder(folder_.path());
  }
}

}  // namespace tandem::client

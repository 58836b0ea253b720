#include "client/cpp/core/private_daemon.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <thread>
#include <vector>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/unix_socket.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using support::check_errno;
using support::Descriptor;

constexpr const char* idle_seconds = "60";
constexpr auto longest_start = 60s;
constexpr int start_attempts = 4;
constexpr std::size_t quoted_log_bytes = 2000;

std::string short_hash(const std::string& text) { return support::sha256(text).substr(0, 12); }

fs::path runtime_folder() {
  // After su, the variable can still name the previous user's folder.
  const auto folder = environment_variable("XDG_RUNTIME_DIR");
  struct stat status{};
  const bool usable =
      folder && folder->starts_with('/') && stat(folder->c_str(), &status) == 0 && status.st_uid == geteuid();
  return usable ? *folder : "/tmp";
}

/// Machines that share a home folder, and sessions with different runtime folders, each run a daemon of their own.
fs::path state_folder(const fs::path& own_folder) {
  if (const auto base = base_folder("XDG_STATE_HOME", ".local/state")) {
    std::error_code ignored;
    fs::create_directories(*base / "tandem", ignored);
    if (access((*base / "tandem").c_str(), W_OK) == 0) {
      utsname host{};
      uname(&host);
      return *base / "tandem" / short_hash(host.nodename + own_folder.string());
    }
  }
  return own_folder / "state";
}

/// Anyone can create the folder in /tmp first, and could then pose as the daemon.
void claim_folder(const fs::path& folder) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    check_errno(-1, "cannot create " + folder.string());
  }
  struct stat status{};
  check_errno(lstat(folder.c_str(), &status), "cannot inspect " + folder.string());
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    throw std::runtime_error(fmt::format(
        "{} must be a folder of your own with mode 0700; remove it, or set XDG_RUNTIME_DIR", folder.string()));
  }
}

bool listens(const fs::path& socket) {
  try {
    connect_unix(socket);
    return true;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory && error.code() != std::errc::connection_refused) {
      throw;
    }
    return false;
  }
}

/// Runs `command` in a session of its own, as no child of this process, with none of its descriptors and signal
/// settings. Returns a pipe to the command's standard input, which breaks when it exits.
Descriptor spawn_detached(std::vector<std::string> command, const fs::path& log) {
  command.insert(command.begin(), {"sh", "-c", R"(exec 3<&0; "$@" <&3 3<&- &)", "sh"});
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });

  std::array<int, 2> ends{};
  check_errno(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
  const Descriptor input(ends[0]);
  Descriptor lifeline(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&files, "/");

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t shell = 0;
  const int error = posix_spawn(&shell, "/bin/sh", &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot start the daemon");
  }
  TEMP_FAILURE_RETRY(waitpid(shell, nullptr, 0));
  return lifeline;
}

/// False if the daemon exited instead.
bool start(const fs::path& socket, const fs::path& log) {
  const fs::path program = support::installation_root() / "bin" / "tandemd";
  check_errno(access(program.c_str(), X_OK), "cannot run " + program.string());
  // It has one user, and the cgroup that it starts in is that of some other program.
  const Descriptor lifeline =
      spawn_detached({program, "--listen", "unix:" + socket.string(), "--state-dir", state_folder(socket.parent_path()),
                      "--exit-when-idle", idle_seconds, "--cgroups", "off"},
                     log);
  const auto deadline = std::chrono::steady_clock::now() + longest_start;
  while (!listens(socket)) {
    pollfd broken{.fd = lifeline.get(), .events = 0, .revents = 0};
    if (poll(&broken, 1, 2) > 0) {
      return false;
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(
          fmt::format("it did not listen within {} seconds; its log is {}", longest_start.count(), log.string()));
    }
  }
  return true;
}

}  // namespace

fs::path private_daemon_socket() {
  return runtime_folder() / fmt::format("tandem-{}-{}", geteuid(), short_hash(support::installation_root())) /
         "tandemd.sock";
}

void ensure_private_daemon(const fs::path& socket) {
  const fs::path folder = socket.parent_path();
  claim_folder(folder);
  if (listens(socket)) {
    return;
  }
  const std::string action = "cannot lock " + folder.string();
  const Descriptor lock(check_errno(open((folder / "start.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), action));
  check_errno(TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX)), action);

  // A daemon that has just gone idle may no longer listen, yet still hold the state folder for a moment.
  const fs::path log = folder / "tandemd.log";
  for (int attempt = 0; attempt < start_attempts; ++attempt) {
    std::this_thread::sleep_for(attempt * 150ms);
    if (listens(socket) || start(socket, log)) {
      return;
    }
  }
  std::string text = support::read_file(log);
  text.erase(text.find_last_not_of('\n') + 1);
  text.erase(0, text.size() - std::min(text.size(), quoted_log_bytes));
  throw std::runtime_error(fmt::format("it exited as it started; its log {} ends:\n{}", log.string(), text));
}

}  // namespace tandem::client

#include "client/cpp/core/platform/linux/daemon_folder.hpp"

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

#include "client/cpp/core/platform/linux/unix_socket.hpp"
#include "support/exec_list.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/open_descriptors.hpp"
#include "support/pipe.hpp"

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

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> entries = changes;
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(changes, [&](const std::string& change) { return change.starts_with(name); })) {
      entries.emplace_back(entry);
    }
  }
  return entries;
}

/// Runs `command` in a session of its own, as no child of this process, with none of its descriptors and signal
/// settings. Returns a pipe to the command's standard input, which breaks when it exits.
Descriptor spawn_detached(std::vector<std::string> command, const std::vector<std::string>& variables,
                          const fs::path& log) {
  command.insert(command.begin(), {"sh", "-c", R"(cd /; exec 3<&0; "$@" <&3 3<&- &)", "sh"});
  const std::vector<char*> arguments = support::exec_list(command);
  const std::vector<std::string> environment = environment_with(variables);

  auto [input, lifeline] = support::make_pipe();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  for (const int number : support::open_descriptors(STDERR_FILENO + 1)) {
    posix_spawn_file_actions_addclose(&files, number);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t shell = 0;
  const int error =
      posix_spawn(&shell, "/bin/sh", &files, &attributes, arguments.data(), support::exec_list(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot start the daemon");
  }
  TEMP_FAILURE_RETRY(waitpid(shell, nullptr, 0));
  return std::move(lifeline);
}

/// False if the daemon exited instead.
bool comes_to_listen(const DaemonFolder& folder, const std::vector<std::string>& command,
                     const std::vector<std::string>& variables, const fs::path& log) {
  const Descriptor lifeline = spawn_detached(command, variables, log);
  const auto deadline = std::chrono::steady_clock::now() + longest_start;
  while (!folder.listens()) {
    pollfd broken{.fd = lifeline.get(), .events = 0, .revents = 0};
    if (poll(&broken, 1, 2) > 0) {
      return false;
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(fmt::format("the daemon did not listen within {} seconds; its log is {}",
                                           longest_start.count(), log.string()));
    }
  }
  return true;
}

}  // namespace

void DaemonFolder::claim() const {
  struct stat status{};
  // The last user of a step's daemon may remove the folder at any moment.
  for (bool is_there = false; !is_there;) {
    if (mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST) {
      check_errno(-1, "cannot create " + path_.string());
    }
    is_there = lstat(path_.c_str(), &status) == 0;
    check_errno(is_there || errno == ENOENT ? 0 : -1, "cannot inspect " + path_.string());
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    throw std::runtime_error(
        fmt::format("{} must be a folder of your own with mode 0700; remove it, or start tandemd and set TANDEM_SERVER",
                    path_.string()));
  }
}

Descriptor DaemonFolder::take_turn() const {
  const std::string action = "cannot lock " + path_.string();
  // Whoever had the turn before may have removed the folder.
  while (true) {
    claim();
    Descriptor lock(open((path_ / turn_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!lock && errno == ENOENT) {
      continue;
    }
    check_errno(lock.get(), action);
    check_errno(TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX)), action);
    struct stat locked{};
    struct stat named{};
    check_errno(fstat(lock.get(), &locked), action);
    if (stat((path_ / turn_file).c_str(), &named) == 0 && named.st_ino == locked.st_ino) {
      return lock;
    }
  }
}

Descriptor DaemonFolder::open_file(const char* name) const {
  const fs::path file = path_ / name;
  return Descriptor(
      check_errno(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "cannot open " + file.string()));
}

bool DaemonFolder::listens() const {
  try {
    connect_unix(socket());
    return true;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory && error.code() != std::errc::connection_refused) {
      throw;
    }
    return false;
  }
}

void DaemonFolder::start(const std::vector<std::string>& arguments, const std::vector<std::string>& variables) const {
  const fs::path program = support::installation_root() / "bin" / "tandemd";
  if (!fs::exists(program)) {
    throw std::runtime_error(
        fmt::format("there is no {}; install Tandem's daemon, or name a server with TANDEM_PROFILE or `tandem login`",
                    program.string()));
  }
  check_errno(access(program.c_str(), X_OK), "cannot run " + program.string());
  // It has one user, and the cgroup that it starts in is that of some other program.
  std::vector<std::string> command = {
      program, "--listen", "unix:" + socket().string(), "--exit-when-idle", idle_seconds, "--cgroups", "off"};
  command.insert(command.end(), arguments.begin(), arguments.end());

  // A daemon that has just gone idle may no longer listen, yet still hold the state folder for a moment.
  const fs::path log = path_ / "tandemd.log";
  for (int attempt = 0; attempt < start_attempts; ++attempt) {
    std::this_thread::sleep_for(attempt * 150ms);
    if (listens() || comes_to_listen(*this, command, variables, log)) {
      return;
    }
  }
  std::string text = support::read_file(log);
  text.erase(text.find_last_not_of('\n') + 1);
  text.erase(0, text.size() - std::min(text.size(), quoted_log_bytes));
  throw std::runtime_error(fmt::format("the daemon exited as it started; its log {} ends:\n{}", log.string(), text));
}

std::string hash_of_host_and_installation() {
  utsname host{};
  uname(&host);
  return support::short_hash(host.nodename + support::installation_root().string());
}

bool make_writable(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  return access(folder.c_str(), W_OK) == 0;
}

}  // namespace tandem::client

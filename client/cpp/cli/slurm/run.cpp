#include "client/cpp/cli/slurm/run.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <functional>

#include "client/cpp/core/platform/linux/private_daemon.hpp"
#include "client/cpp/core/platform/linux/step_daemon.hpp"
#include "client/cpp/core/server.hpp"
#include "support/error.hpp"
#include "support/exec_list.hpp"
#include "support/files.hpp"
#include "support/slurm.hpp"

namespace tandem::client::cli {
namespace {

using support::check_errno;

/// Well within the time after which a private daemon exits for being idle.
constexpr timespec renewal_interval{.tv_sec = 15, .tv_nsec = 0};
/// As in a shell.
constexpr int cannot_execute = 126;
constexpr int not_found = 127;

void set_variable(const char* name, const std::string& value) {
  check_errno(setenv(name, value.c_str(), 1), fmt::format("cannot set {}", name));
}

/// Runs the program, calls `renew` now and then, and returns the program's wait status. Signals stay blocked after
/// that, so that a late one does not cut the clearing up short.
int supervise(const std::vector<std::string>& command, const std::function<void()>& renew) {
  sigset_t awaited;
  sigset_t inherited;
  sigemptyset(&awaited);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU, SIGCHLD}) {
    sigaddset(&awaited, number);
  }
  sigprocmask(SIG_BLOCK, &awaited, &inherited);
  // If this were ignored, as a parent may have left it, the status would be lost.
  std::signal(SIGCHLD, SIG_DFL);

  const pid_t program = check_errno(fork(), "cannot start " + command.front());
  if (program == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    execvp(command.front().c_str(), support::exec_list(command).data());
    const int cause = errno;
    fmt::print(stderr, "tandem: cannot run {}: {}\n", command.front(), std::strerror(cause));
    _exit(cause == ENOENT ? not_found : cannot_execute);
  }

  int status = 0;
  while (check_errno(waitpid(program, &status, WNOHANG), "cannot wait for " + command.front()) == 0) {
    siginfo_t signal{};
    // What comes from the kernel comes from the terminal, which signals the program too.
    if (sigtimedwait(&awaited, &signal, &renewal_interval) > 0) {
      if (signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL) {
        kill(program, signal.si_signo);
      }
      continue;
    }
    try {
      renew();
    } catch (const std::exception& error) {
      fmt::print(stderr, "tandem: the daemon has gone, and cannot be started again: {}\n", error.what());
    }
  }
  return status;
}

int run_with_server(const std::vector<std::string>& command) {
  // An inherited TANDEM_SERVER comes from another node, or from outside the allocation.
  if (support::slurm::in_step()) {
    const StepDaemonHold hold(step_daemon_folder());
    set_variable("TANDEM_SERVER", "unix:" + step_daemon_folder().socket().string());
    return supervise(command, [&] { hold.renew(); });
  }
  const Server server = choose_server();
  if (!server.on_demand) {
    return supervise(command, [] {});
  }
  ensure_private_daemon(server.socket);
  set_variable("TANDEM_SERVER", server.address());
  return supervise(command, [&] { ensure_private_daemon(server.socket); });
}

[[noreturn]] void end_by(int signal) {
  // The program's own core file must not be replaced.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace

void run_program(const std::vector<std::string>& command) {
  set_variable("OCL_ICD_VENDORS", support::installation_root() / "etc/OpenCL/vendors");
  const int status = run_with_server(command);
  if (WIFSIGNALED(status)) {
    end_by(WTERMSIG(status));
  }
  std::exit(WEXITSTATUS(status));
}

}  // namespace tandem::client::cli

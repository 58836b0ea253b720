#include "daemon/launcher/service.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <functional>
#include <map>
#include <optional>

#include "daemon/launcher/launcher.pb.h"
#include "daemon/launcher/sandbox.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/error.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

using support::check_errno;
using support::Descriptor;

constexpr int control_socket = worker_socket;
constexpr std::size_t max_request_bytes = 256;
constexpr int could_not_start = 127;

/// Gives a new child its descriptors and limits. None of the launcher's others survives exec.
void prepare_child(int socket, int output) {
  check_errno(dup2(output, STDERR_FILENO), "cannot redirect a worker's errors");
  check_errno(dup2(output, STDOUT_FILENO), "cannot redirect a worker's output");
  check_errno(dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO), "cannot close a worker's input");
  check_errno(dup2(socket, worker_socket), "cannot pass a worker its socket");
  // Parts it from the terminal, and makes all that it starts one group, which can be killed as one.
  check_errno(setsid(), "cannot give a worker a session");
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // A core file would hold a user's data.
  const rlimit no_core{0, 0};
  check_errno(setrlimit(RLIMIT_CORE, &no_core), "cannot forbid core files");
  // When the machine runs out of memory, a job should go rather than the daemon.
  std::ofstream("/proc/self/oom_score_adj") << 500;
}

pid_t spawn(int socket, int output, const std::function<void()>& execute) {
  const pid_t child = check_errno(fork(), "cannot fork");
  if (child == 0) {
    try {
      prepare_child(socket, output);
      execute();
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
    _exit(could_not_start);
  }
  return child;
}

void kill_with_descendants(pid_t child) {
  kill(child, SIGKILL);  // It may not have made its group yet.
  kill(-child, SIGKILL);
}

WorkerExit exit_of(int wait_status) {
  // As shells do, bubblewrap reports a signal as 128 plus its number.
  const int status = WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
  WorkerExit exit;
  if (status > 128 && status < 128 + NSIG) {
    exit.set_signal(status - 128);
  } else {
    exit.set_status(status);
  }
  return exit;
}

/// Throws with the reason unless a program can be run in the sandbox.
void try_out(const Sandbox& sandbox) {
  const auto [output, far_output] = make_output_pipe();
  int status = 0;
  waitpid(spawn(far_output.get(), far_output.get(), [&] { sandbox.execute_trial(); }), &status, 0);
  if (status != 0) {
    std::string said(1024, '\0');
    said.resize(std::max<ssize_t>(read(output.get(), said.data(), said.size()), 0));
    said.erase(said.find_last_not_of('\n') + 1);
    throw std::runtime_error(said.empty() ? "the workers' account may not run the programs in libexec" : said);
  }
}

class Service {
 public:
  explicit Service(const LauncherSettings& settings) : settings_(settings) {
    // The front decides when to end; signals meant for it often reach its whole group.
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD}) {
      sigaddset(&signals, number);
    }
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    signals_ = Descriptor(check_errno(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals"));
    check_errno(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphaned workers");

    LauncherReady ready;
    try {
      try_out(sandbox_.emplace(settings));
    } catch (const std::exception& error) {
      sandbox_.reset();
      ready.set_confinement_problem(error.what());
    }
    support::send_message(control_socket, ready);
  }

  ~Service() {
    for (const auto& [process, child] : children_) {
      kill_with_descendants(process);
    }
    while (wait(nullptr) > 0) {
    }
  }

  /// Waits for something to do and does it. False once the front has gone.
  bool step() {
    std::vector<pollfd> watched = {{control_socket, POLLIN, 0}, {signals_.get(), POLLIN, 0}};
    for (const auto& [process, child] : children_) {
      watched.push_back({child.killed ? -1 : child.lifeline.get(), POLLRDHUP, 0});
    }
    check_errno(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)), "cannot wait for requests");

    auto lifeline = watched.begin() + 2;
    for (auto& [process, child] : children_) {
      if ((lifeline++)->revents != 0) {
        kill_with_descendants(process);
        child.killed = true;
      }
    }
    if (watched[1].revents != 0) {
      reap();
    }
    return watched[0].revents == 0 || take_request();
  }

 private:
  struct Child {
    Descriptor lifeline;
    bool killed = false;
  };

  bool take_request() {
    StartWorker request;
    std::vector<Descriptor> descriptors;
    if (!support::receive_message(control_socket, request, max_request_bytes, &descriptors)) {
      return false;
    }
    // Fewer arrive when this process has run out; the front then sees the lifeline close.
    if (descriptors.size() != 3) {
      return true;
    }
    const int output = descriptors[1].get();
    Descriptor& lifeline = descriptors[2];
    try {
      const pid_t process = spawn(descriptors[0].get(), output, [&] { execute(request); });
      children_.emplace(process, Child{std::move(lifeline)});
    } catch (const std::system_error& error) {
      dprintf(output, "%s\n", error.what());
      WorkerExit exit;
      exit.set_status(could_not_start);
      support::send_message(lifeline.get(), exit);
    }
    return true;
  }

  /// In the new child.
  void execute(const StartWorker& request) const {
    const WorkerProgram program = request.kind() == StartWorker::KIND_COMPILER
                                      ? compiler_program(settings_, request.cache())
                                      : executor_program();
    if (sandbox_) {
      sandbox_->execute(program);
    } else {
      execute_unconfined(settings_, program);
    }
  }

  void reap() {
    signalfd_siginfo signal{};
    check_errno(read(signals_.get(), &signal, sizeof signal), "cannot read a signal");
    // Until a child is reaped its number cannot be reused, so its group is killed first.
    for (siginfo_t ended{}; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0;) {
      const auto child = children_.extract(ended.si_pid);
      if (child) {
        kill_with_descendants(ended.si_pid);
      }
      int status = 0;
      waitpid(ended.si_pid, &status, 0);
      if (child) {
        support::send_message(child.mapped().lifeline.get(), exit_of(status));
      }
    }
  }

  const LauncherSettings& settings_;
  Descriptor signals_;
  std::optional<Sandbox> sandbox_;
  std::map<pid_t, Child> children_;
};

}  // namespace

void serve_launches(const LauncherSettings& settings, int control) {
  int status = 0;
  try {
    prctl(PR_SET_NAME, "tandem-launcher");
    // With the workers' number taken here, no descriptor that is meant for a worker can have it.
    check_errno(dup2(control, control_socket), "cannot move the control socket");
    closefrom(control_socket + 1);
    for (Service service(settings); service.step();) {
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandemd: launcher: {}\n", error.what());
    status = 1;
  }
  _exit(status);
}

std::pair<Descriptor, Descriptor> make_output_pipe() {
  std::array<int, 2> ends{};
  check_errno(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
  std::pair<Descriptor, Descriptor> pipe(ends[0], ends[1]);
  check_errno(fcntl(ends[0], F_SETFL, O_NONBLOCK), "cannot set up a pipe");
  return pipe;
}

}  // namespace tandem::daemon

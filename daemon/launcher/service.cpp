#include "daemon/launcher/service.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <optional>

#include "daemon/launcher/launcher.pb.h"
#include "daemon/launcher/sandbox.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/message_socket.hpp"
#include "support/open_descriptors.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;
using support::Descriptor;

constexpr int control_socket = worker_socket;
constexpr int state_lock = control_socket + 1;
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

/// Removes a file at the end, unless another has taken its name by then.
class FileRemover {
 public:
  explicit FileRemover(fs::path path)
      : path_(std::move(path)), file_(open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)) {}

  ~FileRemover() {
    struct stat then{};
    struct stat now{};
    if (fstat(file_.get(), &then) == 0 && lstat(path_.c_str(), &now) == 0 && now.st_dev == then.st_dev &&
        now.st_ino == then.st_ino) {
      unlink(path_.c_str());
    }
  }

 private:
  fs::path path_;
  Descriptor file_;
};

FileContent read_listed_file(const std::vector<fs::path>& files, std::uint32_t index) {
  FileContent file;
  try {
    if (index >= files.size()) {
      file.set_failure("it was not named when the daemon started; a new path takes a restart");
    } else if (fs::file_size(files[index]) > max_readable_file_bytes) {  // Throws for a pipe, which might never end.
      file.set_failure(fmt::format("it is longer than {} bytes", max_readable_file_bytes));
    } else {
      file.set_content(support::read_file(files[index]));
    }
  } catch (const std::system_error& error) {
    file.set_failure(error.code().message());
  }
  return file;
}

class Service {
 public:
  Service(const LauncherSettings& settings, const Cgroup& cgroups)
      : settings_(settings), cgroups_(cgroups), sockets_(settings.sockets.begin(), settings.sockets.end()) {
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
      if (!settings.confined) {
        throw std::runtime_error("the daemon was started with --unconfined");
      }
      try_out(sandbox_.emplace(settings));
      sandbox_->discard_foreign_caches();
    } catch (const std::exception& error) {
      sandbox_.reset();
      ready.set_confinement_problem(error.what());
    }
    support::send_message(control_socket, ready);
  }

  ~Service() {
    for (auto& [process, child] : children_) {
      end(process, child);
    }
    cgroups_.thaw_all();
    while (wait(nullptr) > 0) {
    }
    cgroups_.remove_all();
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
        end(process, child);
      }
    }
    if (watched[1].revents != 0) {
      reap();
    }
    return watched[0].revents == 0 || take_request();
  }

 private:
  /// A worker's first process, which leads a group of all its others.
  struct Child {
    Descriptor lifeline;
    Cgroup cgroup;
    bool killed = false;
    /// Set once the first process has been reaped.
    std::optional<WorkerExit> exit = {};
  };

  static void end(pid_t process, Child& child) {
    if (std::exchange(child.killed, true)) {
      return;
    }
    kill(process, SIGKILL);  // It may not have made its group yet.
    kill(-process, SIGKILL);
    // Under version 1, a frozen process does not die.
    child.cgroup.thaw();
  }

  bool take_request() {
    LauncherRequest request;
    std::vector<Descriptor> descriptors;
    if (!support::receive_message(control_socket, request, max_launcher_request_bytes, &descriptors)) {
      return false;
    }
    // Fewer descriptors arrive when this process has run out; the front then sees its end of them close.
    if (request.has_start() && descriptors.size() == 3) {
      start(request.start(), descriptors[0].get(), descriptors[1].get(), std::move(descriptors[2]));
    } else if (request.request_case() == LauncherRequest::kReadFile && descriptors.size() == 1) {
      support::send_message(descriptors[0].get(), read_listed_file(settings_.readable_files, request.read_file()));
    }
    return true;
  }

  void start(const StartWorker& request, int socket, int output, Descriptor lifeline) {
    try {
      Cgroup cgroup = cgroups_;
      for (const std::string& name : request.cgroup()) {
        cgroup = cgroup.child(name);
      }
      const pid_t process = spawn(socket, output, [&] {
        cgroup.join();
        const WorkerProgram program = worker_program(settings_, request);
        if (sandbox_) {
          sandbox_->execute(program);
        } else {
          execute_unconfined(settings_, program);
        }
      });
      children_.emplace(process, Child{std::move(lifeline), std::move(cgroup)});
    } catch (const std::exception& error) {
      dprintf(output, "%s\n", error.what());
      WorkerExit exit;
      exit.set_status(could_not_start);
      support::send_message(lifeline.get(), exit);
    }
  }

  void reap() {
    signalfd_siginfo signal{};
    check_errno(read(signals_.get(), &signal, sizeof signal), "cannot read a signal");
    // Until a child is reaped its number cannot be reused, so its group is killed first.
    for (siginfo_t ended{}; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0;) {
      const auto child = children_.find(ended.si_pid);
      if (child != children_.end()) {
        end(child->first, child->second);
      }
      int status = 0;
      waitpid(ended.si_pid, &status, 0);
      if (child != children_.end()) {
        child->second.exit = exit_of(status);
      }
    }
    // A worker has ended when all its processes have: only then are its memory and its GPUs free.
    std::erase_if(children_, [](const auto& entry) {
      const auto& [process, child] = entry;
      siginfo_t ended{};
      if (!child.exit || waitid(P_PGID, process, &ended, WEXITED | WNOHANG | WNOWAIT) == 0) {
        return false;
      }
      support::send_message(child.lifeline.get(), *child.exit);
      return true;
    });
  }

  const LauncherSettings& settings_;
  const Cgroup& cgroups_;
  std::list<FileRemover> sockets_;
  Descriptor signals_;
  std::optional<Sandbox> sandbox_;
  std::map<pid_t, Child> children_;
};

}  // namespace

void serve_launches(const LauncherSettings& settings, const Cgroup& cgroups, int control) {
  int status = 0;
  try {
    prctl(PR_SET_NAME, "tandem-launcher");
    // With the workers' number taken here, no descriptor that is meant for a worker can have it.
    const int lock = check_errno(fcntl(settings.state_lock, F_DUPFD, state_lock + 1), "cannot keep the state's lock");
    check_errno(dup2(control, control_socket), "cannot move the control socket");
    check_errno(dup3(lock, state_lock, O_CLOEXEC), "cannot keep the state's lock");
    support::close_descriptors_from(state_lock + 1);
    for (Service service(settings, cgroups); service.step();) {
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

#include "daemon/launcher/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "daemon/launcher/service.hpp"
#include "support/error.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_answer_bytes = std::size_t{1} << 20;

}  // namespace

void Worker::kill() { shutdown(lifeline_.get(), SHUT_WR); }

const WorkerExit& Worker::wait() {
  // If the launcher has died, the kernel has killed its workers.
  if (!std::exchange(ended_, true) && !support::receive_message(lifeline_.get(), exit_, max_answer_bytes)) {
    exit_.set_signal(SIGKILL);
  }
  return exit_;
}

std::string describe(const WorkerExit& exit) {
  if (exit.signal() == 0) {
    return fmt::format("exited with status {}", exit.status());
  }
  const char* name = sigabbrev_np(exit.signal());
  return name == nullptr ? fmt::format("was killed by signal {}", exit.signal())
                         : fmt::format("was killed by SIG{} ({})", name, sigdescr_np(exit.signal()));
}

Launcher::Launcher(const LauncherSettings& settings) {
  auto [near, far] = support::socket_pair();
  process_ = support::check_errno(fork(), "cannot start the launcher");
  if (process_ == 0) {
    serve_launches(settings, far.get());
  }
  far = {};
  control_ = std::move(near);
  LauncherReady ready;
  if (!support::receive_message(control_.get(), ready, max_answer_bytes)) {
    throw std::runtime_error("the launcher did not start");
  }
  confinement_problem_ = ready.confinement_problem();
}

Launcher::~Launcher() {
  shutdown(control_.get(), SHUT_RDWR);
  waitpid(process_, nullptr, 0);
}

Worker Launcher::start_executor(int socket) {
  StartWorker request;
  request.set_kind(StartWorker::KIND_EXECUTOR);
  return start(request, socket);
}

Worker Launcher::start_compiler(int socket, const std::string& cache) {
  StartWorker request;
  request.set_kind(StartWorker::KIND_COMPILER);
  request.set_cache(cache);
  return start(request, socket);
}

Worker Launcher::start(const StartWorker& request, int socket) {
  auto [lifeline, far_lifeline] = support::socket_pair();
  auto [output, far_output] = make_output_pipe();
  const std::scoped_lock lock(sending_);
  if (!support::send_message(control_.get(), request, std::array{socket, far_output.get(), far_lifeline.get()})) {
    throw std::runtime_error("the launcher has died");
  }
  return {std::move(lifeline), std::move(output)};
}

}  // namespace tandem::daemon

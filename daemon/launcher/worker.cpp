#include "daemon/launcher/worker.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>
#include <map>

#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_exit_bytes = 64;

}  // namespace

Worker::~Worker() {
  if (!lifeline_ || ended_) {
    return;
  }
  try {
    kill();
    wait();
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandemd: cannot wait for a worker: {}\n", error.what());
  }
}

void Worker::kill() { shutdown(lifeline_.get(), SHUT_WR); }

const WorkerExit& Worker::wait() {
  // If the launcher has died, the kernel has killed its workers.
  if (!std::exchange(ended_, true) && !support::receive_message(lifeline_.get(), exit_, max_exit_bytes)) {
    exit_.set_signal(SIGKILL);
  }
  return exit_;
}

Worker::Violation Worker::violation() {
  if (wait().signal() == SIGSYS) {
    return Violation::system_call;
  }
  return exit_.signal() == SIGKILL && cgroup().ran_out_of_memory() ? Violation::memory : Violation::none;
}

std::string Worker::explain_exit() {
  switch (violation()) {
    case Violation::system_call:
      return "was killed for a forbidden system call";
    case Violation::memory:
      return cgroup().reached_memory_limit()
                 ? fmt::format("was killed at its memory limit of {} MiB", cgroup().memory_limit() >> 20)
                 : "was killed because its user's jobs together, or the machine, ran out of memory";
    case Violation::none:
      break;
  }
  const bool cause_unknown = exit_.signal() == SIGKILL && !cgroup();
  return describe(exit_) + (cause_unknown ? ", perhaps because the machine ran out of memory" : "");
}

std::string describe(const WorkerExit& exit) {
  if (exit.signal() == 0) {
    return fmt::format("exited with status {}", exit.status());
  }
  static const std::map<int, std::string> names = {{SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
                                                   {SIGILL, "SIGILL"},   {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"},
                                                   {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  const int signal = exit.signal();
  return fmt::format("was killed by {} ({})",
                     names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal), strsignal(signal));
}

}  // namespace tandem::daemon

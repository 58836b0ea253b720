#include "daemon/compiler/subprocess.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/message_socket.hpp"
#include "support/open_descriptors.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

/// The time limit counts processor time, since a busy node may keep a child waiting. This catches one that is stuck.
constexpr int elapsed_time_factor = 10;

void set_limit(int resource, rlim_t soft) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(soft, limit.rlim_max);
  setrlimit(resource, &limit);
}

void limit_this_process(const CompilationLimits& limits, bool background) {
  const std::uint64_t mapped_bytes = std::stoull(support::read_file("/proc/self/statm")) * wire::page_bytes;
  set_limit(RLIMIT_AS, mapped_bytes + limits.memory_bytes);
  set_limit(RLIMIT_CORE, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (background) {
    // About a third of a busy core. With much less, faster code would come too late for most programs.
    setpriority(PRIO_PROCESS, 0, 3);
  }
}

kernels::CompileResponse compile_in_time(CompileFunction compile, const kernels::CompileRequest& request,
                                         std::chrono::seconds limit) {
  set_limit(RLIMIT_CPU, std::clock() / CLOCKS_PER_SEC + 1 + limit.count());
  alarm(limit.count() * elapsed_time_factor);
  kernels::CompileResponse response = compile(request);
  alarm(0);
  return response;
}

[[noreturn]] void run_child(CompileFunction compile, const CompilationLimits& limits, bool background, int socket,
                            int messages) noexcept {
  constexpr int socket_number = STDERR_FILENO + 1;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(messages, STDERR_FILENO);
  dup2(socket, socket_number);
  support::close_descriptors_from(socket_number + 1);
  limit_this_process(limits, background);
  for (kernels::CompileRequest request; support::receive_message(socket_number, request, max_request_bytes);) {
    support::send_message(socket_number, compile_in_time(compile, request, limits.processor_time));
  }
  _exit(0);
}

std::string describe_end(int status, const CompilationLimits& limits) {
  if (!WIFSIGNALED(status)) {
    return "the compiler gave up";
  }
  if (WTERMSIG(status) == SIGXCPU || WTERMSIG(status) == SIGALRM) {
    return fmt::format("the compiler was stopped at its time limit of {} s", limits.processor_time.count());
  }
  return fmt::format("the compiler crashed ({})", strsignal(WTERMSIG(status)));
}

std::string short_and_printable(std::string text) {
  constexpr std::size_t max_length = 2000;
  text.resize(std::min(text.size(), max_length));
  std::ranges::replace_if(text, [](char letter) { return letter != '\n' && (letter < ' ' || letter > '~'); }, '?');
  return text;
}

}  // namespace

Subprocess::Subprocess(CompileFunction compile, const CompilationLimits& limits, bool background)
    : limits_(limits), messages_(support::check_errno(memfd_create("messages", 0), "cannot start the compiler")) {
  auto [ours, theirs] = support::socket_pair();
  child_ = support::check_errno(fork(), "cannot start the compiler");
  if (child_ == 0) {
    run_child(compile, limits, background, theirs.get(), messages_.get());
  }
  socket_ = std::move(ours);
}

Subprocess::~Subprocess() {
  if (child_ > 0) {
    kill(child_, SIGKILL);
    wait_for_child();
  }
}

int Subprocess::wait_for_child() {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child_, &status, 0));
  child_ = -1;
  return status;
}

// If the child has gone, `finish` finds out.
void Subprocess::start(const kernels::CompileRequest& request) {
  ++requests_;
  support::check_errno(ftruncate(messages_.get(), lseek(messages_.get(), 0, SEEK_SET)), "cannot start the compiler");
  support::send_message(socket_.get(), request);
}

kernels::CompileResponse Subprocess::finish() {
  kernels::CompileResponse response;
  try {
    const bool answered = support::receive_message(socket_.get(), response, wire::max_message_bytes);
    const std::string messages = support::read_file(fmt::format("/proc/self/fd/{}", messages_.get()));
    if (answered) {
      fmt::print(stderr, "{}", messages);
    } else {
      response.set_failure(describe_end(wait_for_child(), limits_) + (messages.empty() ? "" : ": ") +
                           short_and_printable(messages));
    }
  } catch (const std::exception& error) {
    response.set_failure(fmt::format("the compiler's answer cannot be used: {}", error.what()));
  }
  return response;
}

}  // namespace tandem::daemon

#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "support/error.hpp"

namespace tandem::client::platform {
namespace {

std::atomic<void (*)()> last_handler = nullptr;

/// Runs after the static destructors of the program and of every library that uses this one.
[[gnu::destructor(101)]] void call_last_handler() {
  if (const auto handler = last_handler.load()) {
    handler();
  }
}

}  // namespace

std::string program_name() { return program_invocation_short_name; }

std::vector<std::string> command_line(std::span<char*> given) { return {given.begin(), given.end()}; }

void fill_randomly(std::span<char> bytes) {
  support::check_errno(getentropy(bytes.data(), bytes.size()), "cannot get random bytes");
}

unsigned fork_depth() {
  static unsigned depth = 0;
  [[maybe_unused]] static const bool counts = (in_forked_children([] { ++depth; }), true);
  return depth;
}

void in_forked_children(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

void at_exit(void (*first)(), void (*last)()) {
  last_handler = last;
  std::atexit(first);
}

std::optional<TerminalSize> terminal_of(std::FILE* stream) {
  if (isatty(fileno(stream)) == 0) {
    return std::nullopt;
  }
  winsize size{};
  ioctl(fileno(stream), TIOCGWINSZ, &size);
  return TerminalSize{.columns = size.ws_col, .rows = size.ws_row};
}

bool may_redraw() {
  return environment_variable("TERM").value_or("dumb") != "dumb" && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

}  // namespace tandem::client::platform

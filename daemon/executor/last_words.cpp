#include "daemon/executor/last_words.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>

#include "daemon/devices/cpu/kernel_thread.hpp"
#include "support/error.hpp"

namespace tandem::daemon {
namespace {

StatusPage* status = nullptr;

/// Allocates nothing, so that signal handlers can call it. The first thread to come speaks.
template <typename... Arguments>
[[noreturn]] void exit_saying(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  static constinit std::atomic_flag spoken;
  while (spoken.test_and_set()) {
    pause();
  }
  auto& words = status->last_words;
  *fmt::format_to_n(words.data(), words.size() - 1, format, std::forward<Arguments>(arguments)...).out = '\0';
  _exit(EXIT_FAILURE);
}

const char* describe(int signal) {
  switch (signal) {
    case SIGSEGV:
      // Even near the stack this is no overflow: kernels cannot recurse, and their arrays lie in scratch memory.
      return "invalid memory access";
    case SIGBUS:
      return "unavailable memory";
    case SIGFPE:
      return "arithmetic fault";
    default:
      return "trap or illegal instruction";
  }
}

void on_fault(int signal, siginfo_t* details, void* /*context*/) {
  const auto address = reinterpret_cast<std::intptr_t>(details->si_addr);
  const char* what = describe(signal);
  if (running_kernel != nullptr) {
    exit_saying("kernel '{:.200}' crashed: {} at address {:#x}", running_kernel, what, address);
  }
  exit_saying("the executor crashed outside any kernel: {} at address {:#x}", what, address);
}

// ROCm aborts the process when a kernel faults on a GPU.
void on_abort(int /*signal*/, siginfo_t* /*details*/, void* /*context*/) {
  for (std::size_t index = status->devices.size(); index-- > 0;) {
    if (const StatusPage::Device& device = status->devices[index]; device.running_since != 0) {
      const auto& name = device.running_kernel;
      exit_saying("the executor was aborted while kernel '{}' ran on device {}",
                  std::string_view(name.data(), strnlen(name.data(), name.size())), index);
    }
  }
  exit_saying("the executor was aborted");
}

[[noreturn]] void on_terminate() {
  if (!std::current_exception()) {
    std::abort();
  }
  try {
    throw;
  } catch (const std::bad_alloc&) {
    exit_saying("the executor ran out of memory");
  } catch (const std::exception& error) {
    exit_saying("{}", error.what());
  }
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  support::check_errno(sigaction(signal, &action, nullptr), "cannot handle faults");
}

}  // namespace

void leave_last_words_in(StatusPage& page) {
  status = &page;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) {
    handle(signal, on_fault);
  }
  handle(SIGABRT, on_abort);
  std::set_terminate(on_terminate);
}

}  // namespace tandem::daemon

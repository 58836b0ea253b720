#include "daemon/devices/cpu/kernel_thread.hpp"

#include <sched.h>

#include <csignal>
#include <system_error>

#include "support/error.hpp"
#include "support/mapping.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t stack_bytes = std::size_t{256} << 20;
/// So wide that a large frame does not step over it.
constexpr std::size_t guard_bytes = std::size_t{256} << 20;
constexpr std::size_t signal_stack_bytes = std::size_t{128} << 10;

}  // namespace

constinit thread_local const char* running_kernel = nullptr;

KernelThread::KernelThread(const char* name, std::function<void()> body) : name_(name), body_(std::move(body)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_attr_setguardsize(&attributes, guard_bytes);
  const int error = pthread_create(&thread_, &attributes, run, this);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot start a thread");
  }
}

KernelThread::~KernelThread() { pthread_join(thread_, nullptr); }

void* KernelThread::run(void* self) {
  const auto& thread = *static_cast<KernelThread*>(self);
  pthread_setname_np(pthread_self(), thread.name_);
  const support::Mapping memory(nullptr, signal_stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  const stack_t signal_stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  stack_t before{};
  support::check_errno(sigaltstack(&signal_stack, &before), "cannot set a signal stack");
  thread.body_();
  sigaltstack(&before, nullptr);
  return nullptr;
}

void KernelThread::dedicate_to(std::uint32_t processor) const {
  cpu_set_t only{};
  CPU_SET(processor, &only);
  pthread_setaffinity_np(thread_, sizeof only, &only);
  const sched_param no_priority{};
  pthread_setschedparam(thread_, SCHED_BATCH, &no_priority);
}

}  // namespace tandem::daemon

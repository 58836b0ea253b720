#pragma once

#include <pthread.h>

#include <cstdint>
#include <functional>

namespace tandem::daemon {

/// The name of the kernel that this thread is inside, or null. For fault handlers.
extern constinit thread_local const char* running_kernel;

/// A thread fit to run kernels: it has a large stack for their spilled values, and a second one on which a signal
/// handler can report that even this overflowed. Joined on destruction.
class KernelThread {
 public:
  KernelThread(const char* name, std::function<void()> body);
  KernelThread(const KernelThread&) = delete;
  KernelThread& operator=(const KernelThread&) = delete;
  ~KernelThread();

  /// Keeps the thread on one processor, where waking it does not push aside the thread that did so. Both are only for
  /// speed, so a refusal is ignored.
  void dedicate_to(std::uint32_t processor) const;

 private:
  static void* run(void* self);

  const char* name_;
  std::function<void()> body_;
  pthread_t thread_{};
};

}  // namespace tandem::daemon

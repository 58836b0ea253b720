#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "daemon/devices/gpu/driver.hpp"

namespace tandem::daemon::gpu {

/// One open GPU, and the host memory that it can reach. Thread-safe.
class Context {
 public:
  Context(Driver& driver, int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// The driver, with this GPU made the calling thread's current one. A thread may serve several GPUs in turn, so
  /// every group of calls starts here.
  [[nodiscard]] Driver& enter() const;

  /// Memory that the GPU copies to and from without blocking the caller. It returns to the pool with its last owner,
  /// which must come before the context's end.
  std::shared_ptr<char> pinned(std::size_t bytes);

  /// As in DeviceMemory. What is still mapped at the context's end is unmapped then.
  DeviceAddress map_host(void* host, std::size_t bytes);
  void unmap_host(void* host);
  /// Whether one mapping holds all those bytes, so that the GPU can copy them where they lie.
  [[nodiscard]] bool maps(const char* host, std::size_t bytes);

 private:
  Driver& driver_;
  int ordinal_;
  std::intptr_t opened_;
  std::mutex mutex_;
  /// By size, a power of two.
  std::multimap<std::size_t, char*> spare_pinned_;
  /// With their sizes.
  std::map<char*, std::size_t, std::less<>> mapped_;
};

/// How an operation ends that met the exception being handled.
Outcome outcome_of_exception();

}  // namespace tandem::daemon::gpu

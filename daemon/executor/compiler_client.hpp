#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "daemon/devices/device.hpp"
#include "daemon/executor/work_queue.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {

/// The job's compiler process, over its socket. Thread-safe; no call waits.
class CompilerClient final : public Compiler {
 public:
  CompilerClient(support::Descriptor socket, StatusPage& status);

  void request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) override;
  /// Marks all later requests as CompileRequest.checked.
  void check_accesses() { checked_ = true; }

  /// Is shown each request as it leaves, and returns what is to be shown its response.
  using Watcher = std::function<std::function<void(const kernels::CompileResponse&)>(const kernels::CompileRequest&)>;
  void watch(Watcher watcher);

 private:
  struct Unanswered {
    std::function<void(kernels::CompileResponse)> done;
    std::uint64_t asked;
  };

  void send(kernels::CompileRequest& request, std::function<void(kernels::CompileResponse)> done);
  void receive();
  void count_compile(std::uint64_t nanoseconds);

  support::Descriptor socket_;
  StatusPage& status_;
  std::atomic<bool> checked_{false};

  std::mutex mutex_;
  std::uint64_t requests_ = 0;
  std::unordered_map<std::uint64_t, Unanswered> unanswered_;
  Watcher watcher_;
  bool gone_ = false;

  WorkQueue sender_{"tandem-requests"};
  std::jthread receiver_;
};

}  // namespace tandem::daemon

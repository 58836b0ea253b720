#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

#include "kernels/compile.pb.h"
#include "support/descriptor.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {

using CompileFunction = kernels::CompileResponse (*)(const kernels::CompileRequest&);

inline constexpr std::size_t max_request_bytes = 2 * wire::max_message_bytes;

struct CompilationLimits {
  std::chrono::seconds processor_time{120};
  std::uint64_t memory_bytes = std::uint64_t{8} << 30;
};

/// A child process that compiles one request after another, so that a crash or a hang there is only that request's
/// failure. Its later requests are much quicker than its first, which has to page LLVM in. The calling process must
/// have no other thread.
class Subprocess {
 public:
  Subprocess(CompileFunction compile, const CompilationLimits& limits, bool background);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  void start(const kernels::CompileRequest& request);
  /// Becomes readable when the child answers or dies.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  /// The child's answer, or a failure that says how it ended. Call it once for each start.
  kernels::CompileResponse finish();

  /// LLVM and lld leak a little with each request.
  [[nodiscard]] bool is_worn_out() const { return requests_ >= 500; }

 private:
  int wait_for_child();

  CompilationLimits limits_;
  unsigned requests_ = 0;
  support::Descriptor socket_;
  /// The child's stderr, where LLVM explains a fatal error.
  support::Descriptor messages_;
  pid_t child_ = -1;
};

}  // namespace tandem::daemon

#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

#include "kernels/compile.pb.h"
#include "support/descriptor.hpp"

namespace tandem::daemon {

using CompileFunction = kernels::CompileResponse (*)(const kernels::CompileRequest&);

struct CompilationLimits {
  std::chrono::seconds processor_time{120};
  std::uint64_t memory_bytes = std::uint64_t{8} << 30;
};

/// One request being compiled in a child process, so that a crash or a hang there is only that request's failure.
/// The calling process must have no other thread.
class Compilation {
 public:
  Compilation(CompileFunction compile, const kernels::CompileRequest& request, const CompilationLimits& limits);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation();

  /// Becomes readable when the child answers or dies.
  [[nodiscard]] int descriptor() const { return answer_.get(); }

  /// The child's answer, or a failure that says how it ended. Call it once.
  kernels::CompileResponse finish();

 private:
  int wait_for_child();

  CompilationLimits limits_;
  support::Descriptor answer_;
  /// The child's stderr, where LLVM explains a fatal error.
  support::Descriptor messages_;
  pid_t child_ = -1;
};

}  // namespace tandem::daemon

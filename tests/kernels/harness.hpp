// Takes source through the front end, and runs the result as the CPU back end's oracle compiles it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "kernels/compile.pb.h"
#include "tests/cpu/cpu_kernel.hpp"
#include "tests/harness/compiling.hpp"

namespace tandem::kernels::testing {

v1::ProgramSource opencl(const std::string& text, const std::vector<std::string>& options = {});

/// Runs clang's SYCL device pass on C++ in which `launch(f)` makes a kernel of a function object, and `item()` is the
/// global id.
v1::ProgramSource sycl(const std::string& text, const std::string& flags = "");

/// The program's first kernel.
PortableKernel extract(const v1::ProgramSource& source);

std::string text_of(const PortableKernel& kernel);

/// The message that `action` throws, or nothing.
std::string error_of(const std::function<void()>& action);

/// Why the program does not build, or nothing.
std::string build_error(const v1::ProgramSource& source);

/// What one work-item of the program's first kernel leaves in its first argument, a pointer to an integer.
int value_of(const v1::ProgramSource& source);

/// Runs a command and returns its standard output. Throws if it fails.
std::string output_of(const std::string& command, const std::string& input);

/// A kernel that does not observe groups, compiled for this processor, or without `fuse` for one that has no FMA.
class Runnable {
 public:
  explicit Runnable(const PortableKernel& kernel, bool fuse = true);

  /// Runs a one-dimensional launch, with each argument at its natural alignment.
  template <typename... Arguments>
  void run(std::uint64_t items, const Arguments&... arguments) const {
    run_block(items, test::pack(arguments...));
  }

 private:
  void run_block(std::uint64_t items, const std::string& block) const;

  tests::CpuKernel code_;
};

}  // namespace tandem::kernels::testing

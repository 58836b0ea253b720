// Compiles OpenCL C for the CPU and runs it in this process, on memory that faults just past either end.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "support/shared_object.hpp"

namespace tandem::tests {

/// 32-bit words between two inaccessible pages. The count is a multiple of 1024, so both ends touch one.
class FencedWords {
 public:
  explicit FencedWords(std::size_t count);
  FencedWords(const FencedWords&) = delete;
  FencedWords& operator=(const FencedWords&) = delete;
  ~FencedWords();

  [[nodiscard]] std::span<std::uint32_t> words() const { return words_; }
  [[nodiscard]] std::vector<std::uint32_t> copy() const { return {words_.begin(), words_.end()}; }

 private:
  std::span<std::uint32_t> words_;
};

/// Throws with the build log.
kernels::PortableKernel portable_kernel(const std::string& source, const std::string& name = "test");

/// The promises that an executor makes of a first launch; with `sized`, also the global size.
kernels::Specialisation promises_for(const kernels::PortableKernel& kernel, const kernels::Geometry& geometry,
                                     bool sized);

/// The x86-64 levels that this processor can run, by LLVM's names, from SSE2 up.
std::vector<std::string> runnable_architectures();

class CpuKernel {
 public:
  CpuKernel(const kernels::PortableKernel& kernel, const kernels::Target& target,
            const kernels::Specialisation& promises);

  /// Runs the whole launch, as two boxes if `cut` lies inside the first dimension. Each argument takes 8 bytes.
  void run(const kernels::Geometry& geometry, const std::vector<std::uint64_t>& arguments, std::uint64_t cut = 0) const;

  void run_box(const kernels::Geometry& geometry, const std::vector<std::uint64_t>& arguments,
               const kernels::Box& box) const;

  [[nodiscard]] const std::string& report() const { return code_.report(); }

 private:
  std::shared_ptr<const kernels::PortableKernel> kernel_;
  kernels::MachineCode code_;
  support::SharedObject library_;
  kernels::CpuEntry entry_;
};

inline std::uint64_t address_of(const FencedWords& memory) {
  return reinterpret_cast<std::uint64_t>(memory.words().data());
}

}  // namespace tandem::tests

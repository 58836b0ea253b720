#pragma once

#include <memory>

namespace llvm {
class TargetMachine;
}

namespace tandem::kernels {
class Target;
}

namespace tandem::kernels::cpu {

/// What code generation needs to know about an x86-64 processor.
struct Processor {
  std::shared_ptr<llvm::TargetMachine> machine;
  unsigned vector_bytes;
  unsigned vector_registers;
  bool has_fma;
  bool converts_halves;
  /// For elements of 32 and 64 bits.
  bool has_gather;
  /// AVX-512: any load or store takes a mask at no cost. Otherwise masked stores and narrow masked loads are slow.
  bool has_mask_registers;
  /// Whether its instructions may be named. Tests can plan for AVX-512 on a processor that lacks it.
  bool has_avx512;
};

Processor describe_processor(const Target& target);

}  // namespace tandem::kernels::cpu

#include "kernels/cpu/processor.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include "kernels/compile.pb.h"
#include "kernels/emit.hpp"

namespace tandem::kernels::cpu {

Processor describe_processor(const Target& target) {
  std::string name = target.architecture();
  llvm::SubtargetFeatures features;
  if (name.empty()) {
    // A virtual machine may lack features that the processor's name implies.
    name = llvm::sys::getHostCPUName();
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      features.AddFeature(feature.first(), feature.second);
    }
  }
  // LLVM would spell gathers out on Zen. The instruction is no slower, and far smaller under a mask.
  features.AddFeature("fast-gather");
  std::shared_ptr machine = make_target_machine("x86_64-unknown-linux-gnu", name, features.getString());
  if (target.unvectorised()) {
    // The less of LLVM the oracle shares with what it checks, the better.
    machine->setOptLevel(llvm::CodeGenOptLevel::None);
  }
  const llvm::MCSubtargetInfo& subtarget = *machine->getMCSubtargetInfo();
  const bool has_avx512 = subtarget.checkFeatures("+avx512f,+avx512bw,+avx512vl,+avx512dq");
  const bool avx512 = has_avx512 || target.plan_for_avx512();
  const unsigned narrower_bytes = subtarget.checkFeatures("+avx") ? 32 : 16;
  return {.machine = machine,
          .vector_bytes = avx512 ? 64 : narrower_bytes,
          .vector_registers = avx512 ? 32U : 16U,
          .has_fma = subtarget.checkFeatures("+fma"),
          .converts_halves = subtarget.checkFeatures("+f16c"),
          .has_gather = subtarget.checkFeatures("+avx2"),
          .has_mask_registers = avx512,
          .has_avx512 = has_avx512};
}

}  // namespace tandem::kernels::cpu

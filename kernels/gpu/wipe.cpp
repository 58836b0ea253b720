#include "kernels/gpu/wipe.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/TargetParser.h>

#include "kernels/compile.pb.h"

namespace tandem::kernels {
namespace {

constexpr unsigned vector_registers = 256;

/// Those that a wave can name, less the ones that hold its condition codes and scratch address.
unsigned scalar_registers(const llvm::TargetMachine& machine) {
  // Early GCN 3 chips give each wave a fixed 96.
  if (machine.getMCSubtargetInfo()->checkFeatures("+sgpr-init-bug")) {
    return 90;
  }
  const unsigned generation = llvm::AMDGPU::getIsaVersion(machine.getTargetCPU()).Major;
  return generation >= 10 ? 106 : generation >= 8 ? 102 : 104;
}

}  // namespace

void wipe_registers(llvm::Function& entry, RegisterKind kind, const llvm::TargetMachine& machine) {
  std::string text;
  std::string clobbered;
  const auto wipe = [&](const char* instruction, char bank, unsigned count) {
    for (unsigned index = 0; index < count; ++index) {
      text += fmt::format("{} {}{}, 0\n", instruction, bank, index);
      clobbered += fmt::format("~{{{}{}}},", bank, index);
    }
  };
  if (kind == REGISTER_KIND_SCALAR) {
    wipe("s_mov_b32", 's', scalar_registers(machine));
  } else if (kind == REGISTER_KIND_VECTOR) {
    wipe("v_mov_b32", 'v', vector_registers);
    if (machine.getMCSubtargetInfo()->checkFeatures("+mai-insts")) {
      wipe("v_accvgpr_write_b32", 'a', vector_registers);
    }
  } else {
    return;
  }
  for (llvm::BasicBlock& block : entry) {
    if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) {
      llvm::IRBuilder<> builder(block.getTerminator());
      builder.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(builder.getVoidTy(), false), text,
                                              clobbered + "~{memory}", /*hasSideEffects=*/true));
    }
  }
}

}  // namespace tandem::kernels

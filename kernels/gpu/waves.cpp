#include "kernels/gpu/waves.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/TargetParser.h>

#include "kernels/portable/sub_groups.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

constexpr unsigned warp_lanes = 32;

/// How many threads can shuffle among themselves.
unsigned wave_lanes(Vendor vendor, const TargetMachine& machine) {
  if (vendor == Vendor::nvidia) {
    return warp_lanes;
  }
  const unsigned generation = AMDGPU::getIsaVersion(machine.getTargetCPU()).Major;
  if (generation < 8) {
    return 1;
  }
  return generation < 10 ? 64 : 32;
}

class WaveCall {
 public:
  WaveCall(const SubGroupCall& call, Vendor vendor, unsigned lanes)
      : call_(call),
        vendor_(vendor),
        builder_(call.call),
        first_lane_(builder_.CreateAnd(call.position, lanes - call.width)) {}

  void replace() {
    if (call_.value == nullptr) {
      barrier();
    } else {
      call_.call->replaceAllUsesWith(shuffle(call_.value));
    }
    call_.call->eraseFromParent();
  }

 private:
  /// The warp's other sub-groups may be elsewhere.
  Value* members() { return builder_.CreateShl(builder_.getInt(APInt::getLowBitsSet(32, call_.width)), first_lane_); }

  void barrier() {
    if (vendor_ == Vendor::nvidia) {
      builder_.CreateIntrinsic(Intrinsic::nvvm_bar_warp_sync, {members()});
      return;
    }
    const SyncScope::ID scope = builder_.getContext().getOrInsertSyncScopeID("wavefront");
    builder_.CreateFence(AtomicOrdering::Release, scope);
    builder_.CreateIntrinsic(Intrinsic::amdgcn_wave_barrier, {});
    builder_.CreateFence(AtomicOrdering::Acquire, scope);
  }

  Value* shuffle(Value* value) {
    if (value->getType()->isIntegerTy(64)) {
      const auto half = [&](unsigned shift) {
        Value* word = shuffle(builder_.CreateTrunc(builder_.CreateLShr(value, shift), builder_.getInt32Ty()));
        return builder_.CreateShl(builder_.CreateZExt(word, value->getType()), shift);
      };
      Value* low = half(0);
      return builder_.CreateOr(low, half(32));
    }
    Value* lane = builder_.CreateOr(first_lane_, call_.source);
    return vendor_ == Vendor::nvidia
               ? builder_.CreateIntrinsic(Intrinsic::nvvm_shfl_sync_idx_i32,
                                          {members(), value, lane, builder_.getInt32(warp_lanes - 1)})
               : builder_.CreateIntrinsic(Intrinsic::amdgcn_ds_bpermute, {builder_.CreateShl(lane, 2), value});
  }

  SubGroupCall call_;
  Vendor vendor_;
  IRBuilder<> builder_;
  Value* first_lane_;
};

}  // namespace

void lower_sub_groups(Function& kernel, Vendor vendor, const TargetMachine& machine, const Specialisation& promises) {
  const unsigned lanes = wave_lanes(vendor, machine);
  if (lanes < max_sub_group_width) {
    emulate_sub_groups(kernel, promises);
    return;
  }
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (const std::optional<SubGroupCall> call = as_sub_group_call(instruction)) {
      WaveCall(*call, vendor, lanes).replace();
    }
  }
}

}  // namespace tandem::kernels

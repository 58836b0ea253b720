// Sub-groups in the portable form, and their emulation for a back end that cannot run one in step.
//
// A sub-group is `width` work-items whose local linear ids, or positions, differ only below that power of two. A
// work-group's last may be short. A shuffle gives the value of the member whose number, below `width`, is `source`.
#pragma once

#include <optional>
#include <vector>

namespace llvm {
class CallInst;
class Function;
class Value;
}  // namespace llvm

namespace tandem::kernels {

class Specialisation;

inline constexpr unsigned max_sub_group_width = 32;

struct SubGroupCall {
  llvm::CallInst* call;
  llvm::Value* position;
  unsigned width;
  /// Null for a barrier.
  llvm::Value* value = nullptr;
  llvm::Value* source = nullptr;
};

/// Throws if it is such a call with an impossible width.
std::optional<SubGroupCall> as_sub_group_call(const llvm::Value& value);

/// They all have the same width, or this throws.
std::vector<SubGroupCall> sub_group_calls(const llvm::Function& kernel);

/// Whether it has sub-group calls, or volatile stores to local memory. Code for GPUs passes values around a wave
/// through those with no barrier, which no standard allows but every GPU with waves of 32 or more does.
bool counts_on_waves(const llvm::Function& code);

/// Replaces the sub-group calls of a specialised kernel by local memory and the work-group's barrier.
void emulate_sub_groups(llvm::Function& kernel, const Specialisation& promises);

}  // namespace tandem::kernels

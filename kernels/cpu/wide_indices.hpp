#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels::cpu {

/// Rewrites index arithmetic that is extended to 64 bits as 64-bit arithmetic, where the source rules out overflow.
///
/// An extension hides a stride, because some lane might wrap. Even a lane that is switched off counts, since an access
/// is addressed from the first lane. Indices that depend on loaded data are left narrow, which is cheaper in vectors.
/// InstCombine undoes this, so it must not run again before the body is vectorised.
void widen_indices(llvm::Function& body);

/// Rewrites each loop variable that starts from a work-item's own value, and advances by steps that the group shares,
/// as that start plus a shared offset. It can then be recomputed after a barrier, and keeps its stride. A start
/// that has no stride gains nothing, and is left alone.
void share_loop_offsets(llvm::Function& body);

}  // namespace tandem::kernels::cpu

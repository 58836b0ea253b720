#pragma once

#include <cstdint>
#include <set>

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Rewrites each address that lies a constant distance from an earlier one as just that, and gives every access the
/// alignment that its index proves. LLVM then sees which loads are the same, and which accesses join into wide ones.
/// The pointer arguments at the offsets `aligned` are multiples of wide_access_bytes.
void relate_addresses(llvm::Function& kernel, const std::set<std::uint64_t>& aligned);

}  // namespace tandem::kernels

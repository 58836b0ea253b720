// Makes a kernel test each access before it makes it. See check_table.hpp.
#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

class KernelFacts;

/// Extends the argument block by the table's address, and marks the facts as checked.
void reserve_check_table(llvm::Function& kernel, KernelFacts& facts);

/// For a kernel that has been analysed. An access must keep to the allocation, private array or local variable that its
/// pointer was derived from; one of unknown origin must avoid the table's gaps. One that fails is left out, and ends
/// its work-item unless the kernel has barriers, at which the others would wait for it.
void add_checks(llvm::Function& kernel, KernelFacts& facts);

}  // namespace tandem::kernels

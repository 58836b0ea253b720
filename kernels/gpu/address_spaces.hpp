#pragma once

#include "kernels/gpu/vendor.hpp"

namespace llvm {
class Function;
}

namespace tandem::kernels {

/// Renumbers a portable module's address spaces for a GPU, and returns the function that replaces `kernel`.
///
/// Global and local pointers keep their numbers. Private, constant and generic ones all become flat pointers, cast
/// from variables in the right space, and LLVM infers the space of each access again from there.
llvm::Function& retarget_address_spaces(llvm::Function& kernel, Vendor vendor);

}  // namespace tandem::kernels

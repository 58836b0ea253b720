#pragma once

#include "kernels/gpu/vendor.hpp"

namespace llvm {
class Function;
}

namespace tandem::kernels {

class Specialisation;

/// The external variable that stands for the launch's local bytes.
inline constexpr const char* launch_local_memory_name = "launch_local_memory";

/// Moves `body`, a kernel whose address spaces are retargeted, into an entry point with the parameters of
/// arguments.hpp, and computes its built-ins from them and from the hardware's ids. No size is read from the vendor
/// runtime, so the code needs no hidden argument. For OpenCL it is a plain function of two private pointers.
llvm::Function& build_entry_point(llvm::Function& body, Vendor vendor, bool observes_groups,
                                  const Specialisation& promises);

}  // namespace tandem::kernels

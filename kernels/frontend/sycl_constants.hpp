#pragma once

#include "tandem/v1/commands.pb.h"

namespace llvm {
class Module;
}

namespace tandem::kernels {

/// Builds the source's specialisation constants into a SYCL module. Device code reads one by putting the default in a
/// variable and calling `__tandem_specialise(id, address, bytes)`, which becomes a copy of the value given, or nothing.
void set_sycl_constants(const v1::ProgramSource& source, llvm::Module& module);

}  // namespace tandem::kernels

// The last steps of every back end: from a finished module to bytes that a loader takes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace tandem::kernels {

/// Position-independent, and never contracts floating-point operations on its own. Throws for an unknown processor.
std::unique_ptr<llvm::TargetMachine> make_target_machine(std::string_view triple, std::string_view processor,
                                                         std::string_view features);

/// Runs passes named as for `opt -passes=`, knowing no library function, so that no maths is folded with this host's
/// libm. `machine` may be null. If TANDEM_DUMP_IR is set, prints the module to stderr afterwards.
/// `infer-portable-address-spaces` names InferAddressSpaces with the portable form's generic address space.
void run_passes(llvm::Module& module, std::string_view pipeline, llvm::TargetMachine* machine);

/// Verifies the module and generates an object file, or assembly text for PTX. Throws on any diagnosed error.
std::string emit_code(llvm::Module& module, llvm::TargetMachine& machine);

/// Links one ELF object into a shared object, keeping its symbol table.
std::string link_shared_object(std::string_view object);

}  // namespace tandem::kernels

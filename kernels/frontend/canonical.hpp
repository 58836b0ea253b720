// The small rules of the portable form, each established by one function.
#pragma once

namespace llvm {
class Function;
class GlobalValue;
class GlobalVariable;
class Module;
}  // namespace llvm

namespace tandem::kernels {

/// Replaces a program's own declarations of the built-ins with those of declare_builtin.
void redeclare_builtins(llvm::Module& module);

/// Makes the dimension of each call to a built-in 0, 1 or 2. Beyond these, ids are 0 and sizes 1.
void make_dimensions_constant(llvm::Function& kernel);

/// Traps in place of calling an undefined function that never returns: failed assertions, `abort`, and the standard
/// library's ways to throw.
void trap_on_fatal_calls(llvm::Function& kernel);

/// Removes lifetime markers, assumptions and annotations.
void remove_hints(llvm::Function& kernel);

/// Widens sync scopes to those that the portable form has. A kernel that does not observe groups may be run in other
/// groups than it was launched with, so there the narrowest is the device.
void normalise_sync_scopes(llvm::Function& kernel);

/// Says in metadata what LLVM does not know of SPIR's address spaces: they are disjoint, and one is constant.
void describe_address_spaces(llvm::Function& kernel);

/// Throws if the kernel still needs anything that back ends do not supply.
void check_self_contained(const llvm::Function& kernel);

/// Throws unless the variable is defined, and either local or constant.
void check_usable(const llvm::GlobalVariable& variable);

[[noreturn]] void refuse_undefined(const llvm::GlobalValue& symbol);

}  // namespace tandem::kernels

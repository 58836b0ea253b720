#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>

namespace llvm {
class Module;
}

namespace tandem::kernels {

/// A copy of the module with each first text replaced by the second. This is how to change a type, which LLVM cannot do
/// in place. Throws if the result does not parse.
std::unique_ptr<llvm::Module> respelled(const llvm::Module& module,
                                        std::initializer_list<std::pair<std::string, std::string>> replacements);

}  // namespace tandem::kernels

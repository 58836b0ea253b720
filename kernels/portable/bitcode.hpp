// Modules to bytes and back, with LLVM's errors turned into exceptions.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class LLVMContext;
class Module;
struct DiagnosticHandler;
}  // namespace llvm

namespace tandem::kernels {

/// Reads and verifies a module. Throws if it is malformed or holds inline assembly.
std::unique_ptr<llvm::Module> read_bitcode(std::string_view bitcode, llvm::LLVMContext& context);

/// Leaves the bodies of functions in `bitcode`, which must outlive the module, until they are asked for.
std::unique_ptr<llvm::Module> read_bitcode_lazily(std::string_view bitcode, llvm::LLVMContext& context);

std::string write_bitcode(const llvm::Module& module);

/// Moves into `module` the definitions from `source` of what it declares, and all that those reach.
void link_needed(llvm::Module& module, std::unique_ptr<llvm::Module> source);

/// Throws if the module breaks one of LLVM's rules.
void verify(const llvm::Module& module);

/// Throws, naming the function, if there is any.
void refuse_inline_assembly(const llvm::Module& module);

/// While it lives, collects the errors diagnosed in a context, on which LLVM would otherwise end the process.
class DiagnosedErrors {
 public:
  explicit DiagnosedErrors(llvm::LLVMContext& context);
  DiagnosedErrors(const DiagnosedErrors&) = delete;
  DiagnosedErrors& operator=(const DiagnosedErrors&) = delete;
  ~DiagnosedErrors();

  void throw_if_any() const;

 private:
  llvm::LLVMContext& context_;
  std::unique_ptr<llvm::DiagnosticHandler> previous_handler_;
  std::unique_ptr<std::string> messages_;
};

}  // namespace tandem::kernels

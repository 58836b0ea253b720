#pragma once

#include <cstdint>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::kernels {

class AddressTranslation;
class MachineCode;

/// Gives a kernel the parameters for OpenCL that gpu/arguments.hpp describes. Drivers allow as few as 128, so until it
/// is known which are needed, calls stand for them. Call the members in order.
class Parameters {
 public:
  explicit Parameters(llvm::Module& module);

  /// For translate_addresses.
  [[nodiscard]] llvm::Function& table_search() const { return search_; }
  /// For a translated kernel in portable form.
  void use_buffers(llvm::Function& kernel, const AddressTranslation& translation);
  /// Replaces the result of build_entry_point with a function that has no parameters.
  llvm::Function& use_words(llvm::Function& entry);
  /// Replaces that, once it is optimised, with the kernel, and lists its parameters in `code`.
  llvm::Function& declare_kernel(llvm::Function& entry, MachineCode& code);

 private:
  llvm::Module& module_;
  llvm::Function& search_;
  llvm::Function& buffer_;
  llvm::Function& word_;
  std::uint32_t block_words_ = 0;
};

}  // namespace tandem::kernels

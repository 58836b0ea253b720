#include "kernels/portable/respell.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>

#include <stdexcept>

namespace tandem::kernels {

std::unique_ptr<llvm::Module> respelled(const llvm::Module& module,
                                        std::initializer_list<std::pair<std::string, std::string>> replacements) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  for (const auto& [old_part, new_part] : replacements) {
    llvm::SmallVector<llvm::StringRef> between;
    llvm::StringRef(text).split(between, old_part);
    text = llvm::join(between, new_part);
  }
  // The parser needs the names of values.
  llvm::LLVMContext& context = module.getContext();
  const bool discards_names = context.shouldDiscardValueNames();
  context.setDiscardValueNames(false);
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> result = llvm::parseAssemblyString(text, problem, context);
  context.setDiscardValueNames(discards_names);
  if (result == nullptr) {
    throw std::runtime_error(problem.getMessage().str());
  }
  return result;
}

}  // namespace tandem::kernels

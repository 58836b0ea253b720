#include "kernels/library/library.hpp"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include <cstring>

#include "kernels/library/archive.hpp"
#include "kernels/library/embedded.hpp"
#include "kernels/portable/bitcode.hpp"

namespace tandem::kernels {
namespace {

/// The shard that defines `symbol`, or null if none does.
std::unique_ptr<llvm::Module> shard_defining(std::string_view symbol, llvm::LLVMContext& context) {
  ShardOffsets offsets;
  std::memcpy(offsets.data(), library_archive().data(), sizeof offsets);
  const std::size_t index = shard_of(symbol);
  auto shard =
      read_bitcode_lazily(library_archive().substr(offsets[index], offsets[index + 1] - offsets[index]), context);
  const llvm::GlobalValue* definition = shard->getNamedValue(symbol);
  return definition != nullptr && !definition->isDeclaration() ? std::move(shard) : nullptr;
}

}  // namespace

bool library_defines(std::string_view symbol) {
  llvm::LLVMContext context;
  return shard_defining(symbol, context) != nullptr;
}

void link_library(llvm::Module& module) {
  const DiagnosedErrors errors(module.getContext());
  llvm::Linker linker(module);
  llvm::StringSet<> tried;
  std::vector<std::string> wanted;
  do {
    wanted.clear();
    for (const llvm::GlobalObject& object : module.global_objects()) {
      if (object.isDeclaration() && !object.getName().starts_with("llvm.") && tried.insert(object.getName()).second) {
        wanted.push_back(object.getName().str());
      }
    }
    for (const std::string& symbol : wanted) {
      if (auto shard = shard_defining(symbol, module.getContext())) {
        linker.linkInModule(std::move(shard), llvm::Linker::LinkOnlyNeeded);
        errors.throw_if_any();
      }
    }
  } while (!wanted.empty());
}

}  // namespace tandem::kernels

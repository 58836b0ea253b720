#include "kernels/library/library.hpp"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include <algorithm>
#include <set>

#include "kernels/library/archive.hpp"
#include "kernels/library/embedded.hpp"
#include "kernels/library/name.hpp"
#include "kernels/portable/bitcode.hpp"

namespace tandem::kernels {
namespace {

const ShardOffsets& shard_offsets() { return *reinterpret_cast<const ShardOffsets*>(library_archive().data()); }

std::string_view shard_bitcode(std::size_t shard) {
  return library_archive().substr(shard_offsets()[shard], shard_offsets()[shard + 1] - shard_offsets()[shard]);
}

bool has_name(const std::string& name) {
  const auto* first = reinterpret_cast<const std::uint64_t*>(library_archive().data() + sizeof(ShardOffsets));
  return std::binary_search(first, reinterpret_cast<const std::uint64_t*>(shard_bitcode(0).data()), hash_of(name));
}

/// Gives the module's declarations the library's names, and returns the shards that define any for the first time.
std::set<std::size_t> wanted_shards(llvm::Module& module, llvm::StringSet<>& seen) {
  std::set<std::size_t> shards;
  for (llvm::GlobalObject& object : llvm::make_early_inc_range(module.global_objects())) {
    if (!object.isDeclaration() || !seen.insert(object.getName()).second) {
      continue;
    }
    const std::string name = library_name(object.getName());
    if (!has_name(name)) {
      continue;
    }
    shards.insert(shard_of(name));
    if (llvm::GlobalValue* namesake = module.getNamedValue(name); namesake == nullptr) {
      object.setName(name);
    } else if (namesake != &object) {
      object.replaceAllUsesWith(namesake);
      object.eraseFromParent();
    }
  }
  return shards;
}

}  // namespace

bool library_defines(std::string_view symbol) { return has_name(library_name(symbol)); }

void link_library(llvm::Module& module) {
  const DiagnosedErrors errors(module.getContext());
  llvm::Linker linker(module);
  llvm::StringSet<> seen;
  for (auto shards = wanted_shards(module, seen); !shards.empty(); shards = wanted_shards(module, seen)) {
    for (const std::size_t shard : shards) {
      linker.linkInModule(read_bitcode_lazily(shard_bitcode(shard), module.getContext()), llvm::Linker::LinkOnlyNeeded);
      errors.throw_if_any();
    }
  }
}

}  // namespace tandem::kernels

// pack-library ARCHIVE LIBCLC OWN...
//
// Makes the device library's archive at build time from libclc's bitcode for NVPTX, which has nothing of that target
// but its numbering of address spaces, and from our own, which takes precedence.
#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <cmath>
#include <cstring>
#include <set>
#include <span>
#include <stdexcept>

#include "kernels/emit.hpp"
#include "kernels/library/archive.hpp"
#include "kernels/library/name.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/respell.hpp"
#include "kernels/portable/retarget.hpp"
#include "support/files.hpp"

namespace tandem::kernels {
namespace {

using Module = std::unique_ptr<llvm::Module>;

constexpr unsigned nvptx_constant_space = 4;

/// Renumbers an address space in types and in mangled names.
Module with_address_space_moved(const llvm::Module& module, unsigned from, unsigned to) {
  return respelled(module, {{fmt::format("addrspace({})", from), fmt::format("addrspace({})", to)},
                            {fmt::format("U3AS{}", from), fmt::format("U3AS{}", to)}});
}

/// The chosen definitions, and declarations of what they use.
Module part_of(const llvm::Module& module, llvm::function_ref<bool(const llvm::GlobalValue*)> is_chosen) {
  llvm::ValueToValueMapTy copies;
  Module part = llvm::CloneModule(module, copies, is_chosen);
  copies.clear();
  for (llvm::GlobalObject& object : llvm::make_early_inc_range(part->global_objects())) {
    object.removeDeadConstantUsers();
    if (object.isDeclaration() && object.use_empty()) {
      object.eraseFromParent();
    }
  }
  return part;
}

/// Lets other shards refer to what was internal, under names that no program can have.
void export_everything(llvm::Module& module, const std::string& prefix) {
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (object.hasLocalLinkage()) {
      object.setName(prefix + object.getName());
    }
    object.setComdat(nullptr);
    object.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
}

void link_into(llvm::Module& module, Module source) {
  if (llvm::Linker::linkModules(module, std::move(source))) {
    throw std::runtime_error("cannot link the device library");
  }
}

Module load(const char* path, llvm::LLVMContext& context) {
  Module module = read_bitcode(support::read_file(path), context);
  retarget_to_portable(*module);
  return module;
}

/// libclc's maths makes table indices from numbers that may be huge or NaN, and counts on the conversion to saturate as
/// it does on GPUs. LLVM's saturating intrinsic would do, but x86 runs it one lane at a time.
void saturate_conversions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::FPToSIInst>(instruction)) {
      continue;
    }
    llvm::IRBuilder<> builder(&instruction);
    llvm::Value* number = instruction.getOperand(0);
    llvm::Type* integer = instruction.getType();
    const unsigned bits = integer->getScalarSizeInBits();
    const double bound = std::ldexp(1.0, static_cast<int>(bits) - 1);
    llvm::Value* result =
        builder.CreateSelect(builder.CreateFCmpORD(number, number), builder.CreateFPToSI(number, integer),
                             llvm::Constant::getNullValue(integer));
    result = builder.CreateSelect(builder.CreateFCmpOGE(number, llvm::ConstantFP::get(number->getType(), bound)),
                                  llvm::ConstantInt::get(integer, llvm::APInt::getSignedMaxValue(bits)), result);
    result = builder.CreateSelect(builder.CreateFCmpOLT(number, llvm::ConstantFP::get(number->getType(), -bound)),
                                  llvm::ConstantInt::get(integer, llvm::APInt::getSignedMinValue(bits)), result);
    instruction.replaceAllUsesWith(result);
    instruction.eraseFromParent();
  }
}

Module load_libclc(const char* path, llvm::LLVMContext& context) {
  Module libclc = with_address_space_moved(*load(path, context), nvptx_constant_space, address_space::constant);
  export_everything(*libclc, "libclc.");
  for (llvm::Function& function : *libclc) {
    if (!function.getName().contains("convert_")) {
      saturate_conversions(function);
    }
  }
  // It has no overloads for generic pointers, but those for global ones do nothing that a generic one cannot.
  const Module on_global_pointers = part_of(*libclc, [](const llvm::GlobalValue* value) {
    const llvm::StringRef name = value->getName();
    return name.contains("U3AS1") && !name.contains("atom") && !name.contains("async");
  });
  link_into(*libclc, with_address_space_moved(*on_global_pointers, address_space::global, address_space::generic));
  return libclc;
}

/// A function of libclc's that ours replaces stays available as `libclc.` and its symbol.
void override_with(llvm::Module& library, Module own) {
  for (const llvm::Function& function : *own) {
    llvm::Function* theirs = library.getFunction(function.getName());
    if (theirs != nullptr && !theirs->isDeclaration() && !function.isDeclaration()) {
      theirs->setName("libclc." + function.getName());
      if (theirs->use_empty() && own->getFunction(theirs->getName()) == nullptr) {
        theirs->eraseFromParent();
      }
    }
  }
  link_into(library, std::move(own));
}

/// Where two symbols come to one name, the later is kept, which is ours.
void give_library_names(llvm::Module& library) {
  for (llvm::Function& function : llvm::make_early_inc_range(llvm::reverse(library))) {
    const std::string name = library_name(function.getName());
    llvm::Function* namesake = library.getFunction(name);
    if (namesake == nullptr) {
      function.setName(name);
    } else if (namesake != &function) {
      function.replaceAllUsesWith(namesake);
      function.eraseFromParent();
    }
  }
}

std::string archive_of(const llvm::Module& library) {
  ShardOffsets offsets;
  std::string archive(sizeof offsets, '\0');
  std::set<std::uint64_t> hashes;
  for (const llvm::GlobalObject& object : library.global_objects()) {
    if (!object.isDeclaration()) {
      hashes.insert(hash_of(object.getName()));
    }
  }
  for (const std::uint64_t hash : hashes) {
    archive.append(reinterpret_cast<const char*>(&hash), sizeof hash);
  }
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    offsets[shard] = archive.size();
    archive += write_bitcode(
        *part_of(library, [&](const llvm::GlobalValue* value) { return shard_of(value->getName()) == shard; }));
  }
  offsets.back() = archive.size();
  std::memcpy(archive.data(), offsets.data(), sizeof offsets);
  return archive;
}

void pack(const char* archive_path, const char* libclc_path, std::span<char*> own_paths) {
  llvm::LLVMContext context;
  Module own = load(own_paths.front(), context);
  for (const char* path : own_paths.subspan(1)) {
    link_into(*own, load(path, context));
  }
  run_passes(*own,
             "function(lower-expect,sroa),cgscc(inline,function(sroa,early-cse,instcombine,simplifycfg)),globaldce",
             nullptr);
  export_everything(*own, "library.");
  const Module library = load_libclc(libclc_path, context);
  override_with(*library, std::move(own));
  give_library_names(*library);
  verify(*library);
  support::replace_file(archive_path, archive_of(*library), 0644, /*durable=*/false);
}

}  // namespace
}  // namespace tandem::kernels

int main(int count, char** arguments) {
  if (count < 4) {
    fmt::print(stderr, "usage: pack-library ARCHIVE LIBCLC OWN...\n");
    return 2;
  }
  try {
    tandem::kernels::pack(arguments[1], arguments[2], {arguments + 3, arguments + count});
  } catch (const std::exception& error) {
    fmt::print(stderr, "pack-library: {}\n", error.what());
    return 1;
  }
}

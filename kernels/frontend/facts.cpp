#include "kernels/frontend/facts.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <cmath>
#include <map>
#include <set>

#include "kernels/compile.pb.h"
#include "kernels/frontend/call_graph.hpp"
#include "kernels/frontend/display_name.hpp"
#include "kernels/frontend/entry_point.hpp"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/footprints.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

constexpr std::uint64_t pointer_bytes = 8;

/// Of the places that hold pointers, those whose value may turn up where its origin cannot be traced.
std::set<std::uint64_t> escaping_pointers(llvm::Function& kernel, const std::set<std::uint64_t>& places,
                                          const std::vector<MemoryAccess>& accesses) {
  std::set<std::uint64_t> escaping;
  llvm::SmallPtrSet<const llvm::Instruction*, 16> at_fixed_places;
  for (const auto& [load, offset] : argument_loads(kernel)) {
    at_fixed_places.insert(load);
    if (!load->getType()->isPointerTy() || llvm::PointerMayBeCaptured(load, /*ReturnCaptures=*/true)) {
      const std::uint64_t end = offset + kernel.getDataLayout().getTypeStoreSize(load->getType());
      escaping.insert(places.lower_bound(offset - std::min(offset, pointer_bytes - 1)), places.lower_bound(end));
    }
  }
  const bool block_is_read_freely = llvm::any_of(accesses, [&](const MemoryAccess& access) {
    return access.origins.argument_block && !at_fixed_places.contains(access.instruction);
  });
  return block_is_read_freely || llvm::PointerMayBeCaptured(kernel.getArg(0), /*ReturnCaptures=*/true) ? places
                                                                                                       : escaping;
}

void find_pointers(llvm::Function& kernel, const std::set<std::uint64_t>& places, KernelFacts& facts) {
  std::map<std::uint64_t, PointerArgument> pointers;
  for (const auto& [load, offset] : argument_loads(kernel)) {
    if (load->getType()->isPointerTy() && places.contains(offset)) {
      pointers.try_emplace(offset);
    }
  }
  const auto allow = [&](const std::set<std::uint64_t>& offsets, bool reads, bool writes) {
    for (const std::uint64_t offset : offsets) {
      PointerArgument& pointer = pointers[offset];
      pointer.set_reads(pointer.reads() || reads);
      pointer.set_writes(pointer.writes() || writes);
    }
  };
  const std::vector<MemoryAccess> accesses = memory_accesses(kernel);
  for (const MemoryAccess& access : accesses) {
    allow(access.origins.arguments, access.reads, access.writes);
    if (access.origins.unknown) {
      facts.set_reads_anywhere(facts.reads_anywhere() || access.reads);
      facts.set_writes_anywhere(facts.writes_anywhere() || access.writes);
    }
  }
  // Even those that it only stores are listed, since a stream replaces them for each frame.
  allow(escaping_pointers(kernel, places, accesses), facts.reads_anywhere(), facts.writes_anywhere());
  for (auto& [offset, pointer] : pointers) {
    if (offset + pointer_bytes <= facts.argument_bytes()) {
      pointer.set_offset(offset);
      *facts.add_pointers() = pointer;
    }
  }
}

void find_arguments(llvm::Function& kernel, KernelFacts& facts) {
  const std::vector<std::uint64_t> declared = declared_pointer_offsets(kernel);
  std::set<std::uint64_t> pointer_places(declared.begin(), declared.end());
  std::set<std::pair<std::uint64_t, std::uint64_t>> integers;
  for (const auto& [load, offset] : argument_loads(kernel)) {
    const llvm::Type* type = load->getType();
    if (type->isPointerTy() && type->getPointerAddressSpace() != address_space::local) {
      pointer_places.insert(offset);
    } else if (type->isIntegerTy() && type->getIntegerBitWidth() <= 64) {
      integers.emplace(offset, llvm::divideCeil(type->getIntegerBitWidth(), 8));
    }
  }
  find_pointers(kernel, pointer_places, facts);
  for (const auto& [offset, bytes] : integers) {
    if (!pointer_places.contains(offset) && offset + bytes <= facts.argument_bytes()) {
      ScalarArgument& integer = *facts.add_integers();
      integer.set_offset(offset);
      integer.set_bytes(bytes);
    }
  }
}

bool communicates(llvm::Function& kernel) {
  const auto signals = [](const MemoryAccess& access) {
    return (access.instruction->isAtomic() || access.instruction->isVolatile()) &&
           (access.origins.unknown || !access.origins.arguments.empty());
  };
  const llvm::SyncScope::ID group = kernel.getContext().getOrInsertSyncScopeID("workgroup");
  const auto fences = [&](const llvm::Instruction& instruction) {
    const auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction);
    return fence != nullptr && fence->getSyncScopeID() != group;
  };
  return llvm::any_of(memory_accesses(kernel), signals) || llvm::any_of(llvm::instructions(kernel), fences);
}

std::uint64_t estimate_instructions(llvm::Function& kernel, const llvm::LoopInfo& loops) {
  constexpr double assumed_trips = 16;
  constexpr unsigned deepest_counted = 4;
  double instructions = 0;
  for (const llvm::BasicBlock& block : kernel) {
    instructions += block.size() * std::pow(assumed_trips, std::min(loops.getLoopDepth(&block), deepest_counted));
  }
  return static_cast<std::uint64_t>(instructions);
}

}  // namespace

void analyse_kernel(llvm::Function& kernel, const std::string& symbol, PortableKernel& portable) {
  KernelFacts& facts = *portable.mutable_facts();
  facts.set_display_name(display_name(symbol));
  facts.set_argument_bytes(kernel.getArg(0)->getDereferenceableBytes());
  find_arguments(kernel, facts);
  facts.set_observes_groups(observes_groups(kernel));
  facts.set_static_local_bytes(static_local_bytes(reach_of(kernel)));
  const llvm::DominatorTree dominators(kernel);
  facts.set_instructions(estimate_instructions(kernel, llvm::LoopInfo(dominators)));
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(kernel, back_edges);
  facts.set_has_loops(!back_edges.empty());
  facts.set_communicates(facts.print_calls_size() > 0 || communicates(kernel));
  derive_footprints(kernel, facts);
  portable.set_bitcode(write_bitcode(*kernel.getParent()));
}

}  // namespace tandem::kernels

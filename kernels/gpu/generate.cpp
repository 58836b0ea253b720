#include "kernels/gpu/generate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Endian.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/TargetParser.h>

#include <stdexcept>

#include "kernels/compile.pb.h"
#include "kernels/emit.hpp"
#include "kernels/gpu/address_spaces.hpp"
#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/entry.hpp"
#include "kernels/gpu/proposals.hpp"
#include "kernels/gpu/tiling.hpp"
#include "kernels/gpu/translation.hpp"
#include "kernels/gpu/unrolling.hpp"
#include "kernels/gpu/waves.hpp"
#include "kernels/gpu/wipe.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/specialise.hpp"

namespace tandem::kernels {
namespace {

/// How far loops are unrolled in code that is not tuned.
constexpr unsigned most_loop_copies = 32;
constexpr unsigned most_loop_instructions = 512;

std::unique_ptr<llvm::TargetMachine> machine_for(const Target& target) {
  if (target.kind() == TARGET_KIND_AMDGPU) {
    // With xnack and sramecc unspecified, the code loads in either mode.
    return make_target_machine("amdgcn-amd-amdhsa", target.architecture(), "");
  }
  // The driver compiles PTX for any later GPU, so one that LLVM has never heard of works too.
  constexpr unsigned newest_needed = 90;
  llvm::StringRef name = target.architecture();
  unsigned capability = 0;
  if (!name.consume_front("sm_") || name.getAsInteger(10, capability) || capability < oldest_nvidia_capability) {
    throw std::runtime_error(fmt::format("cannot generate PTX for '{}': it takes sm_{} or later", target.architecture(),
                                         oldest_nvidia_capability));
  }
  return make_target_machine("nvptx64-nvidia-cuda", fmt::format("sm_{}", std::min(capability, newest_needed)),
                             "+ptx78");
}

void adopt_target(llvm::Module& module, const llvm::TargetMachine& machine, const Target& target) {
  llvm::StripDebugInfo(module);
  while (!module.named_metadata_empty()) {
    module.eraseNamedMetadata(&*module.named_metadata_begin());
  }
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  if (target.kind() == TARGET_KIND_AMDGPU) {
    const std::uint32_t version = target.amd_code_object_version();
    if (version < 4 || version > 6) {
      throw std::runtime_error(fmt::format("cannot generate AMD code objects of version {}, only 4 to 6", version));
    }
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", version * 100);
  }
}

/// Makes each instruction say what only the portable form's conventions said of it.
void adapt_instructions(llvm::Function& kernel, Vendor vendor) {
  llvm::LLVMContext& context = kernel.getContext();
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    // Without a tolerance, division and square roots are correctly rounded.
    instruction.setMetadata(llvm::LLVMContext::MD_fpmath, nullptr);

    // Invariant loads go through the scalar cache on AMD GPUs and the non-coherent one on NVIDIA's.
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
        load != nullptr && load->isSimple() && load->getPointerAddressSpace() == address_space::constant) {
      load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context, {}));
    }

    const std::optional<llvm::SyncScope::ID> scope = llvm::getAtomicSyncScopeID(&instruction);
    if (scope == context.getOrInsertSyncScopeID("workgroup")) {
      llvm::setAtomicSyncScopeID(&instruction, context.getOrInsertSyncScopeID(group_scope(vendor)));
    } else if (scope == context.getOrInsertSyncScopeID("device")) {
      llvm::setAtomicSyncScopeID(&instruction, context.getOrInsertSyncScopeID(device_scope(vendor)));
    }
  }
}

/// LLVM 22's PTX back end drops the ordering of a read-modify-write, so fences have to give it.
void fence_ordered_updates(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
    if (update == nullptr) {
      continue;
    }
    const llvm::AtomicOrdering order = update->getOrdering();
    update->setOrdering(llvm::AtomicOrdering::Monotonic);
    llvm::IRBuilder<> builder(update);
    if (llvm::isReleaseOrStronger(order)) {
      builder.CreateFence(order == llvm::AtomicOrdering::Release ? llvm::AtomicOrdering::AcquireRelease : order,
                          update->getSyncScopeID());
    }
    if (llvm::isAcquireOrStronger(order)) {
      builder.SetInsertPoint(update->getNextNode());
      builder.CreateFence(llvm::AtomicOrdering::AcquireRelease, update->getSyncScopeID());
    }
  }
}

/// Returns the promises that hold for the launch that the tiled kernel needs.
Specialisation tile(llvm::Module& module, const CodeRequest& request, MachineCode& code) {
  const TiledLaunch launch = tile_kernel(module, request.specialisation(), request.tuned());
  code.set_blocks(launch.groups);
  code.mutable_block()->Add(launch.group_size.begin(), launch.group_size.end());
  Specialisation promises;
  promises.set_small_ids(true);
  *promises.mutable_group_size() = code.block();
  return promises;
}

/// Before gfx8, LLVM 22 turns a choice between two compared floats into a legacy minimum or maximum. It can crash on
/// nested ones, and pick the wrong one of two zeros. Choosing between their bits hides the pattern, and costs nothing.
void avoid_legacy_extremes(llvm::Function& entry) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(entry))) {
    auto* choice = llvm::dyn_cast<llvm::SelectInst>(&instruction);
    if (choice == nullptr || !choice->getType()->getScalarType()->isFloatTy()) {
      continue;
    }
    llvm::IRBuilder<> builder(choice);
    llvm::Type* bits = choice->getType()->getWithNewType(builder.getInt32Ty());
    llvm::Value* if_true = builder.CreateBitCast(choice->getTrueValue(), bits);
    llvm::Value* if_false = builder.CreateBitCast(choice->getFalseValue(), bits);
    choice->replaceAllUsesWith(
        builder.CreateBitCast(builder.CreateSelect(choice->getCondition(), if_true, if_false), choice->getType()));
    choice->eraseFromParent();
  }
}

/// From the kernel descriptor in an AMDGPU object file, which has them in its second word.
std::uint32_t scratch_bytes_of(const std::string& object) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object, "kernel"}));
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    if (llvm::cantFail(symbol.getName()).ends_with(".kd")) {
      const llvm::StringRef section = llvm::cantFail(llvm::cantFail(symbol.getSection())->getContents());
      return llvm::support::endian::read32le(section.data() + llvm::cantFail(symbol.getValue()) +
                                             sizeof(std::uint32_t));
    }
  }
  throw std::logic_error("the code object has no kernel descriptor");
}

std::string describe(const Layout& layout) {
  return fmt::format("; tuned to blocks of {} threads and tiles of {}", fmt::join(layout.block, " x "),
                     fmt::join(layout.tile, " x "));
}

std::string describe(const CodeRequest& request, const AddressTranslation& translation) {
  return fmt::format("{}: {}-bit ids; {} pointer arguments translated at launch{}{}", request.target().architecture(),
                     request.specialisation().small_ids() ? 32 : 64, translation.pointers_size(),
                     translation.uses_table() ? "; pointers of unknown origin are looked up in a table" : "",
                     request.has_tuned() ? describe(layout_of(request.tuned())) : "");
}

}  // namespace

void check_argument_bytes(const llvm::Function& kernel) {
  if (const std::uint64_t bytes = kernel.getParamDereferenceableBytes(0); bytes > max_gpu_argument_bytes) {
    throw std::runtime_error(
        fmt::format("the kernel's arguments take {} bytes, and a GPU allows {}", bytes, max_gpu_argument_bytes));
  }
}

MachineCode generate_gpu_code(llvm::Module& module, const CodeRequest& request) {
  const Vendor vendor = request.target().kind() == TARGET_KIND_AMDGPU ? Vendor::amd : Vendor::nvidia;
  const std::unique_ptr<llvm::TargetMachine> machine = machine_for(request.target());
  llvm::Function* kernel = module.getFunction(entry_name);
  check_argument_bytes(*kernel);
  // Specialising may remove the very calls that show it.
  const bool groups = observes_groups(*kernel) || request.has_tuned();

  MachineCode code;
  fix_contraction(*kernel, true);
  choose_halves(*kernel, true);
  Specialisation promises = request.specialisation();
  if (request.has_tuned()) {
    promises = tile(module, request, code);
  } else {
    for (const Layout& layout : propose_layouts(*kernel, promises, request.target().compute_units())) {
      code.add_layouts(&layout, sizeof layout);
    }
    specialise(*kernel, promises);
  }
  lower_sub_groups(*kernel, vendor, *machine, promises);
  *code.mutable_translation() = translate_addresses(*kernel);
  adapt_instructions(*kernel, vendor);
  if (vendor == Vendor::nvidia) {
    fence_ordered_updates(*kernel);
  }

  adopt_target(module, *machine, request.target());
  llvm::Function& entry = build_entry_point(retarget_address_spaces(*kernel, vendor), vendor, groups, promises);
  run_passes(module, "function(infer-address-spaces)", machine.get());
  if (!request.has_tuned()) {
    // The simplifying half of the next pipeline.
    run_passes(module, "thinlto-pre-link<O3>", machine.get());
    request_unrolling(entry, most_loop_copies, most_loop_instructions);
  } else if (vendor == Vendor::nvidia && layout_of(request.tuned()).load_ahead != 0) {
    // Otherwise the driver saves registers by loading late.
    entry.addFnAttr("nvvm.minctasm", "1");
  }
  run_passes(module, "default<O3>", machine.get());
  if (vendor == Vendor::amd) {
    // The back end would do the last step itself, but LLVM 22 loses a phi's value in it unless edges are split first.
    run_passes(module, "function(lower-switch,break-crit-edges,fix-irreducible)", machine.get());
    if (llvm::AMDGPU::getIsaVersion(machine->getTargetCPU()).Major < 8) {
      avoid_legacy_extremes(entry);
    }
    wipe_registers(entry, request.wiped_registers(), *machine);
  }

  const bool has_private_arrays = llvm::any_of(entry.getEntryBlock(), llvm::IsaPred<llvm::AllocaInst>);
  const std::string emitted = emit_code(module, *machine);
  // Spilling needs scratch memory, and HIP 5 and 6 abort if they cannot get that.
  if (vendor == Vendor::amd && request.has_tuned() && !has_private_arrays && scratch_bytes_of(emitted) > 0) {
    throw UnsuitableLayout("the layout would spill registers");
  }
  code.set_binary(vendor == Vendor::amd ? link_shared_object(emitted) : emitted);
  code.set_report(describe(request, code.translation()));
  return code;
}

}  // namespace tandem::kernels

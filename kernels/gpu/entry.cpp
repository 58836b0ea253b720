#include "kernels/gpu/entry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/AMDGPUAddrSpace.h>

#include <array>
#include <functional>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "kernels/compile.pb.h"
#include "kernels/gpu/arguments.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

namespace intrinsic = llvm::Intrinsic;

/// Both vendors' parameter segments are aligned to this, and promise no more.
constexpr llvm::Align parameter_alignment = llvm::Align::Constant<16>();

struct HardwareIds {
  std::array<intrinsic::ID, 3> thread;
  std::array<intrinsic::ID, 3> block;
};

constexpr HardwareIds amd_ids{
    {intrinsic::amdgcn_workitem_id_x, intrinsic::amdgcn_workitem_id_y, intrinsic::amdgcn_workitem_id_z},
    {intrinsic::amdgcn_workgroup_id_x, intrinsic::amdgcn_workgroup_id_y, intrinsic::amdgcn_workgroup_id_z}};

constexpr HardwareIds nvidia_ids{
    {intrinsic::nvvm_read_ptx_sreg_tid_x, intrinsic::nvvm_read_ptx_sreg_tid_y, intrinsic::nvvm_read_ptx_sreg_tid_z},
    {intrinsic::nvvm_read_ptx_sreg_ctaid_x, intrinsic::nvvm_read_ptx_sreg_ctaid_y,
     intrinsic::nvvm_read_ptx_sreg_ctaid_z}};

class EntryBuilder {
 public:
  EntryBuilder(llvm::Function& body, Vendor vendor, bool observes_groups, const Specialisation& promises)
      : body_(body),
        module_(*body.getParent()),
        context_(body.getContext()),
        builder_(context_),
        vendor_(vendor),
        observes_groups_(observes_groups),
        fixed_block_(observes_groups && promises.group_size_size() == 3),
        promises_(promises),
        id_type_(promises.small_ids() ? builder_.getInt32Ty() : builder_.getInt64Ty()) {}

  llvm::Function& run() && {
    declare();
    limit_block_size();
    write_prologue();
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*entry_))) {
      if (const auto call = as_builtin_call(instruction)) {
        builder_.SetInsertPoint(&instruction);
        if (llvm::Value* result = lower(*call)) {
          keep_range(llvm::cast<llvm::CallInst>(instruction), result);
          instruction.replaceAllUsesWith(result);
        }
        instruction.eraseFromParent();
      }
    }
    return *entry_;
  }

 private:
  [[nodiscard]] bool amd() const { return vendor_ == Vendor::amd; }
  [[nodiscard]] bool opencl() const { return vendor_ == Vendor::opencl; }

  llvm::Value* call_opencl(const char* mangled_name, llvm::Type* result, unsigned argument) {
    auto* function = llvm::cast<llvm::Function>(
        module_.getOrInsertFunction(mangled_name, result, builder_.getInt32Ty()).getCallee());
    function->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    function->setDoesNotThrow();
    result->isVoidTy() ? function->setConvergent() : function->setDoesNotAccessMemory();
    llvm::CallInst* call = builder_.CreateCall(function, builder_.getInt32(argument));
    call->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    return call;
  }

  void declare() {
    llvm::Type* parameter = builder_.getPtrTy(amd() ? unsigned{llvm::AMDGPUAS::CONSTANT_ADDRESS} : 0U);
    entry_ = llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), {parameter, parameter}, false),
                                    llvm::GlobalValue::ExternalLinkage, entry_name, module_);
    entry_->setConvergent();
    entry_->setDoesNotThrow();
    if (opencl()) {
      return;
    }
    entry_->setCallingConv(amd() ? llvm::CallingConv::AMDGPU_KERNEL : llvm::CallingConv::PTX_Kernel);
    pass_by_value(0, body_.getParamDereferenceableBytes(0));
    pass_by_value(1, sizeof(GpuSlice));
    if (amd()) {
      entry_->setVisibility(llvm::GlobalValue::ProtectedVisibility);
      // A launch that lists a hostcall buffer fails without PCIe atomics.
      entry_->addFnAttr("amdgpu-no-hostcall-ptr");
      entry_->addFnAttr("uniform-work-group-size", "true");
    }
  }

  void pass_by_value(unsigned parameter, std::uint64_t bytes) {
    llvm::Type* type = llvm::ArrayType::get(builder_.getInt8Ty(), bytes);
    llvm::AttrBuilder attributes(context_);
    attributes.addAlignmentAttr(parameter_alignment);
    if (amd()) {
      attributes.addByRefAttr(type);
    } else {
      attributes.addByValAttr(type).addAttribute("nvvm.grid_constant");
    }
    entry_->addParamAttrs(parameter, attributes);
  }

  /// The register allocator budgets for the largest block that it is told of.
  void limit_block_size() {
    const auto& fixed = promises_.group_size();
    const std::uint32_t threads = fixed_block_ ? std::accumulate(fixed.begin(), fixed.end(), 1U, std::multiplies())
                                  : observes_groups_ ? max_gpu_group_size
                                                     : max_free_block_size;
    if (vendor_ == Vendor::nvidia) {
      if (fixed_block_) {
        entry_->addFnAttr("nvvm.reqntid", fmt::to_string(fmt::join(fixed, ",")));
      } else {
        entry_->addFnAttr("nvvm.maxntid", fmt::to_string(threads));
      }
      return;
    }
    entry_->addFnAttr("amdgpu-flat-work-group-size", fmt::format("{},{}", fixed_block_ ? threads : 1, threads));
    if (fixed_block_) {
      llvm::SmallVector<llvm::Metadata*> extents;
      for (const std::uint32_t extent : fixed) {
        extents.push_back(llvm::ConstantAsMetadata::get(builder_.getInt32(extent)));
      }
      entry_->setMetadata("reqd_work_group_size", llvm::MDNode::get(context_, extents));
    }
  }

  /// Works out where the thread stands, and runs the body unless that is beyond the slice.
  void write_prologue() {
    auto* prologue = llvm::BasicBlock::Create(context_, "prologue", entry_);
    llvm::BasicBlock& start = body_.getEntryBlock();
    entry_->splice(entry_->end(), &body_);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(start)) {
      if (llvm::isa<llvm::AllocaInst>(instruction)) {
        instruction.moveBefore(*prologue, prologue->end());
      }
    }
    builder_.SetInsertPoint(prologue);
    body_.getArg(0)->replaceAllUsesWith(builder_.CreateAddrSpaceCast(entry_->getArg(0), body_.getArg(0)->getType()));
    body_.eraseFromParent();

    llvm::Value* inside = builder_.getTrue();
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      inside = builder_.CreateAnd(inside, locate(dimension));
    }
    auto* beyond = llvm::BasicBlock::Create(context_, "beyond", entry_);
    builder_.CreateCondBr(inside, &start, beyond);
    builder_.SetInsertPoint(beyond);
    builder_.CreateRetVoid();
  }

  /// Sets the thread's ids in one dimension, and returns whether it has a work-item there.
  llvm::Value* locate(unsigned dimension) {
    const HardwareIds& hardware = amd() ? amd_ids : nvidia_ids;
    const auto read = [&](const char* in_opencl, intrinsic::ID otherwise) {
      return builder_.CreateZExtOrTrunc(
          opencl() ? call_opencl(in_opencl, builder_.getInt64Ty(), dimension) : builder_.CreateIntrinsic(otherwise, {}),
          id_type_);
    };
    llvm::Value* thread = read("_Z12get_local_idj", hardware.thread[dimension]);
    llvm::Value* block = read("_Z12get_group_idj", hardware.block[dimension]);
    llvm::Value* begin = slice_field(offsetof(GpuSlice, begin), dimension);
    const auto first_of = [&](llvm::Value* index) { return builder_.CreateNUWMul(index, block_size(dimension)); };
    if (observes_groups_) {
      local_ids_[dimension] = thread;
      group_ids_[dimension] = builder_.CreateNUWAdd(begin, block);
      item_ids_[dimension] = builder_.CreateNUWAdd(first_of(group_ids_[dimension]), thread);
      return builder_.getTrue();
    }
    item_ids_[dimension] = builder_.CreateNUWAdd(builder_.CreateNUWAdd(first_of(block), thread), begin);
    return builder_.CreateICmpULT(item_ids_[dimension], slice_field(offsetof(GpuSlice, end), dimension));
  }

  /// Reads the low half where that holds the whole value.
  llvm::Value* slice_field(std::size_t offset, unsigned dimension, llvm::Type* type = nullptr) {
    llvm::Value* place =
        builder_.CreateInBoundsPtrAdd(entry_->getArg(1), builder_.getInt64(offset + dimension * sizeof(std::uint64_t)));
    llvm::LoadInst* load = builder_.CreateAlignedLoad(type != nullptr ? type : id_type_, place, llvm::Align(8));
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context_, {}));
    return load;
  }

  llvm::Value* block_size(unsigned dimension) {
    return fixed_block_ ? llvm::ConstantInt::get(id_type_, promises_.group_size(static_cast<int>(dimension)))
                        : slice_field(offsetof(GpuSlice, block_size), dimension);
  }

  /// Passes on the bound that `specialise` put on a built-in, where the types do not imply it.
  void keep_range(const llvm::CallInst& call, llvm::Value* result) {
    const std::optional<llvm::ConstantRange> range = call.getRange();
    if (range && range->getUnsignedMax().ult(std::numeric_limits<std::int32_t>::max() - 1)) {
      builder_.CreateAssumption(builder_.CreateICmpULE(result, builder_.getInt(range->getUnsignedMax())));
    }
  }

  /// Null for a built-in with no result.
  llvm::Value* lower(BuiltinCall call) {
    const unsigned dimension = call.dimension;
    const auto widen = [&](llvm::Value* id) { return builder_.CreateZExt(id, builder_.getInt64Ty(), "", true); };
    const auto offset = [&]() -> llvm::Value* {
      return promises_.small_ids() ? builder_.getInt32(0) : slice_field(offsetof(GpuSlice, global_offset), dimension);
    };
    switch (call.builtin) {
      case Builtin::global_id:
        return widen(builder_.CreateAdd(item_ids_[dimension], offset()));
      case Builtin::local_id:
        return widen(local_ids_[dimension]);
      case Builtin::group_id:
        return widen(group_ids_[dimension]);
      case Builtin::global_size:
        return widen(slice_field(offsetof(GpuSlice, global_size), dimension));
      case Builtin::group_size:
        return widen(block_size(dimension));
      case Builtin::group_count:
        return widen(slice_field(offsetof(GpuSlice, group_count), dimension));
      case Builtin::global_offset:
        return widen(offset());
      case Builtin::dimensions:
        return slice_field(offsetof(GpuSlice, dimensions), 0, builder_.getInt32Ty());
      case Builtin::local_memory:
        return launch_local_memory();
      case Builtin::barrier:
        barrier();
        return nullptr;
      default:
        throw std::logic_error("a sub-group call was not lowered");
    }
  }

  /// Both back ends place an external array of no size after the kernel's own local variables.
  llvm::Value* launch_local_memory() {
    if (local_memory_ == nullptr) {
      local_memory_ = new llvm::GlobalVariable(module_, llvm::ArrayType::get(builder_.getInt8Ty(), 0), false,
                                               llvm::GlobalValue::ExternalLinkage, nullptr, launch_local_memory_name,
                                               nullptr, llvm::GlobalValue::NotThreadLocal, address_space::local);
      local_memory_->setAlignment(llvm::Align(block_alignment));
    }
    return local_memory_;
  }

  void barrier() {
    if (constexpr unsigned local_and_global_memory = 3; opencl()) {
      call_opencl("_Z7barrierj", builder_.getVoidTy(), local_and_global_memory);
      return;
    }
    if (!amd()) {
      builder_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder_.getInt32(0)});
      return;
    }
    const llvm::SyncScope::ID scope = context_.getOrInsertSyncScopeID(group_scope(vendor_));
    builder_.CreateFence(llvm::AtomicOrdering::Release, scope);
    builder_.CreateIntrinsic(intrinsic::amdgcn_s_barrier, {});
    builder_.CreateFence(llvm::AtomicOrdering::Acquire, scope);
  }

  llvm::Function& body_;
  llvm::Module& module_;
  llvm::LLVMContext& context_;
  llvm::IRBuilder<> builder_;
  Vendor vendor_;
  bool observes_groups_;
  bool fixed_block_;
  const Specialisation& promises_;
  /// 32 bits where every id and size fits in 31.
  llvm::IntegerType* id_type_;

  llvm::Function* entry_ = nullptr;
  llvm::GlobalVariable* local_memory_ = nullptr;
  std::array<llvm::Value*, 3> local_ids_{};
  std::array<llvm::Value*, 3> group_ids_{};
  /// Without the global offset.
  std::array<llvm::Value*, 3> item_ids_{};
};

}  // namespace

llvm::Function& build_entry_point(llvm::Function& body, Vendor vendor, bool observes_groups,
                                  const Specialisation& promises) {
  return EntryBuilder(body, vendor, observes_groups, promises).run();
}

}  // namespace tandem::kernels

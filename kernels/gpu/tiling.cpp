#include "kernels/gpu/tiling.hpp"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <cstring>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "kernels/emit.hpp"
#include "kernels/gpu/addresses.hpp"
#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gathering.hpp"
#include "kernels/gpu/interior.hpp"
#include "kernels/gpu/jam.hpp"
#include "kernels/gpu/unrolling.hpp"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/specialise.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;
using Ids = std::array<Value*, 3>;

constexpr unsigned most_unrolled_instructions = 2048;
/// More would take long to compile, and more registers than a thread has.
constexpr std::uint64_t most_jammed_instructions = 6000;
constexpr std::uint64_t most_units = std::uint64_t{1} << 30;

void require(bool condition) {
  if (!condition) {
    throw UnsuitableLayout("the layout does not suit the kernel");
  }
}

template <typename Numbers>
Triple triple_of(const Numbers& numbers) {
  require(numbers.size() == 3 && all_of(numbers, [](std::uint64_t number) { return number <= most_units; }));
  return {static_cast<std::uint32_t>(numbers[0]), static_cast<std::uint32_t>(numbers[1]),
          static_cast<std::uint32_t>(numbers[2])};
}

/// The kernel as `void (arguments, unit x, y, z, local x, y, z)`, with 32-bit ids.
struct Body {
  Function* function;

  [[nodiscard]] Argument* unit(unsigned dimension) const { return function->getArg(1 + dimension); }
  [[nodiscard]] Argument* local(unsigned dimension) const { return function->getArg(4 + dimension); }

  static void bound(Argument* id, std::uint32_t begin, std::uint32_t end) {
    id->addAttr(Attribute::get(id->getContext(), Attribute::Range, ConstantRange(APInt(32, begin), APInt(32, end))));
  }
};

/// The frame in boxes: whole planes, then whole rows, then the ends of rows.
SmallVector<Units> frame_of(Units box, const Units& interior) {
  SmallVector<Units> slabs;
  for (const unsigned dimension : {2, 1, 0}) {
    slabs.emplace_back(box).end[dimension] = interior.begin[dimension];
    slabs.emplace_back(box).begin[dimension] = interior.end[dimension];
    box.begin[dimension] = interior.begin[dimension];
    box.end[dimension] = interior.end[dimension];
  }
  erase_if(slabs, [](const Units& slab) { return volume(slab.extent()) == 0; });
  return slabs;
}

class Tiler {
 public:
  Tiler(Module& module, const Specialisation& promises, const TunedLaunch& launch)
      : module_(module),
        kernel_(*module.getFunction(entry_name)),
        builder_(module.getContext()),
        promises_(promises),
        launch_(launch),
        layout_(layout_of(launch)),
        in_groups_(observes_groups(kernel_)),
        group_(in_groups_ ? triple_of(promises.group_size()) : Triple{1, 1, 1}),
        units_in_block_(in_groups_ ? Triple{1, 1, 1} : layout_.block),
        box_{triple_of(launch.begin()), triple_of(launch.end())} {
    require(promises.small_ids() && promises.global_size_size() == 3 && volume(box_.extent()) - 1 < most_units);
    require(units_in_block_[0] % layout_.spacing == 0);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      require(box_.begin[dimension] < box_.end[dimension]);
      require(!in_groups_ || group_[dimension] % layout_.block[dimension] == 0);
    }
  }

  TiledLaunch run() && {
    const std::set<std::uint64_t> aligned = aligned_arguments();
    specialise(kernel_, promises_);
    const Body plain = take_body();
    flatten_short_loops(module_);
    merge_work_items(plain);

    ValueToValueMapTy unused;
    const Body tiled{CloneFunction(plain.function, unused)};
    const Units interior = make_tiled(tiled);
    const TiledLaunch result = write_kernel(plain, tiled, interior);

    const std::string tidy = "early-cse<memssa>,instcombine,simplifycfg";
    inline_body(plain);
    inline_body(tiled);
    run_passes(module_, "globaldce,function(correlated-propagation," + tidy + ")", nullptr);
    relate_addresses(kernel_, aligned);
    run_passes(module_, "function(" + tidy + ",loop-mssa(licm))", nullptr);
    request_unrolling(kernel_, layout_.unroll, most_unrolled_instructions);
    run_passes(module_, "function(loop-unroll<O2>," + tidy + ",loop-simplify)", nullptr);
    relate_addresses(kernel_, aligned);
    if (layout_.load_ahead != 0) {
      load_ahead(kernel_);
      run_passes(module_, "function(" + tidy + ")", nullptr);
      relate_addresses(kernel_, aligned);
    }
    if (layout_.gathers_updates != 0 && promises_.distinct_pointers()) {
      gather_updates(kernel_, result.group_size, aligned);
    }
    run_passes(module_, "function(early-cse<memssa>,adce)", nullptr);
    return result;
  }

 private:
  /// The promise covers the pointers that the kernel's facts list, and not those that specialising brings to light.
  std::set<std::uint64_t> aligned_arguments() {
    std::set<std::uint64_t> offsets;
    if (launch_.aligned_pointers()) {
      for (const MemoryAccess& access : memory_accesses(kernel_)) {
        offsets.insert(access.origins.arguments.begin(), access.origins.arguments.end());
      }
    }
    return offsets;
  }

  Body take_body() {
    SmallVector<Type*> parameters(7, builder_.getInt32Ty());
    parameters[0] = kernel_.getArg(0)->getType();
    const Body body{Function::Create(FunctionType::get(builder_.getVoidTy(), parameters, false),
                                     GlobalValue::InternalLinkage, "body", module_)};
    body.function->setConvergent();
    body.function->splice(body.function->end(), &kernel_);
    kernel_.getArg(0)->replaceAllUsesWith(body.function->getArg(0));
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Body::bound(body.unit(dimension), box_.begin[dimension], box_.end[dimension]);
      Body::bound(body.local(dimension), 0, group_[dimension]);
    }
    for (Instruction& instruction : make_early_inc_range(instructions(*body.function))) {
      const std::optional<BuiltinCall> call = as_builtin_call(instruction);
      builder_.SetInsertPoint(&instruction);
      if (Value* value = call ? from_parameters(*call, body) : nullptr) {
        instruction.replaceAllUsesWith(value);
        instruction.eraseFromParent();
      }
    }
    for (GlobalVariable& variable : module_.globals()) {
      variable.setAlignment(std::max(variable.getPointerAlignment(module_.getDataLayout()), Align(wide_access_bytes)));
    }
    return body;
  }

  /// Null for a built-in that stays.
  Value* from_parameters(BuiltinCall call, const Body& body) {
    const auto widen = [&](Value* id) { return builder_.CreateZExt(id, builder_.getInt64Ty(), "", true); };
    switch (call.builtin) {
      case Builtin::global_id:
        return widen(in_groups_
                         ? scale_and_add(body.unit(call.dimension), group_[call.dimension], body.local(call.dimension))
                         : body.unit(call.dimension));
      case Builtin::group_id:
        return widen(body.unit(call.dimension));
      case Builtin::local_id:
        return widen(body.local(call.dimension));
      case Builtin::local_memory:
        return launch_local_memory();
      default:
        return nullptr;
    }
  }

  /// As a variable, so that jammed groups get one each.
  Value* launch_local_memory() {
    if (local_memory_ == nullptr) {
      Type* type = ArrayType::get(builder_.getInt8Ty(), std::max(launch_.local_bytes(), 1U));
      local_memory_ = new GlobalVariable(module_, type, false, GlobalValue::InternalLinkage, PoisonValue::get(type),
                                         "local", nullptr, GlobalValue::NotThreadLocal, address_space::local);
      local_memory_->setAlignment(Align(block_alignment));
    }
    return local_memory_;
  }

  [[nodiscard]] std::uint32_t items_in_thread(unsigned dimension) const {
    return in_groups_ ? group_[dimension] / layout_.block[dimension] : 1;
  }

  // Here and below, the first dimension is jammed last, so that the accesses that may join lie side by side.
  void merge_work_items(const Body& body) {
    for (const unsigned dimension : {2, 1, 0}) {
      const std::uint32_t items = items_in_thread(dimension);
      require(items == 1 ||
              (can_jam(*body.function) && body.function->getInstructionCount() * items <= most_jammed_instructions));
      jam(*body.local(dimension), items, 1, Neighbours::work_items);
      Body::bound(body.local(dimension), 0, group_[dimension] - items + 1);
    }
  }

  [[nodiscard]] std::uint32_t spacing(unsigned dimension) const { return dimension == 0 ? layout_.spacing : 1; }
  /// A row of tiles that interlock covers this many units without a gap.
  [[nodiscard]] std::uint32_t pitch(unsigned dimension) const { return layout_.tile[dimension] * spacing(dimension); }

  /// Returns the units that the body can now run.
  Units make_tiled(const Body& body) {
    require(volume(layout_.tile) == 1 || can_jam(*body.function));
    Units interior = confine_to_interior({body.unit(0), body.unit(1), body.unit(2)}, box_);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      interior.begin[dimension] = alignTo(interior.begin[dimension], pitch(dimension));
      interior.end[dimension] = alignDown(interior.end[dimension], pitch(dimension));
      require(interior.begin[dimension] < interior.end[dimension]);
      Body::bound(body.unit(dimension), interior.begin[dimension], interior.end[dimension]);
    }
    // Loops that were clamped have a fixed count now.
    flatten_short_loops(module_);
    require(volume(layout_.tile) == 1 ||
            body.function->getInstructionCount() * volume(layout_.tile) <= most_jammed_instructions);
    for (const unsigned dimension : {2, 1, 0}) {
      const std::uint32_t count = layout_.tile[dimension];
      jam(*body.unit(dimension), count, spacing(dimension), in_groups_ ? Neighbours::groups : Neighbours::work_items);
      Body::bound(body.unit(dimension), interior.begin[dimension],
                  interior.end[dimension] - (count - 1) * spacing(dimension));
    }
    return interior;
  }

  TiledLaunch write_kernel(const Body& plain, const Body& tiled, const Units& interior) {
    const SmallVector<Units> frame = frame_of(box_, interior);
    const std::uint32_t frame_units = volume(box_.extent()) - volume(interior.extent());
    const std::uint32_t frame_blocks = divideCeil(frame_units, volume(units_in_block_));
    // Blocks start at multiples of their own extent, so that waves keep to whole cache lines.
    Units blocks{};
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      const std::uint32_t covered = units_in_block_[dimension] * layout_.tile[dimension];
      blocks.begin[dimension] = interior.begin[dimension] / covered;
      blocks.end[dimension] = divideCeil(interior.end[dimension], covered);
    }
    const TiledLaunch result{
        static_cast<std::uint32_t>(frame_blocks + volume(blocks.extent())),
        in_groups_ ? layout_.block : Triple{static_cast<std::uint32_t>(volume(layout_.block)), 1, 1}};

    builder_.SetInsertPoint(new_block());
    Value* block = id(Builtin::group_id, 0, result.groups);
    Value* thread = in_groups_ ? builder_.getInt32(0) : id(Builtin::local_id, 0, result.group_size[0]);
    BasicBlock* in_frame = new_block();
    BasicBlock* in_interior = new_block();
    builder_.CreateCondBr(builder_.CreateICmpULT(block, builder_.getInt32(frame_blocks)), in_frame, in_interior);

    builder_.SetInsertPoint(in_frame);
    Value* index = scale_and_add(block, volume(units_in_block_), thread);
    call_if(builder_.CreateICmpULT(index, builder_.getInt32(frame_units)), plain, locate_in_frame(index, frame));

    builder_.SetInsertPoint(in_interior);
    const Ids first =
        locate_tile(locate(builder_.CreateNUWSub(block, builder_.getInt32(frame_blocks)), blocks), thread);
    Value* inside = builder_.getTrue();
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Value* offset = builder_.CreateSub(first[dimension], builder_.getInt32(interior.begin[dimension]));
      inside =
          builder_.CreateAnd(inside, builder_.CreateICmpULT(offset, builder_.getInt32(interior.extent()[dimension])));
    }
    call_if(inside, tiled, first);
    return result;
  }

  /// The coordinates of a box's `index`th cell.
  Ids locate(Value* index, const Units& box) {
    Ids ids{};
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Value* extent = builder_.getInt32(box.extent()[dimension]);
      ids[dimension] = builder_.CreateAdd(builder_.CreateURem(index, extent), builder_.getInt32(box.begin[dimension]));
      index = builder_.CreateUDiv(index, extent);
    }
    return ids;
  }

  Ids locate_in_frame(Value* index, ArrayRef<Units> frame) {
    Ids ids{index, index, index};
    std::uint32_t earlier = 0;
    for (const Units& slab : frame) {
      Value* reached = builder_.CreateICmpUGE(index, builder_.getInt32(earlier));
      const Ids within = locate(builder_.CreateSub(index, builder_.getInt32(earlier)), slab);
      for (unsigned dimension = 0; dimension < 3; ++dimension) {
        ids[dimension] = builder_.CreateSelect(reached, within[dimension], ids[dimension]);
      }
      earlier += volume(slab.extent());
    }
    return ids;
  }

  /// The first unit of a thread's tile.
  Ids locate_tile(const Ids& block, Value* thread) {
    Ids first = locate(thread, {{}, units_in_block_});
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Value* tile = scale_and_add(block[dimension], units_in_block_[dimension], first[dimension]);
      Value* apart = builder_.getInt32(spacing(dimension));
      first[dimension] =
          scale_and_add(builder_.CreateUDiv(tile, apart), pitch(dimension), builder_.CreateURem(tile, apart));
    }
    return first;
  }

  void call_if(Value* condition, const Body& body, const Ids& unit) {
    BasicBlock* call = new_block();
    BasicBlock* end = new_block();
    builder_.CreateCondBr(condition, call, end);
    builder_.SetInsertPoint(call);
    SmallVector<Value*> arguments{kernel_.getArg(0)};
    append_range(arguments, unit);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Value* thread = in_groups_ ? id(Builtin::local_id, dimension, layout_.block[dimension]) : builder_.getInt32(0);
      arguments.push_back(scale_and_add(thread, items_in_thread(dimension), builder_.getInt32(0)));
    }
    builder_.CreateCall(body.function, arguments);
    builder_.CreateBr(end);
    builder_.SetInsertPoint(end);
    builder_.CreateRetVoid();
  }

  static void inline_body(const Body& body) {
    InlineFunctionInfo unused;
    InlineFunction(*cast<CallBase>(body.function->user_back()), unused, false, nullptr, /*InsertLifetime=*/false);
    body.function->eraseFromParent();
  }

  Value* id(Builtin builtin, unsigned dimension, std::uint32_t count) {
    CallInst* call = builder_.CreateCall(&declare_builtin(module_, builtin), {builder_.getInt32(dimension)});
    call->addRangeRetAttr(ConstantRange(APInt(64, 0), APInt(64, count)));
    return builder_.CreateTrunc(call, builder_.getInt32Ty(), "", true, true);
  }

  Value* scale_and_add(Value* value, std::uint32_t factor, Value* addend) {
    return builder_.CreateAdd(builder_.CreateMul(value, builder_.getInt32(factor), "", true, true), addend, "", true,
                              true);
  }

  BasicBlock* new_block() { return BasicBlock::Create(module_.getContext(), "", &kernel_); }

  Module& module_;
  Function& kernel_;
  IRBuilder<> builder_;
  const Specialisation& promises_;
  const TunedLaunch& launch_;
  const Layout layout_;
  const bool in_groups_;
  const Triple group_;
  /// Before tiling multiplies them.
  const Triple units_in_block_;
  const Units box_;
  GlobalVariable* local_memory_ = nullptr;
};

}  // namespace

Layout layout_of(const TunedLaunch& launch) {
  const std::string& bytes = launch.layout();
  Layout layout;
  require(bytes.size() == sizeof layout);
  std::memcpy(&layout, bytes.data(), sizeof layout);
  require(volume(layout.tile) > 0 && volume(layout.block) > 0 && volume(layout.block) <= max_gpu_group_size &&
          layout.unroll > 0 && layout.spacing > 0 && layout.block[0] % layout.spacing == 0);
  return layout;
}

TiledLaunch tile_kernel(Module& module, const Specialisation& promises, const TunedLaunch& launch) {
  return Tiler(module, promises, launch).run();
}

}  // namespace tandem::kernels

#include "kernels/cpu/entry.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "kernels/abi.hpp"
#include "kernels/cpu/body.hpp"
#include "kernels/cpu/building.hpp"
#include "kernels/cpu/outputs.hpp"
#include "kernels/cpu/per_lane.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// A call with fewer work-items than this is over before a large table of deferred updates has paid for itself.
constexpr std::uint64_t long_call_items = 8192;
constexpr std::uint64_t max_unrolled_tiles = 16;
constexpr unsigned max_unrolled_region_instructions = 64;

using Triple = std::array<Value*, 3>;

struct Bounds {
  Triple begin;
  Triple end;
};

class EntryBuilder {
 public:
  EntryBuilder(const EntryParts& parts, Function& entry)
      : parts_(parts), entry_(entry), builder_(BasicBlock::Create(entry.getContext(), "entry", &entry)) {
    arguments_.fill(builder_.getInt64(0));
    Value* scratch = entry.getArg(3);
    const auto pass = [&](Parameter which, Value* base, std::uint64_t offset) {
      argument(which) =
          builder_.CreateAddrSpaceCast(builder_.CreateInBoundsPtrAdd(base, builder_.getInt64(offset)),
                                       parameter(*parts.regions.front().whole.function, which)->getType());
    };
    pass(Parameter::arguments, entry.getArg(0), 0);
    pass(Parameter::geometry, entry.getArg(1), 0);
    pass(Parameter::local_variables, scratch, 0);
    pass(Parameter::slot_memory, scratch, parts.scratch.local_variable_bytes);
    pass(Parameter::local_bytes, scratch, parts.scratch.bytes());
    for (const Parameter which : {Parameter::uniforms_in, Parameter::uniforms_out}) {
      argument(which) = new_variable(builder_, ArrayType::get(builder_.getInt64Ty(), parts.uniform_bytes / 8));
    }
    argument(Parameter::slot_count) = builder_.getInt64(parts.scratch.slot_count);
  }

  /// Returns the test of whether the call is a long one.
  Instruction* build() {
    Bounds box{};
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      box.begin[dimension] = load_box(offsetof(Box, begin), dimension);
      box.end[dimension] = load_box(offsetof(Box, end), dimension);
    }
    Value* items = builder_.getInt64(1);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      items = builder_.CreateMul(builder_.CreateSub(box.end[dimension], box.begin[dimension]), items);
      items = builder_.CreateMul(items, builder_.getInt64(parts_.group_size ? (*parts_.group_size)[dimension] : 1));
    }
    auto* is_long = cast<Instruction>(builder_.CreateICmpUGE(items, builder_.getInt64(long_call_items)));
    if (parts_.group_size) {
      loop(box, Parameter::group_0, 2,
           [&] { loop(box, Parameter::group_0, 1, [&] { loop(box, Parameter::group_0, 0, [&] { run_group(); }); }); });
    } else {
      run_bands(parts_.regions.front(), box);
    }
    builder_.CreateRetVoid();
    return is_long;
  }

 private:
  Value*& argument(Parameter which) { return arguments_[static_cast<unsigned>(which)]; }

  Value* load_box(std::size_t corner, unsigned dimension) {
    Value* address = builder_.CreateInBoundsPtrAdd(entry_.getArg(2), builder_.getInt64(corner + (dimension * 8)));
    return builder_.CreateLoad(builder_.getInt64Ty(), address);
  }

  void loop(const Bounds& bounds, Parameter first, unsigned dimension, function_ref<void()> body, unsigned step = 1) {
    emit_for(builder_, bounds.begin[dimension], bounds.end[dimension], step, [&](Value* index) {
      argument(first + dimension) = index;
      body();
    });
  }

  void run_group() {
    Bounds group{};
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      group.begin[dimension] = builder_.getInt64(0);
      group.end[dimension] = builder_.getInt64((*parts_.group_size)[dimension]);
    }
    SmallVector<BasicBlock*> starts;
    for (std::size_t index = 0; index < parts_.regions.size(); ++index) {
      starts.push_back(new_block(builder_, "region"));
    }
    BasicBlock* done = new_block(builder_, "group.end");
    builder_.CreateBr(starts.front());
    Value* next = argument(Parameter::uniforms_out);
    for (auto [code, start] : zip_equal(parts_.regions, starts)) {
      builder_.SetInsertPoint(start);
      builder_.CreateMemCpy(argument(Parameter::uniforms_in), Align(8), next, Align(8), parts_.uniform_bytes);
      builder_.CreateStore(builder_.getInt64(0), next);
      run_tiles(code, group);
      ArrayRef<unsigned> successors = code.region.successors;
      BasicBlock* otherwise = code.region.can_return || successors.empty() ? done : starts[successors.consume_front()];
      SwitchInst* choice = builder_.CreateSwitch(builder_.CreateLoad(builder_.getInt64Ty(), next), otherwise);
      for (const unsigned successor : successors) {
        choice->addCase(builder_.getInt64(successor), starts[successor]);
      }
    }
    builder_.SetInsertPoint(done);
  }

  Value* call(Function* function) {
    Value* slot = builder_.getInt64(0);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      if (const std::uint64_t step = parts_.slot_steps[dimension]) {
        slot = builder_.CreateNSWAdd(
            builder_.CreateNSWMul(argument(Parameter::id_0 + dimension), builder_.getInt64(step)), slot);
      }
    }
    argument(Parameter::slot) = slot;
    return builder_.CreateCall(function, arguments_);
  }

  /// Runs one tile's worth of ids a vector at a time.
  void run_vectors(const RegionCode& code, const Bounds& bounds, unsigned row_axis) {
    const Tile& tile = code.whole.tile;
    const auto saved = arguments_;
    Bounds inside = bounds;
    for (const auto& [axis, size] : {std::pair(tile.axes.lanes, tile.width()), std::pair(row_axis, tile.rows)}) {
      inside.begin[axis] = argument(Parameter::id_0 + axis);
      inside.end[axis] = builder_.CreateBinaryIntrinsic(
          Intrinsic::smin, bounds.end[axis], builder_.CreateNSWAdd(inside.begin[axis], builder_.getInt64(size)));
    }
    const auto run_vector = [&] {
      Value* left = builder_.CreateSub(bounds.end[tile.axes.lanes], argument(Parameter::id_0 + tile.axes.lanes));
      Value* lanes = builder_.getInt64(tile.lanes);
      argument(Parameter::active_lanes) = divides(bounds, tile.axes.lanes, tile.lanes)
                                              ? lanes
                                              : builder_.CreateBinaryIntrinsic(Intrinsic::smin, left, lanes);
      call(code.rest->function);
    };
    const auto run_row = [&] {
      tile.parts == 1 ? run_vector() : loop(inside, Parameter::id_0, tile.axes.lanes, run_vector, tile.lanes);
    };
    tile.rows == 1 ? run_row() : loop(inside, Parameter::id_0, row_axis, run_row);
    arguments_ = saved;
  }

  static bool divides(const Bounds& bounds, unsigned axis, unsigned step) {
    const auto* end = dyn_cast<ConstantInt>(bounds.end[axis]);
    return step == 1 || (end != nullptr && end->getZExtValue() % step == 0);
  }

  void run_tile(const RegionCode& code, const Bounds& bounds, unsigned row_axis) {
    const Tile& tile = code.whole.tile;
    Value* fits = builder_.getTrue();
    for (const auto& [axis, size] : {std::pair(tile.axes.lanes, tile.width()), std::pair(row_axis, tile.rows)}) {
      if (!divides(bounds, axis, size)) {
        Value* last_start = builder_.CreateNSWSub(bounds.end[axis], builder_.getInt64(size));
        fits = builder_.CreateAnd(builder_.CreateICmpSLE(argument(Parameter::id_0 + axis), last_start), fits);
      }
    }
    if (code.interior.function != nullptr) {
      fits = emit_choice(
                 builder_, fits, Odds::likely, [&] { return ValueList{call(code.interior.function)}; },
                 [&] { return ValueList{builder_.getFalse()}; })
                 .front();
    }
    emit_choice(
        builder_, fits, Odds::likely,
        [&] {
          call(code.whole.function);
          return ValueList{};
        },
        [&] {
          run_vectors(code, bounds, row_axis);
          return ValueList{};
        });
  }

  /// Guards on local ids, as in a reduction tree, cost nothing once each tile of the group has code of its own.
  [[nodiscard]] bool unrolls(const RegionCode& code) const {
    if (!parts_.group_size || !code.interior.needs_only_ids ||
        code.region.function->getInstructionCount() > max_unrolled_region_instructions) {
      return false;
    }
    const Extent& size = *parts_.group_size;
    const unsigned axis = code.whole.tile.axes.lanes;
    return divideCeil(size[axis], code.whole.tile.width()) * size[(axis + 1) % 3] * size[(axis + 2) % 3] <=
           max_unrolled_tiles;
  }

  static unsigned row_axis_of(const Tile& tile) { return tile.axes.rows.value_or(tile.axes.lanes == 0 ? 1 : 0); }

  /// Takes a box in bands of rows, each through all planes, so that the next plane's neighbours are still in the cache.
  void run_bands(const RegionCode& code, const Bounds& box) {
    const unsigned row_axis = row_axis_of(code.whole.tile);
    emit_for(builder_, box.begin[row_axis], box.end[row_axis], band_rows, [&](Value* first_row) {
      Bounds band = box;
      band.begin[row_axis] = first_row;
      band.end[row_axis] = builder_.CreateBinaryIntrinsic(
          Intrinsic::smin, box.end[row_axis], builder_.CreateNSWAdd(first_row, builder_.getInt64(band_rows)));
      run_tiles(code, band);
    });
  }

  void run_tiles(const RegionCode& code, const Bounds& bounds) {
    const Tile& tile = code.whole.tile;
    const unsigned row_axis = row_axis_of(tile);
    const auto each = [&](unsigned axis, unsigned step, function_ref<void()> body) {
      if (!unrolls(code)) {
        loop(bounds, Parameter::id_0, axis, body, step);
        return;
      }
      for (std::uint64_t id = 0; id < (*parts_.group_size)[axis]; id += step) {
        argument(Parameter::id_0 + axis) = builder_.getInt64(id);
        body();
      }
    };
    std::pair outer(row_axis, tile.rows);
    std::pair inner(tile.axes.lanes, tile.width());
    // What the rows of a tile share, the tiles below it need too.
    if (tile.rows > 1) {
      std::swap(outer, inner);
    }
    each(3 - tile.axes.lanes - row_axis, 1, [&] {
      each(outer.first, outer.second,
           [&] { each(inner.first, inner.second, [&] { run_tile(code, bounds, row_axis); }); });
    });
  }

  const EntryParts& parts_;
  Function& entry_;
  Builder builder_;
  std::array<Value*, static_cast<unsigned>(Parameter::count)> arguments_{};
};

void inline_calls(Function& entry, function_ref<bool(const Function&)> wanted) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(entry)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && !call->getCalledFunction()->isDeclaration() && wanted(*call->getCalledFunction())) {
      calls.push_back(call);
    }
  }
  for (CallInst* call : calls) {
    InlineFunctionInfo info;
    InlineFunction(*call, info);
  }
}

}  // namespace

std::uint64_t ScratchLayout::bytes() const {
  return local_variable_bytes + alignTo(slot_count * bytes_per_slot, block_alignment);
}

Function* build_entry(const EntryParts& parts) {
  Function& sample = *parts.regions.front().whole.function;
  LLVMContext& context = sample.getContext();
  Type* pointer = PointerType::get(context, 0);
  FunctionType* type = FunctionType::get(
      Type::getVoidTy(context), {parameter(sample, Parameter::arguments)->getType(), pointer, pointer, pointer}, false);
  Function* entry = Function::Create(type, Function::ExternalLinkage, entry_name, sample.getParent());
  entry->addParamAttrs(0, AttrBuilder(context, sample.getAttributes().getParamAttrs(0)));
  for (Argument& argument : entry->args()) {
    argument.addAttr(Attribute::NoAlias);
  }
  entry->addDereferenceableParamAttr(1, sizeof(Geometry));
  entry->addParamAttr(1, Attribute::getWithAlignment(context, Align(alignof(Geometry))));
  entry->addParamAttr(3, Attribute::getWithAlignment(context, Align(block_alignment)));
  entry->addFnAttr(Attribute::NoUnwind);
  Instruction* is_long = EntryBuilder(parts, *entry).build();

  // Tests that turn out constant go first, so that code which no tile needs is never copied.
  inline_calls(*entry, [](const Function& callee) { return !callee.getReturnType()->isVoidTy(); });
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(entry)) {
    for (Instruction& instruction : make_early_inc_range(*block)) {
      if (Value* simpler = simplifyInstruction(&instruction, entry->getDataLayout())) {
        instruction.replaceAllUsesWith(simpler);
      }
    }
  }
  removeUnreachableBlocks(*entry);
  inline_calls(*entry, [](const Function& /*callee*/) { return true; });
  for (Function& function : make_early_inc_range(*entry->getParent())) {
    if (&function != entry && !function.isDeclaration()) {
      function.deleteBody();
    }
  }
  demote_local_atomics(*entry);
  finish_outputs(*entry, *is_long);
  return entry;
}

}  // namespace tandem::kernels::cpu

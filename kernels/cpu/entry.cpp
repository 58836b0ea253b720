#include "kernels/cpu/entry.hpp"

#include <llvm/IR/Module.h>

#include "kernels/abi.hpp"
#include "kernels/cpu/body.hpp"
#include "kernels/cpu/building.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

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

  void build() {
    Bounds box{};
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      box.begin[dimension] = load_box(offsetof(Box, begin), dimension);
      box.end[dimension] = load_box(offsetof(Box, end), dimension);
    }
    if (parts_.group_size) {
      loop(box, Parameter::group_0, 2,
           [&] { loop(box, Parameter::group_0, 1, [&] { loop(box, Parameter::group_0, 0, [&] { run_group(); }); }); });
    } else {
      run_tiles(parts_.regions.front(), box);
    }
    builder_.CreateRetVoid();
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

  void call(const TileCode& code) {
    Value* slot = builder_.getInt64(0);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      if (const std::uint64_t step = parts_.slot_steps[dimension]) {
        slot = builder_.CreateNSWAdd(
            builder_.CreateNSWMul(argument(Parameter::id_0 + dimension), builder_.getInt64(step)), slot);
      }
    }
    argument(Parameter::slot) = slot;
    code.function->setLinkage(Function::InternalLinkage);
    code.function->addFnAttr(Attribute::AlwaysInline);
    builder_.CreateCall(code.function, arguments_);
  }

  /// Whole tiles cover the corner of `bounds` that they can; single vectors cover the rest.
  void run_tiles(const RegionCode& code, const Bounds& bounds) {
    const Tile& tile = code.whole.tile;
    const unsigned lane_axis = tile.axes.lanes;
    const unsigned row_axis = tile.axes.rows.value_or(lane_axis == 0 ? 1 : 0);
    const auto end_of_whole = [&](unsigned axis, unsigned step) {
      Value* items = builder_.CreateSub(bounds.end[axis], bounds.begin[axis]);
      return builder_.CreateSub(bounds.end[axis], builder_.CreateURem(items, builder_.getInt64(step)));
    };
    Bounds whole = bounds;
    whole.end[lane_axis] = end_of_whole(lane_axis, tile.width());
    whole.end[row_axis] = end_of_whole(row_axis, tile.rows);
    const auto run_whole_row = [&] {
      loop(whole, Parameter::id_0, lane_axis, [&] { call(code.whole); }, tile.width());
    };
    const auto run_rest_of_row = [&] {
      Bounds rest = bounds;
      Value* has_whole_tiles = builder_.CreateICmpSLT(argument(Parameter::id_0 + row_axis), whole.end[row_axis]);
      rest.begin[lane_axis] = builder_.CreateSelect(has_whole_tiles, whole.end[lane_axis], bounds.begin[lane_axis]);
      loop(
          rest, Parameter::id_0, lane_axis,
          [&] {
            Value* left = builder_.CreateSub(bounds.end[lane_axis], argument(Parameter::id_0 + lane_axis));
            argument(Parameter::active_lanes) =
                builder_.CreateBinaryIntrinsic(Intrinsic::smin, left, builder_.getInt64(tile.lanes));
            call(*code.rest);
            argument(Parameter::active_lanes) = builder_.getInt64(0);
          },
          tile.lanes);
    };
    loop(bounds, Parameter::id_0, 3 - lane_axis - row_axis, [&] {
      if (tile.rows == 1) {
        // The rest of each row follows while the row is in the cache.
        loop(bounds, Parameter::id_0, row_axis, [&] {
          run_whole_row();
          if (code.rest) {
            run_rest_of_row();
          }
        });
        return;
      }
      loop(whole, Parameter::id_0, row_axis, run_whole_row, tile.rows);
      if (code.rest) {
        loop(bounds, Parameter::id_0, row_axis, run_rest_of_row);
      }
    });
  }

  const EntryParts& parts_;
  Function& entry_;
  Builder builder_;
  std::array<Value*, static_cast<unsigned>(Parameter::count)> arguments_{};
};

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
  EntryBuilder(parts, *entry).build();
  return entry;
}

}  // namespace tandem::kernels::cpu

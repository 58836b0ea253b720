#include "kernels/cpu/vector_memory.hpp"

#include <llvm/Analysis/VectorUtils.h>

#include "kernels/cpu/outputs.hpp"
#include "kernels/cpu/per_lane.hpp"
#include "kernels/cpu/processor.hpp"
#include "kernels/cpu/shuffles.hpp"
#include "kernels/cpu/tables.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

constexpr unsigned line_bytes = 64;

/// Emits one access, or one group of them, for one row. Loads give their vectors field by field, then part by part.
class RowAccess {
 public:
  RowAccess(TileValues& values, const AccessGroup& group, bool elementwise, const Mask& mask, unsigned row,
            const Processor& processor)
      : values_(values),
        builder_(values.builder),
        lanes_(values.tile.lanes),
        fields_(group.fields),
        leader_(*group.leader),
        elementwise_(elementwise),
        mask_(mask),
        row_(row),
        rows_(values.rows_of(&leader_)),
        processor_(processor),
        pointer_(getLoadStorePointerOperand(&leader_)) {}

  ValueList emit(AccessForm form) {
    if (form == AccessForm::gather) {
      return gather();
    }
    if (form == AccessForm::table) {
      return emit_look_up(values_, *as_table(leader_, values_.shapes, lanes_, processor_), row_,
                          values_.any_active_in_row(mask_, row_, rows_), [&] { return gather(true); });
    }
    if (form == AccessForm::runs) {
      return where_all_active([&] { return runs(); }, [&] { return gather(); });
    }
    Value* linear = values_.holds(pointer_, row_);
    if (form == AccessForm::one_address) {
      linear = builder_.CreateAnd(values_.any_active_in_row(mask_, row_, rows_), linear);
    }
    return emit_choice(
        builder_, isa<Constant>(linear) ? linear : builder_.CreateFreeze(linear), Odds::likely,
        [&] { return form == AccessForm::one_address ? at_one_address() : contiguous(form == AccessForm::reversed); },
        [&] { return gather(); });
  }

  /// Asks for what the next tile will load in this round of the loop.
  void prefetch_next_tile() {
    const std::int64_t bytes = values_.shapes.of(pointer_).stride * values_.tile.width();
    for (std::int64_t offset = 0; offset < bytes; offset += line_bytes) {
      Value* address = builder_.CreatePtrAdd(values_.first_lane(pointer_, row_), builder_.getInt64(bytes + offset));
      builder_.CreateIntrinsic(
          Intrinsic::prefetch, address->getType(),
          {address, /*write*/ builder_.getInt32(0), /*into L2*/ builder_.getInt32(2), /*data*/ builder_.getInt32(1)});
    }
  }

 private:
  ValueList where_all_active(function_ref<ValueList()> then, function_ref<ValueList()> otherwise) {
    if (mask_.empty()) {
      return then();
    }
    ValueList lanes;
    for (unsigned part = 0; part < values_.tile.parts; ++part) {
      lanes.push_back(active(part));
    }
    return emit_choice(builder_, values_.all(lanes), Odds::even, then, otherwise);
  }

  ValueList empty_results() const {
    return ValueList(isa<LoadInst>(leader_) ? (fields_.size() - count(fields_, nullptr)) * values_.tile.parts : 0);
  }

  void distribute(Value* wide, unsigned fields_per_lane, unsigned part, ValueList& results) {
    unsigned result = part;
    for (auto [load, column] :
         zip_first(fields_, (elementwise_ ? slice : deinterleave)(builder_, wide, fields_per_lane))) {
      if (load != nullptr) {
        results[std::exchange(result, result + values_.tile.parts)] =
            builder_.CreateBitCast(column, values_.vector_type(load->getType()));
      }
    }
  }

  ValueList runs() {
    const unsigned length = fields_.size();
    const unsigned padded = PowerOf2Ceil(length);
    ValueList results = empty_results();
    for (unsigned part = 0; part < values_.tile.parts; ++part) {
      LaneReader reader(values_, {row_, part}, pointer_);
      Value* wide = isa<StoreInst>(leader_) ? stored_wide(part) : nullptr;
      ValueList loaded;
      for (unsigned lane = 0; lane < lanes_; ++lane) {
        Value* address = builder_.CreatePtrAdd(reader.read(pointer_, builder_.getInt64(lane)),
                                               builder_.getInt64(-offset_of(&leader_)));
        if (wide != nullptr) {
          builder_.CreateAlignedStore(
              builder_.CreateShuffleVector(wide, createSequentialMask(lane * length, length, 0)), address, alignment());
        } else {
          Value* run =
              builder_.CreateAlignedLoad(FixedVectorType::get(leader_.getType(), length), address, alignment());
          loaded.push_back(builder_.CreateShuffleVector(run, createSequentialMask(0, length, padded - length)));
        }
      }
      if (wide == nullptr) {
        distribute(concatenateVectors(builder_, loaded), padded, part, results);
      }
    }
    return results;
  }

  Value* active(unsigned part) { return values_.active(mask_, {row_, part}, rows_); }
  Value* stored(Instruction* store, unsigned part) { return values_.vector(store->getOperand(0), {row_, part}); }

  /// Alias information carries over only if the new access touches nothing but what the old one did.
  Instruction* like(Instruction* emitted, const Instruction& original) {
    if (fields_.size() == 1) {
      emitted->copyMetadata(original, {LLVMContext::MD_tbaa, LLVMContext::MD_alias_scope, LLVMContext::MD_noalias});
      if (isa<LoadInst>(emitted)) {
        emitted->copyMetadata(original, {LLVMContext::MD_invariant_load});
      }
    }
    return emitted;
  }

  /// If that is `rare`, a loop keeps the code small.
  ValueList gather(bool rare = false) {
    ValueList results;
    for (Instruction* access : make_filter_range(fields_, [](Instruction* field) { return field != nullptr; })) {
      for (unsigned part = 0; part < values_.tile.parts; ++part) {
        const bool has_instruction = access_bytes(*access) >= 4 &&
                                     (isa<LoadInst>(access) ? processor_.has_gather : processor_.has_mask_registers);
        // Scalar accesses at known distances beat the instruction.
        const bool distances_known = mask_.empty() && values_.shapes.of(pointer_).linear();
        if (fields_.size() == 1 && (!has_instruction || distances_known)) {
          rare |= values_.shapes.of(pointer_).likely() &&
                  access_bytes(*access) >= std::abs(values_.shapes.of(pointer_).stride);
          Value* lanes = mask_.empty() && rare ? builder_.CreateVectorSplat(lanes_, builder_.getTrue()) : active(part);
          Value* loaded = emit_lane_by_lane(values_, *access, {row_, part}, lanes);
          results.append(isa<LoadInst>(access) ? 1 : 0, loaded);
          continue;
        }
        Value* pointers = values_.vector(pointer_, {row_, part});
        if (access != &leader_) {
          pointers = builder_.CreatePtrAdd(pointers, builder_.getInt64(offset_of(access) - offset_of(&leader_)));
        }
        const Align alignment = getLoadStoreAlignment(access);
        if (isa<LoadInst>(access)) {
          Type* type = values_.vector_type(access->getType());
          results.push_back(like(builder_.CreateMaskedGather(type, pointers, alignment, active(part)), *access));
        } else {
          like(builder_.CreateMaskedScatter(stored(access, part), pointers, alignment, active(part)), *access);
        }
      }
    }
    return results;
  }

  ValueList at_one_address() {
    Value* address = values_.first_lane(pointer_, row_);
    if (isa<LoadInst>(leader_)) {
      Value* scalar = emit_copy(builder_, leader_, [&](Value* /*pointer*/) { return address; });
      return ValueList(values_.tile.parts, builder_.CreateVectorSplat(lanes_, scalar));
    }
    // As if the work-items ran in order, the last one's value stays.
    const auto store = [&](unsigned part, Value* lane) {
      Value* value = builder_.CreateExtractElement(stored(&leader_, part), lane);
      like(builder_.CreateAlignedStore(value, address, getLoadStoreAlignment(&leader_)), leader_);
    };
    if (mask_.empty()) {
      store(values_.tile.parts - 1, builder_.getInt64(lanes_ - 1));
      return {};
    }
    for (unsigned part = 0; part < values_.tile.parts; ++part) {
      Value* bits =
          builder_.CreateZExt(builder_.CreateBitCast(active(part), builder_.getIntNTy(lanes_)), builder_.getInt64Ty());
      emit_if(builder_, builder_.CreateIsNotNull(bits), [&] {
        store(part, builder_.CreateXor(builder_.CreateBinaryIntrinsic(Intrinsic::ctlz, bits, builder_.getTrue()), 63));
      });
    }
    return {};
  }

  std::int64_t offset_of(const Instruction* access) const {
    return (find(fields_, access) - fields_.begin()) * access_bytes(leader_);
  }

  ValueList contiguous(bool reversed) {
    const bool masks_are_slow = !processor_.has_mask_registers &&
                                (isa<StoreInst>(leader_) || access_bytes(leader_) < 4 || processor_.vector_bytes == 16);
    if (!mask_.empty() && !masks_are_slow) {
      return contiguous(reversed, true);
    }
    return where_all_active([&] { return contiguous(reversed, false); }, [&] { return contiguous(reversed, true); });
  }

  ValueList contiguous(bool reversed, bool masked) {
    const auto in_memory_order = [&](Value* vector) {
      return reversed ? builder_.CreateVectorReverse(vector) : vector;
    };
    const std::int64_t stride = values_.shapes.of(pointer_).stride;
    const unsigned parts = values_.tile.parts;
    ValueList results = empty_results();
    for (unsigned part = 0; part < parts; ++part) {
      const std::int64_t lowest_lane = (part * lanes_) + (reversed ? lanes_ - 1 : 0);
      Value* address = builder_.CreatePtrAdd(values_.first_lane(pointer_, row_),
                                             builder_.getInt64((stride * lowest_lane) - offset_of(&leader_)));
      Value* lanes = masked ? in_memory_order(active(part)) : nullptr;
      if (isa<StoreInst>(leader_)) {
        store_wide(in_memory_order(stored_wide(part)), address, lanes);
        continue;
      }
      distribute(in_memory_order(load_wide(address, lanes)), fields_.size(), part, results);
    }
    return results;
  }

  Value* stored_wide(unsigned part) {
    Type* type = values_.vector_type(getLoadStoreType(&leader_));
    ValueList columns;
    for (Instruction* store : fields_) {
      columns.push_back(store != nullptr ? builder_.CreateBitCast(stored(store, part), type) : PoisonValue::get(type));
    }
    return elementwise_ ? concatenateVectors(builder_, columns) : interleave(builder_, columns);
  }

  /// The elements of the wide vector that belong to active lanes and to fields that are accessed.
  Value* wide_mask(Value* lanes) {
    SmallVector<Constant*> present;
    for (unsigned element = 0; element < lanes_ * fields_.size(); ++element) {
      present.push_back(builder_.getInt1(fields_[element % fields_.size()] != nullptr));
    }
    Value* mask = ConstantVector::get(present);
    return lanes == nullptr
               ? mask
               : builder_.CreateAnd(builder_.CreateShuffleVector(lanes, createReplicatedMask(fields_.size(), lanes_)),
                                    mask);
  }

  Align alignment() const { return commonAlignment(getLoadStoreAlignment(&leader_), access_bytes(leader_)); }

  Value* load_wide(Value* address, Value* lanes) {
    const std::size_t elements = lanes_ * fields_.size();
    const std::size_t trailing_gap =
        find_if(reverse(fields_), [](Instruction* field) { return field != nullptr; }) - fields_.rbegin();
    if (lanes != nullptr || (trailing_gap != 0 && processor_.has_mask_registers)) {
      return like(builder_.CreateMaskedLoad(FixedVectorType::get(leader_.getType(), elements), address, alignment(),
                                            wide_mask(lanes)),
                  leader_);
    }
    // Gaps between wanted elements are safe to read, but nothing after the last.
    return like(builder_.CreateAlignedLoad(FixedVectorType::get(leader_.getType(), elements - trailing_gap), address,
                                           alignment()),
                leader_);
  }

  void store_wide(Value* wide, Value* address, Value* lanes) {
    if (lanes != nullptr || is_contained(fields_, nullptr)) {
      like(builder_.CreateMaskedStore(wide, address, alignment(), wide_mask(lanes)), leader_);
      return;
    }
    // Streaming pays only for whole lines.
    const std::int64_t stride = values_.shapes.of(pointer_).stride;
    Value* streams = builder_.getFalse();
    if (is_marked_streaming(leader_) && stride > 0 && stride * values_.tile.width() % line_bytes == 0 &&
        stride * lanes_ >= 16) {
      Value* start = builder_.CreatePtrAdd(values_.first_lane(pointer_, row_), builder_.getInt64(-offset_of(&leader_)));
      streams = builder_.CreateIsNull(
          builder_.CreateAnd(builder_.CreatePtrToInt(start, builder_.getInt64Ty()), line_bytes - 1));
    }
    emit_if(
        builder_, streams,
        [&] {
          Instruction* store =
              builder_.CreateAlignedStore(wide, address, commonAlignment(Align(line_bytes), stride * lanes_));
          like(store, leader_)
              ->setMetadata(LLVMContext::MD_nontemporal,
                            MDNode::get(store->getContext(), ConstantAsMetadata::get(builder_.getInt32(1))));
        },
        [&] { like(builder_.CreateAlignedStore(wide, address, alignment()), leader_); });
  }

  TileValues& values_;
  Builder& builder_;
  unsigned lanes_;
  ArrayRef<Instruction*> fields_;
  Instruction& leader_;
  bool elementwise_;
  const Mask& mask_;
  unsigned row_;
  unsigned rows_;
  const Processor& processor_;
  Value* pointer_;
};

}  // namespace

AccessForm access_form(const Instruction& access, const Shapes& shapes, const AccessGroups& groups, unsigned lanes,
                       const Processor& processor) {
  const Shape address = shapes.of(getLoadStorePointerOperand(&access));
  const AccessGroup* group = groups.of(&access);
  if (group != nullptr && group->is_run) {
    return AccessForm::runs;
  }
  if (address.varying()) {
    return as_table(access, shapes, lanes, processor) ? AccessForm::table : AccessForm::gather;
  }
  if (address.stride == 0) {
    return AccessForm::one_address;
  }
  if (address.stride == access_bytes(access) || address.stride == -access_bytes(access)) {
    return address.stride > 0 ? AccessForm::dense : AccessForm::reversed;
  }
  const bool worthwhile = group != nullptr && (isa<LoadInst>(access) || processor.has_mask_registers ||
                                               !is_contained(group->fields, nullptr));
  return worthwhile ? AccessForm::fields : AccessForm::gather;
}

void emit_access(TileValues& values, Instruction& access, const Mask& mask, const AccessGroups& groups,
                 const Processor& processor) {
  const AccessForm form = access_form(access, values.shapes, groups, values.tile.lanes, processor);
  const AccessGroup alone{{&access}, &access};
  const AccessGroup& group = groups.of(&access) != nullptr ? *groups.of(&access) : alone;
  if (group.leader != &access) {
    return;
  }
  SmallVector<Instruction*> members(
      make_filter_range(group.fields, [](Instruction* field) { return field != nullptr; }));
  SmallVector<TileValue> loaded(members.size());
  for (unsigned row = 0; row < values.rows_of(&access); ++row) {
    RowAccess row_access(values, group, !values.tile.masked && groups.is_elementwise(&access), mask, row, processor);
    if (form == AccessForm::dense && values.tile.rows == 1 && !values.tile.masked &&
        groups.walks_down_column(&access)) {
      row_access.prefetch_next_tile();
    }
    const ValueList results = row_access.emit(form);
    for (auto [index, vector] : enumerate(results)) {
      loaded[index / values.tile.parts].vectors.push_back(vector);
    }
  }
  for (auto [member, value] : zip_equal(members, loaded)) {
    values.define(member, std::move(value));
  }
}

}  // namespace tandem::kernels::cpu

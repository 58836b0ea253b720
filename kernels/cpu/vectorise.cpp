#include "kernels/cpu/vectorise.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/VectorTypeUtils.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/vector_block.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

/// Stack slots that carry values along edges. mem2reg turns them into phis.
using Variables = SmallVector<AllocaInst*, 4>;

class ControlEmitter {
 public:
  ControlEmitter(Flow& flow, const Tile& tile, const Processor& processor, Function& function)
      : flow_(flow),
        tile_(tile),
        processor_(processor),
        shapes_(flow, tile.axes, tile.assumptions),
        groups_(flow, shapes_),
        builder_(BasicBlock::Create(function.getContext(), "entry", &function)),
        values_(builder_, shapes_, tile) {}

  void emit_function() {
    const Function& function = *builder_.GetInsertBlock()->getParent();
    values_.define_parameters(flow_.function());
    Mask mask;
    if (tile_.masked) {
      Value* count = builder_.CreateTrunc(parameter(function, Parameter::active_lanes), builder_.getInt32Ty());
      mask = {builder_.CreateICmpSLT(builder_.CreateStepVector(values_.vector_type(count->getType())),
                                     builder_.CreateVectorSplat(tile_.lanes, count))};
    }
    emit_node(flow_.of_block(&flow_.function().getEntryBlock()), mask);
    builder_.CreateRetVoid();
  }

 private:
  struct OpenLoop {
    BasicBlock* header;
    BasicBlock* end;
    /// For a divergent loop, the lanes that go round again.
    Variables continuing;
  };

  Variables new_variables(ArrayRef<Type*> types) {
    return Variables(map_range(types, [&](Type* type) { return new_variable(builder_, type); }));
  }
  ValueList load(const Variables& variables) {
    return ValueList(map_range(
        variables, [&](AllocaInst* slot) -> Value* { return builder_.CreateLoad(slot->getAllocatedType(), slot); }));
  }
  void store(const Variables& variables, ArrayRef<Value*> list) {
    for (auto [slot, value] : zip_equal(variables, list)) {
      builder_.CreateStore(value, slot);
    }
  }
  void clear(const Variables& variables) {
    for (AllocaInst* slot : variables) {
      builder_.CreateStore(Constant::getNullValue(slot->getAllocatedType()), slot);
    }
  }

  Type* mask_type() { return values_.vector_type(builder_.getInt1Ty()); }
  Mask spelled_out(const Mask& mask) {
    return mask.empty() ? Mask(tile_.vectors(), Constant::getAllOnesValue(mask_type())) : mask;
  }
  Variables new_mask_variables() { return new_variables(SmallVector<Type*>(tile_.vectors(), mask_type())); }
  void add_lanes(const Variables& variables, const Mask& mask) {
    Mask lanes = spelled_out(mask);
    for (auto [vector, earlier] : zip_equal(lanes, load(variables))) {
      vector = builder_.CreateOr(vector, earlier);
    }
    store(variables, lanes);
  }

  /// A phi's variables hold its first lanes, then whether they hold, then its vectors, as far as its shape has them.
  std::array<unsigned, 3> phi_counts(const PHINode& phi) const {
    const Shape shape = shapes_.of(&phi);
    const unsigned rows = values_.rows_of(&phi);
    return {shape.varying() ? 0 : rows, shape.likely() ? rows : 0, shape.linear() ? 0 : rows * tile_.parts};
  }

  /// Starts the phis of a block afresh, so that nothing is carried round an outer loop by mistake.
  void declare_phis(BasicBlock& block) {
    for (PHINode& phi : block.phis()) {
      const auto [first_lanes, holds, vectors] = phi_counts(phi);
      SmallVector<Type*> types(first_lanes, phi.getType());
      types.append(holds, builder_.getInt1Ty());
      if (vectors != 0) {
        types.append(vectors, values_.vector_type(phi.getType()));
      }
      phis_[&phi] = new_variables(types);
      store(phis_[&phi], ValueList(map_range(types, [](Type* type) -> Value* { return PoisonValue::get(type); })));
    }
  }

  void read_phis(BasicBlock& block) {
    for (PHINode& phi : block.phis()) {
      const auto [first_lanes, holds, vectors] = phi_counts(phi);
      const ValueList list = load(phis_[&phi]);
      const ArrayRef<Value*> all(list);
      values_.define(&phi, {ValueList(all.take_front(first_lanes)), ValueList(all.slice(first_lanes, holds)),
                            ValueList(all.take_back(vectors))});
    }
  }

  void write_phis(BasicBlock* from, BasicBlock* to, const Mask& mask) {
    for (PHINode& phi : to->phis()) {
      Value* incoming = phi.getIncomingValueForBlock(from);
      const auto [first_lanes, holds, vectors] = phi_counts(phi);
      ValueList list;
      for (unsigned row = 0; row < first_lanes; ++row) {
        list.push_back(values_.first_lane(incoming, row));
      }
      for (unsigned row = 0; row < holds; ++row) {
        list.push_back(values_.holds(incoming, row));
      }
      for (const Place place : values_.places(vectors / tile_.parts)) {
        list.push_back(values_.vector(incoming, place));
      }
      if (shapes_.merges_lanes(to) && !mask.empty()) {
        for (auto [value, lanes, earlier] : zip_equal(list, mask, load(phis_[&phi]))) {
          value = builder_.CreateSelect(lanes, value, earlier);
        }
      }
      store(phis_[&phi], list);
    }
  }

  /// Whether the node runs straight from its one incoming edge, with no need to wait for other paths.
  bool follows_at_once(const FlowNode& node) const {
    return node.dominator->loop == nullptr && !shapes_.is_entered_by_some(node) && !always_follows(node) &&
           (node.loop != nullptr || node.block->getSinglePredecessor() != nullptr);
  }
  static bool always_follows(const FlowNode& node) { return node.dominator->post_dominator == &node; }

  void jump(BasicBlock* target) {
    builder_.CreateBr(target);
    builder_.SetInsertPoint(new_block(builder_, "unreached"));
  }

  /// Sends the lanes in `mask`, which may be none if the branch is divergent, along an edge. Phis are written for all
  /// the lanes `present` in the block, which is cheaper: any that go another way will write them again.
  void take_edge(BasicBlock* from, BasicBlock* to, const Mask& present, const Mask& mask) {
    write_phis(from, to, present);
    const Loop* loop = flow_.loops().getLoopFor(from);
    if (loop != nullptr && to == loop->getHeader()) {
      if (shapes_.diverges(loop)) {
        store(open_loops_[loop].continuing, mask);
      } else {
        jump(open_loops_[loop].header);
      }
      return;
    }
    const FlowNode& target = flow_.entered_at(to);
    if (shapes_.is_entered_by_some(target)) {
      add_lanes(arrivals_[&target], mask);
    } else if (follows_at_once(target)) {
      emit_node(target, mask);
    } else if (!always_follows(target)) {
      store(arrivals_[&target], builder_.getTrue());
    }
    BasicBlock* end = nullptr;
    for (; loop != nullptr && !loop->contains(to) && !shapes_.diverges(loop); loop = loop->getParentLoop()) {
      end = open_loops_[loop].end;
    }
    if (end != nullptr) {
      jump(end);
    }
  }

  void emit_block(BasicBlock* block, const Mask& mask) {
    read_phis(*block);
    emit_instructions(values_, *block, mask, groups_, processor_);
    auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    if (branch == nullptr) {
      return;
    }
    if (branch->isUnconditional() || branch->getSuccessor(0) == branch->getSuccessor(1)) {
      take_edge(block, branch->getSuccessor(0), mask, mask);
      return;
    }
    Value* condition = branch->getCondition();
    if (shapes_.of(condition).uniform()) {
      emit_if(
          builder_, values_.first_lane(condition, 0), [&] { take_edge(block, branch->getSuccessor(0), mask, mask); },
          [&] { take_edge(block, branch->getSuccessor(1), mask, mask); });
      return;
    }
    std::array<Mask, 2> sides;
    for (auto [place, lanes] : zip_equal(values_.places(tile_.rows), spelled_out(mask))) {
      // Inactive lanes may hold poison.
      Value* taken = builder_.CreateLogicalAnd(lanes, values_.vector(condition, place));
      sides[0].push_back(taken);
      sides[1].push_back(builder_.CreateXor(taken, lanes));
    }
    take_edge(block, branch->getSuccessor(0), mask, sides[0]);
    take_edge(block, branch->getSuccessor(1), mask, sides[1]);
  }

  void emit_loop(const Loop& loop, const Mask& mask) {
    const bool diverges = shapes_.diverges(&loop);
    const OpenLoop open{new_block(builder_, "loop"), new_block(builder_, "loop.end"),
                        diverges ? new_mask_variables() : Variables{}};
    open_loops_[&loop] = open;
    if (diverges) {
      store(open.continuing, spelled_out(mask));
    }
    builder_.CreateBr(open.header);
    builder_.SetInsertPoint(open.header);
    const Mask lanes = diverges ? load(open.continuing) : mask;
    clear(open.continuing);
    emit_node(flow_.of_block(loop.getHeader()), lanes);
    if (diverges) {
      builder_.CreateCondBr(values_.any(load(open.continuing)), open.header, open.end);
    } else {
      builder_.CreateUnreachable();
    }
    builder_.SetInsertPoint(open.end);
  }

  /// Emits a node that all lanes of `mask` enter, and all that it dominates.
  void emit_node(const FlowNode& node, const Mask& mask) {
    for (const FlowNode* later : node.dominated) {
      declare_phis(*later->block);
      arrivals_[later] =
          shapes_.is_entered_by_some(*later) ? new_mask_variables() : new_variables(builder_.getInt1Ty());
      clear(arrivals_[later]);
    }
    if (node.loop != nullptr) {
      emit_loop(*node.loop, mask);
    } else {
      emit_block(node.block, mask);
    }
    for (const FlowNode* later : node.dominated) {
      if (always_follows(*later)) {
        emit_node(*later, mask);
      } else if (shapes_.is_entered_by_some(*later)) {
        const Mask lanes = load(arrivals_[later]);
        emit_if(builder_, values_.any(lanes), [&] { emit_node(*later, lanes); });
      } else if (!follows_at_once(*later)) {
        emit_if(builder_, load(arrivals_[later]).front(), [&] { emit_node(*later, mask); });
      }
    }
  }

  Flow& flow_;
  const Tile& tile_;
  const Processor& processor_;
  Shapes shapes_;
  AccessGroups groups_;
  Builder builder_;
  TileValues values_;
  DenseMap<const PHINode*, Variables> phis_;
  /// The lanes that have come to a node, or one flag if they come all together or not at all.
  DenseMap<const FlowNode*, Variables> arrivals_;
  DenseMap<const Loop*, OpenLoop> open_loops_;
};

}  // namespace

bool can_vectorise(const Flow& flow, const Shapes& shapes) {
  return all_of(instructions(flow.function()), [&](const Instruction& instruction) {
    if (shapes.of(&instruction).same_in_row() || instruction.isTerminator()) {
      return true;
    }
    // Structs, such as what cmpxchg gives, may only be taken apart.
    const auto fits = [](const Value* value, bool may_be_struct) {
      return canVectorizeTy(value->getType()) && (may_be_struct || !value->getType()->isStructTy());
    };
    return fits(&instruction, isa<CallInst, AtomicCmpXchgInst>(instruction)) &&
           all_of(instruction.operand_values(),
                  [&](const Value* operand) { return fits(operand, isa<ExtractValueInst>(instruction)); });
  });
}

Function* vectorise(Flow& flow, const Tile& tile, const Processor& processor) {
  Function* function = declare_like(flow.function(), "tile");
  ControlEmitter(flow, tile, processor, *function).emit_function();
  return function;
}

}  // namespace tandem::kernels::cpu

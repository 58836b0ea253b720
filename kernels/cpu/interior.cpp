#include "kernels/cpu/interior.hpp"

#include <llvm/Analysis/ValueTracking.h>

#include "kernels/cpu/body.hpp"
#include "kernels/cpu/vector_block.hpp"

namespace tandem::kernels::cpu {
namespace {

using namespace llvm;

using InstructionSet = DenseSet<const Instruction*>;

bool reads_launch_constant(const Instruction& instruction) {
  const auto* load = dyn_cast<LoadInst>(&instruction);
  if (load == nullptr || !load->isSimple()) {
    return false;
  }
  APInt offset(64, 0);
  const Value* base = load->getPointerOperand()->stripAndAccumulateConstantOffsets(load->getDataLayout(), offset, true);
  return any_of(std::array{Parameter::arguments, Parameter::geometry, Parameter::uniforms_in},
                [&](Parameter which) { return base == parameter(*load->getFunction(), which); });
}

/// The scalar instructions that could run before the tile does.
InstructionSet hoistable_instructions(const Flow& flow, const Shapes& shapes) {
  InstructionSet hoistable;
  for (const FlowNode& node : flow.nodes()) {
    for (const Instruction& instruction : *node.block) {
      const bool harmless = instruction.mayReadOrWriteMemory()
                                ? reads_launch_constant(instruction)
                                : isSafeToSpeculativelyExecute(&instruction) || shapes.of(&instruction).likely() ||
                                      (instruction.isIntDivRem() && node.block->isEntryBlock());
      if (harmless && !isa<PHINode>(instruction) && !shapes.of(&instruction).varying() &&
          all_of(instruction.operand_values(), [&](const Value* operand) {
            return !isa<Instruction>(operand) || hoistable.contains(cast<Instruction>(operand));
          })) {
        hoistable.insert(&instruction);
      }
    }
  }
  return hoistable;
}

bool is_row_condition(const Instruction& instruction, const Shapes& shapes) {
  return instruction.getType()->isIntegerTy(1) && shapes.of(&instruction).by_row && shapes.of(&instruction).stride == 0;
}

InstructionSet with_operands(SmallVector<const Instruction*> pending) {
  InstructionSet found;
  while (!pending.empty()) {
    const Instruction* instruction = pending.pop_back_val();
    if (found.insert(instruction).second) {
      for (const Value* operand : instruction->operand_values()) {
        if (const auto* step = dyn_cast<Instruction>(operand)) {
          pending.push_back(step);
        }
      }
    }
  }
  return found;
}

}  // namespace

Assumptions choose_assumptions(Flow& flow, Axes axes, const BasicBlock* precious) {
  const Shapes shapes(flow, axes);
  const InstructionSet hoistable = hoistable_instructions(flow, shapes);
  const auto profits = [&](const User* user) {
    const auto* branch = dyn_cast<BranchInst>(user);
    if (branch == nullptr || precious == nullptr || flow.loops().getLoopFor(branch->getParent()) != nullptr) {
      return !hoistable.contains(cast<Instruction>(user));
    }
    return any_of(branch->successors(), [&](const BasicBlock* next) {
      return flow.dominators().dominates(BasicBlockEdge(branch->getParent(), next), precious);
    });
  };
  const auto is_guess = [&](const Instruction* instruction) {
    return shapes.of(instruction).likely() || is_row_condition(*instruction, shapes);
  };
  SmallVector<const Instruction*> wanted;
  copy_if(hoistable, std::back_inserter(wanted), [&](const Instruction* instruction) {
    return is_guess(instruction) && any_of(instruction->users(), profits);
  });
  Assumptions assumptions;
  for (const Instruction* instruction : with_operands(wanted)) {
    if (is_guess(instruction)) {
      assumptions.insert(instruction);
    }
  }
  return assumptions;
}

InteriorTest build_interior_test(Flow& flow, const Tile& tile) {
  if (tile.assumptions.empty()) {
    return {};
  }
  Function& body = flow.function();
  Function* test =
      Function::Create(FunctionType::get(Type::getInt1Ty(body.getContext()), body.getFunctionType()->params(), false),
                       Function::ExternalLinkage, "interior", body.getParent());
  Builder builder(BasicBlock::Create(body.getContext(), "entry", test));
  const Shapes shapes(flow, tile.axes);
  TileValues values(builder, shapes, tile);
  values.define_parameters(body);

  const InstructionSet needed =
      with_operands(SmallVector<const Instruction*>(tile.assumptions.begin(), tile.assumptions.end()));
  Value* passes = builder.getTrue();
  const auto require = [&](Value* condition) { passes = builder.CreateAnd(builder.CreateFreeze(condition), passes); };
  for (const FlowNode& node : flow.nodes()) {
    for (Instruction& instruction : *node.block) {
      if (node.loop != nullptr || !needed.contains(&instruction)) {
        continue;
      }
      emit_scalars(values, instruction, {});
      for (unsigned row = 0; row < values.rows_of(&instruction) && tile.assumptions.contains(&instruction); ++row) {
        require(values.holds(&instruction, row));
        if (row > 0 && is_row_condition(instruction, shapes)) {
          require(builder.CreateICmpEQ(values.first_lane(&instruction, row), values.first_lane(&instruction, 0)));
        }
      }
    }
  }
  builder.CreateRet(passes);
  return {test, all_of(test->args(), [](const Argument& argument) {
            const auto which = static_cast<Parameter>(argument.getArgNo());
            return argument.use_empty() || which == Parameter::local_variables || which == Parameter::local_bytes ||
                   (which >= Parameter::id_0 && which <= Parameter::id_2);
          })};
}

}  // namespace tandem::kernels::cpu

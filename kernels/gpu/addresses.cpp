#include "kernels/gpu/addresses.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <bit>
#include <map>

#include "kernels/gpu/arguments.hpp"
#include "kernels/portable/form.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

constexpr unsigned most_steps = 200;
/// Instructions hold offsets of this size, so that a further address needs a register of its own anyway.
constexpr std::int64_t farthest = std::int64_t{1} << 22;

/// Modulo 2^64: a constant plus multiples of one pointer and of sign-extended integers.
struct Sum {
  std::map<const Value*, std::uint64_t> factors;
  std::uint64_t constant = 0;
};

class SumFinder {
 public:
  SumFinder(const Value* pointer, const DataLayout& layout) : layout_(layout) {
    add_pointer(pointer);
    std::erase_if(sum_.factors, [](const auto& term) { return term.second == 0; });
  }

  Sum take() && { return std::move(sum_); }

 private:
  void add_pointer(const Value* pointer) {
    SmallMapVector<Value*, APInt, 4> indices;
    APInt offset(64, 0);
    if (const auto* step = dyn_cast<GEPOperator>(pointer); step && step->collectOffset(layout_, 64, indices, offset)) {
      sum_.constant += offset.getZExtValue();
      for (const auto& [index, factor] : indices) {
        add_integer(index, factor.getZExtValue());
      }
      add_pointer(step->getPointerOperand());
    } else if (const auto* cast = dyn_cast<AddrSpaceCastOperator>(pointer)) {
      add_pointer(cast->getPointerOperand());
    } else {
      sum_.factors[pointer] = 1;
    }
  }

  void add_integer(Value* value, std::uint64_t factor) {
    if (const auto* constant = dyn_cast<ConstantInt>(value); constant != nullptr && constant->getBitWidth() <= 64) {
      sum_.constant += factor * constant->getSExtValue();
    } else if (++steps_ > most_steps || !add_operands(value, factor)) {
      sum_.factors[value] += factor;
    }
  }

  /// False unless the value is a linear function of its operands.
  bool add_operands(Value* value, std::uint64_t factor) {
    using namespace PatternMatch;
    Value* left = nullptr;
    Value* right = nullptr;
    const APInt* constant = nullptr;
    const unsigned bits = value->getType()->getIntegerBitWidth();
    if (const auto* operation = dyn_cast<OverflowingBinaryOperator>(value);
        bits > 64 || (operation != nullptr && bits < 64 && !operation->hasNoSignedWrap())) {
      return false;
    }
    if (match(value, m_SExtLike(m_Value(left))) || match(value, m_NSWTrunc(m_Value(left)))) {
      add_integer(left, factor);
    } else if (match(value, m_AddLike(m_Value(left), m_Value(right)))) {
      add_integer(left, factor);
      add_integer(right, factor);
    } else if (match(value, m_Sub(m_Value(left), m_Value(right)))) {
      add_integer(left, factor);
      add_integer(right, -factor);
    } else if (match(value, m_Mul(m_Value(left), m_APInt(constant)))) {
      add_integer(left, factor * constant->getSExtValue());
    } else if (match(value, m_Shl(m_Value(left), m_APInt(constant))) && constant->ult(bits)) {
      add_integer(left, factor << constant->getZExtValue());
    } else {
      return false;
    }
    return true;
  }

  const DataLayout& layout_;
  Sum sum_;
  unsigned steps_ = 0;
};

Align alignment_of(const Sum& sum, const SmallPtrSetImpl<const Value*>& aligned, const DataLayout& layout) {
  const unsigned wide_zeros = std::countr_zero(wide_access_bytes);
  unsigned zeros = std::countr_zero(sum.constant | wide_access_bytes);
  for (const auto& [value, factor] : sum.factors) {
    const unsigned own = aligned.contains(value) ? wide_zeros : computeKnownBits(value, layout).countMinTrailingZeros();
    zeros = std::min(zeros, own + std::countr_zero(factor));
  }
  return Align(std::uint64_t{1} << zeros);
}

struct Anchor {
  Instruction* access;
  std::uint64_t constant;
};

}  // namespace

void relate_addresses(Function& kernel, const std::set<std::uint64_t>& aligned) {
  const DataLayout& layout = kernel.getDataLayout();
  SmallPtrSet<const Value*, 8> aligned_pointers;
  for (const auto& [load, offset] : argument_loads(kernel)) {
    if (load->getType()->isPointerTy() && aligned.contains(offset)) {
      aligned_pointers.insert(load);
    }
  }

  const DominatorTree dominators(kernel);
  std::map<std::pair<Type*, decltype(Sum::factors)>, SmallVector<Anchor>> anchors;
  for (BasicBlock* block : ReversePostOrderTraversal(&kernel)) {
    for (Instruction& access : *block) {
      Value* pointer = getLoadStorePointerOperand(&access);
      if (pointer == nullptr || getUnderlyingObject(pointer) == kernel.getArg(0)) {
        continue;
      }
      Sum sum = SumFinder(pointer, layout).take();
      setLoadStoreAlignment(&access,
                            std::max(getLoadStoreAlignment(&access), alignment_of(sum, aligned_pointers, layout)));
      SmallVector<Anchor>& related = anchors[{pointer->getType(), std::move(sum.factors)}];
      const auto distance_from = [&](const Anchor& anchor) {
        return static_cast<std::int64_t>(sum.constant - anchor.constant);
      };
      const auto* anchor = find_if(related, [&](const Anchor& each) {
        return distance_from(each) > -farthest && distance_from(each) < farthest &&
               dominators.dominates(each.access->getParent(), block);
      });
      if (anchor == related.end()) {
        related.push_back({&access, sum.constant});
        continue;
      }
      IRBuilder<> builder(&access);
      access.setOperand(
          isa<LoadInst>(access) ? LoadInst::getPointerOperandIndex() : StoreInst::getPointerOperandIndex(),
          builder.CreatePtrAdd(getLoadStorePointerOperand(anchor->access), builder.getInt64(distance_from(*anchor))));
    }
  }
}

}  // namespace tandem::kernels

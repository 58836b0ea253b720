#include "client/cpp/driver/restrictions.hpp"

#include <fmt/core.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <stdexcept>

namespace tandem::driver {
namespace {

constexpr unsigned local_address_space = 3;

/// What calling a function of this name amounts to, if kernels cannot.
const char* forbidden_call(llvm::StringRef name) {
  if (name.starts_with("_Znw") || name.starts_with("_Zna") ||
      llvm::is_contained({"malloc", "calloc", "realloc", "aligned_alloc"}, name)) {
    return "allocate memory";
  }
  if (llvm::is_contained({"__cxa_allocate_exception", "__cxa_throw", "__cxa_rethrow"}, name)) {
    return "throw an exception";
  }
  return llvm::is_contained({"__dynamic_cast", "__cxa_bad_typeid"}, name) ? "use run-time type information" : nullptr;
}

class Walk {
 public:
  void visit(const llvm::Function& function) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      path_.push_back(&instruction);
      check_operands(instruction);
      if (const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
        check_layout(element->getSourceElementType(), function.getDataLayout());
      }
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
        follow(*call);
      } else if (const auto* array = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
                 array != nullptr && !llvm::isa<llvm::Constant>(array->getArraySize())) {
        refuse("have an array whose size is known only at run time");
      }
      path_.pop_back();
    }
    finished.insert(&function);
  }

  std::set<const llvm::Function*> finished;

 private:
  void follow(const llvm::CallBase& call) {
    const auto* callee = llvm::dyn_cast<llvm::Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
    if (callee == nullptr) {
      refuse(call.isInlineAsm() ? "hold assembly code" : "call a virtual function or through a function pointer");
    }
    if (const char* what = forbidden_call(callee->getName())) {
      refuse(what);
    }
    if (finished.contains(callee)) {
      return;
    }
    if (llvm::any_of(path_, [&](const llvm::Instruction* step) { return step->getFunction() == callee; })) {
      refuse(fmt::format("recurse, as '{}' does", llvm::demangle(callee->getName())));
    }
    visit(*callee);
  }

  void check_operands(const llvm::User& user) {
    for (const llvm::Value* operand : user.operand_values()) {
      const auto* constant = llvm::dyn_cast<llvm::Constant>(operand);
      if (constant == nullptr || llvm::isa<llvm::Function>(constant) || !constants_.insert(constant).second) {
        continue;
      }
      const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(constant);
      if (variable != nullptr && !variable->isConstant() && variable->getAddressSpace() != local_address_space) {
        refuse(
            fmt::format("use the static or global variable '{}', which is not a compile-time constant; copy it to a "
                        "local variable and capture that",
                        llvm::demangle(variable->getName())));
      }
      if (variable != nullptr) {
        check_layout(variable->getValueType(), variable->getDataLayout());
      }
      check_operands(*constant);
    }
  }

  /// The device pass aligns a 128-bit integer to 8 bytes, and back ends to 16. Only padding that is spelt out stays.
  void check_layout(llvm::Type* type, const llvm::DataLayout& layout) {
    if (!type->isAggregateType() || !types_.insert(type).second) {
      return;
    }
    for (llvm::Type* part : type->subtypes()) {
      check_layout(part, layout);
    }
    if (auto* record = llvm::dyn_cast<llvm::StructType>(type); record != nullptr && record->isSized()) {
      if (!back_ends_layout_) {
        back_ends_layout_.emplace(layout.getStringRepresentation() + "-i128:128");
      }
      const llvm::StructLayout& here = *layout.getStructLayout(record);
      const llvm::StructLayout& there = *back_ends_layout_->getStructLayout(record);
      if (here.getSizeInBytes() != there.getSizeInBytes() || here.getMemberOffsets() != there.getMemberOffsets()) {
        refuse("use a struct whose __int128 or _BitInt is aligned to only 8 bytes; give that member alignas(16)");
      }
    }
  }

  [[noreturn]] void refuse(const std::string& what) const { refuse_at(path_, what); }

  /// The calls that lead to the instruction in hand, and that instruction.
  std::vector<const llvm::Instruction*> path_;
  llvm::SmallPtrSet<const llvm::Constant*, 32> constants_;
  llvm::SmallPtrSet<const llvm::Type*, 32> types_;
  std::optional<llvm::DataLayout> back_ends_layout_;
};

}  // namespace

void refuse_at(const std::vector<const llvm::Instruction*>& path, const std::string& what) {
  std::string message;
  for (const llvm::Instruction* step : llvm::reverse(path)) {
    for (const llvm::DILocation* place = step->getDebugLoc().get(); place != nullptr; place = place->getInlinedAt()) {
      if (!place->getFilename().contains("include/c++/") && !place->getFilename().contains("include/sycl/")) {
        message += fmt::format("\n{}:{}: {}", place->getFilename().str(), place->getLine(),
                               message.empty() ? "error: a kernel cannot " + what : "note: called from here");
      }
    }
  }
  throw std::runtime_error(message.empty() ? "a kernel cannot " + what : "a kernel is not valid:" + message);
}

void drop_library_throws(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getName().starts_with("_ZSt") && function.getName().contains("__throw_")) {
      function.deleteBody();
      function.setComdat(nullptr);
    }
  }
}

std::set<const llvm::Function*> checked_callees(const llvm::Function& root) {
  Walk walk;
  walk.visit(root);
  return std::move(walk.finished);
}

}  // namespace tandem::driver

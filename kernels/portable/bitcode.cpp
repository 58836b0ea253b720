#include "kernels/portable/bitcode.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>

#include <stdexcept>

namespace tandem::kernels {
namespace {

std::unique_ptr<llvm::Module> module_or_throw(llvm::Expected<std::unique_ptr<llvm::Module>> module) {
  if (!module) {
    throw std::runtime_error("cannot read the bitcode: " + llvm::toString(module.takeError()));
  }
  return std::move(*module);
}

class ErrorCollector : public llvm::DiagnosticHandler {
 public:
  explicit ErrorCollector(std::string& messages) : messages_(messages) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() == llvm::DS_Error) {
      llvm::raw_string_ostream stream(messages_);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      stream << (messages_.empty() ? "" : "\n");
      diagnostic.print(printer);
    }
    return true;
  }

 private:
  std::string& messages_;
};

}  // namespace

std::unique_ptr<llvm::Module> read_bitcode(std::string_view bitcode, llvm::LLVMContext& context) {
  auto module = module_or_throw(llvm::parseBitcodeFile({bitcode, "program"}, context));
  verify(*module);
  refuse_inline_assembly(*module);
  return module;
}

std::unique_ptr<llvm::Module> read_bitcode_lazily(std::string_view bitcode, llvm::LLVMContext& context) {
  return module_or_throw(llvm::getLazyBitcodeModule({bitcode, "program"}, context));
}

std::string write_bitcode(const llvm::Module& module) {
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  return bitcode;
}

void link_needed(llvm::Module& module, std::unique_ptr<llvm::Module> source) {
  const DiagnosedErrors errors(module.getContext());
  llvm::Linker::linkModules(module, std::move(source), llvm::Linker::LinkOnlyNeeded);
  errors.throw_if_any();
}

void verify(const llvm::Module& module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) {
    throw std::runtime_error("invalid LLVM IR: " + problems);
  }
}

void refuse_inline_assembly(const llvm::Module& module) {
  if (!module.getModuleInlineAsm().empty()) {
    throw std::runtime_error("inline assembly is not supported, and the program has some at file scope");
  }
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->isInlineAsm()) {
        throw std::runtime_error("inline assembly is not supported, and '" + llvm::demangle(function.getName()) +
                                 "' has some");
      }
    }
  }
}

DiagnosedErrors::DiagnosedErrors(llvm::LLVMContext& context)
    : context_(context), previous_handler_(context.getDiagnosticHandler()), messages_(std::make_unique<std::string>()) {
  context_.setDiagnosticHandler(std::make_unique<ErrorCollector>(*messages_));
}

DiagnosedErrors::~DiagnosedErrors() { context_.setDiagnosticHandler(std::move(previous_handler_)); }

void DiagnosedErrors::throw_if_any() const {
  if (!messages_->empty()) {
    throw std::runtime_error(*messages_);
  }
}

}  // namespace tandem::kernels

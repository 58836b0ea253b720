#include "kernels/frontend/opencl.hpp"

#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <fmt/format.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <array>
#include <stdexcept>

#include "kernels/frontend/includes.hpp"
#include "kernels/portable/bitcode.hpp"
#include "wire/opencl_c.hpp"

namespace tandem::kernels {
namespace {

constexpr std::array fixed_arguments{
    "-triple=spir64-unknown-unknown",
    "-xcl",
    "-cl-std=CL1.2",
    // clang knows nothing of these two, which say how programs may arrive.
    "-Dcl_khr_il_program",
    "-Dcl_khr_spir",
    "-D__OPENCL_VERSION__=300",
    "-U__IMAGE_SUPPORT__",
    // The built-ins come from clang's tables, which is far quicker than parsing a header that declares them all.
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-isystem/clang",
    "-I.",
    // Type-based alias information and the bodies of inline functions, but no passes: kernels are optimised singly.
    "-O2",
    "-disable-llvm-passes",
    "-disable-lifetime-markers",
    "-discard-value-names",
    "-ffp-contract=on",
    "-cl-kernel-arg-info",
    "-disable-pragma-debug-crash",
    "-ferror-limit",
    "20",
    main_file,
};

class CompileAction : public clang::EmitLLVMOnlyAction {
 public:
  CompileAction(llvm::LLVMContext& context, std::set<std::string>& missing_files)
      : EmitLLVMOnlyAction(&context), missing_files_(missing_files) {}

 private:
  bool BeginSourceFileAction(clang::CompilerInstance& compiler) override {
    compiler.getPreprocessor().addPPCallbacks(watch_includes(compiler.getPreprocessor(), missing_files_));
    return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
  }

  std::set<std::string>& missing_files_;
};

}  // namespace

std::unique_ptr<llvm::Module> compile_opencl_c(const v1::ProgramSource& source, const std::vector<std::string>& options,
                                               llvm::LLVMContext& context, std::string& log,
                                               std::set<std::string>& missing_files) {
  const std::string extensions = fmt::format("-cl-ext=-all,+{},+{}", fmt::join(wire::opencl_c_extensions, ",+"),
                                             fmt::join(wire::opencl_c_features, ",+"));
  std::vector<const char*> arguments(fixed_arguments.begin(), fixed_arguments.end());
  arguments.push_back(extensions.c_str());
  for (const std::string& option : options) {
    arguments.push_back(option.c_str());
  }

  llvm::raw_string_ostream log_stream(log);
  clang::CompilerInstance compiler;
  compiler.setVirtualFileSystem(files_of(source));
  compiler.setVerboseOutputStream(llvm::nulls());
  clang::DiagnosticOptions defaults;
  clang::TextDiagnosticPrinter option_printer(log_stream, defaults);
  clang::DiagnosticsEngine option_diagnostics(clang::DiagnosticIDs::create(), defaults, &option_printer, false);
  if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), arguments, option_diagnostics)) {
    throw std::runtime_error(log);
  }
  compiler.createDiagnostics(new clang::TextDiagnosticPrinter(log_stream, compiler.getDiagnosticOpts()));

  CompileAction action(context, missing_files);
  if (!compiler.ExecuteAction(action)) {
    throw std::runtime_error(log);
  }
  std::unique_ptr<llvm::Module> module = action.takeModule();
  refuse_inline_assembly(*module);
  return module;
}

}  // namespace tandem::kernels

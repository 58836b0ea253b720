#include "client/cpp/driver/device_pass.hpp"

#include <clang/Basic/Stack.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/FrontendTool/Utils.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/TargetParser/Host.h>

namespace tandem::driver {
namespace {

class WithHostsTypes final : public clang::WrapperFrontendAction {
 public:
  using WrapperFrontendAction::WrapperFrontendAction;

 protected:
  /// The targets exist by now, and the preprocessor, which defines macros from them, does not.
  bool BeginInvocation(clang::CompilerInstance& compiler) override {
    static_cast<clang::TransferrableTargetInfo&>(compiler.getTarget()) = *compiler.getAuxTarget();
    // For options such as -fshort-wchar, which clang applied to the device's target and not to its copy of the host's.
    compiler.getTarget().adjust(compiler.getDiagnostics(), compiler.getLangOpts(), compiler.getAuxTarget());
    return WrapperFrontendAction::BeginInvocation(compiler);
  }

  /// A device pass has even those of the host's built-ins that are for Microsoft's dialect, which windows.h defines.
  void ExecuteAction() override {
    clang::CompilerInstance& compiler = getCompilerInstance();
    clang::IdentifierTable hosts_names;
    clang::Builtin::Context hosts_builtins;
    hosts_builtins.InitializeTarget(*compiler.getAuxTarget(), nullptr);
    hosts_builtins.initializeBuiltins(hosts_names, compiler.getLangOpts());
    clang::Preprocessor& preprocessor = compiler.getPreprocessor();
    for (const auto& [name, identifier] : preprocessor.getIdentifierTable()) {
      if (preprocessor.getBuiltinInfo().isAuxBuiltinID(identifier->getBuiltinID()) &&
          hosts_names.get(name).getBuiltinID() == 0) {
        identifier->clearBuiltinID();
      }
    }
    WrapperFrontendAction::ExecuteAction();
  }
};

}  // namespace

bool run_device_pass(const std::filesystem::path& clang, const Words& arguments) {
  std::vector<const char*> words{clang.c_str()};
  llvm::append_range(words, llvm::map_range(arguments, std::mem_fn(&std::string::c_str)));

  clang::DiagnosticOptions options;
  options.IgnoreWarnings = true;
  clang::TextDiagnosticPrinter printer(llvm::errs(), options);
  clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &printer, /*ShouldOwnClient=*/false);
  // clang finds its headers beside its real file.
  std::error_code missing;
  clang::driver::Driver driver(weakly_canonical(clang, missing).native(), llvm::sys::getDefaultTargetTriple(),
                               diagnostics);
  const std::unique_ptr<clang::driver::Compilation> plan(driver.BuildCompilation(words));
  clang::CompilerInstance compiler;
  if (!plan || plan->getJobs().empty() || diagnostics.hasErrorOccurred() ||
      !clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), plan->getJobs().begin()->getArguments(),
                                                 diagnostics)) {
    return false;
  }
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics();
  compiler.LoadRequestedPlugins();
  clang::noteBottomOfStack();
  WithHostsTypes action(clang::CreateFrontendAction(compiler));
  return compiler.ExecuteAction(action);
}

}  // namespace tandem::driver

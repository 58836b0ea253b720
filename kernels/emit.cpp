#include "kernels/emit.hpp"

#include <fmt/core.h>
#include <lld/Common/Driver.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <sys/mman.h>

#include <cstdlib>
#include <mutex>
#include <stdexcept>

#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

LLD_HAS_DRIVER(elf)

namespace tandem::kernels {
namespace {

void register_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
}

llvm::TargetLibraryInfoImpl no_library_functions(const llvm::Module& module) {
  llvm::TargetLibraryInfoImpl library(module.getTargetTriple());
  library.disableAllFunctions();
  return library;
}

bool parse_own_pass(llvm::StringRef name, llvm::FunctionPassManager& passes,
                    llvm::ArrayRef<llvm::PassBuilder::PipelineElement> /*inner*/) {
  if (name != "infer-portable-address-spaces") {
    return false;
  }
  passes.addPass(llvm::InferAddressSpacesPass(address_space::generic));
  return true;
}

/// A file that has a path but lives in memory, since lld reads and writes only paths.
class MemoryFile {
 public:
  MemoryFile() : file_(support::check_errno(memfd_create("kernel", MFD_CLOEXEC), "cannot create a memory file")) {}

  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

  void write(std::string_view content) const { llvm::raw_fd_ostream(file_.get(), /*shouldClose=*/false) << content; }

 private:
  support::Descriptor file_;
};

}  // namespace

std::unique_ptr<llvm::TargetMachine> make_target_machine(std::string_view triple, std::string_view processor,
                                                         std::string_view features) {
  register_targets();
  const llvm::Triple parsed{llvm::StringRef(triple)};
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(parsed, problem);
  if (target == nullptr) {
    throw std::runtime_error(problem);
  }
  const std::unique_ptr<llvm::MCSubtargetInfo> processors(target->createMCSubtargetInfo(parsed, "", ""));
  if (!processors->isCPUStringValid(processor)) {
    throw std::runtime_error(fmt::format("LLVM knows no {} processor named '{}'", target->getName(), processor));
  }
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      parsed, processor, features, options, llvm::Reloc::PIC_, std::nullopt, llvm::CodeGenOptLevel::Default));
}

void run_passes(llvm::Module& module, std::string_view pipeline, llvm::TargetMachine* machine) {
  // Named in a pipeline, InstCombine would abort if one round left it more to do.
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      function.addFnAttr("instcombine-no-verify-fixpoint");
    }
  }
  const llvm::TargetLibraryInfoImpl library = no_library_functions(module);
  llvm::PassBuilder builder(machine);
  builder.registerPipelineParsingCallback(parse_own_pass);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library); });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);

  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) {
    throw std::logic_error(llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
  if (std::getenv("TANDEM_DUMP_IR") != nullptr) {
    std::string text;
    llvm::raw_string_ostream(text) << "; After " << pipeline << "\n" << module;
    llvm::errs() << text;
  }
}

std::string emit_code(llvm::Module& module, llvm::TargetMachine& machine) {
  verify(module);
  const DiagnosedErrors errors(module.getContext());
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  passes.add(new llvm::TargetLibraryInfoWrapperPass(no_library_functions(module)));
  const auto kind =
      machine.getTargetTriple().isNVPTX() ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, kind)) {
    throw std::logic_error("LLVM cannot emit code for " + machine.getTargetTriple().str());
  }
  passes.run(module);
  errors.throw_if_any();
  return std::string(code);
}

std::string link_shared_object(std::string_view object) {
  const MemoryFile input;
  const MemoryFile output;
  input.write(object);
  const std::string input_path = input.path();
  const std::string output_path = output.path();
  std::string log;
  llvm::raw_string_ostream log_stream(log);

  static std::mutex one_link_at_a_time;
  const std::scoped_lock lock(one_link_at_a_time);
  const lld::Result result = lld::lldMain({"ld.lld", "-shared", "--threads=1", "--no-mmap-output-file", "-z",
                                           "noexecstack", input_path.c_str(), "-o", output_path.c_str()},
                                          log_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) {
    throw std::runtime_error("cannot link the kernel: " + log);
  }
  return support::read_file(output_path);
}

}  // namespace tandem::kernels

#include "kernels/emit.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <lld/Common/Driver.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <future>
#include <mutex>
#include <stdexcept>

#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/pipe.hpp"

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
    llvm::InitializeAllAsmParsers();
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

std::string path_of(const support::Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

std::string read_to_end(int file) {
  llvm::SmallString<0> content;
  if (llvm::Error error = llvm::sys::fs::readNativeFileToEOF(file, content)) {
    throw std::runtime_error(llvm::toString(std::move(error)));
  }
  return std::string(content);
}

void run_lld(const std::string& input, const std::string& output) {
  static std::mutex one_link_at_a_time;
  const std::scoped_lock lock(one_link_at_a_time);
  std::string log;
  llvm::raw_string_ostream log_stream(log);
  const lld::Result result =
      lld::lldMain({"ld.lld", "-shared", "--threads=1", "-z", "noexecstack", input.c_str(), "-o", output.c_str()},
                   log_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) {
    throw std::runtime_error("cannot link the kernel: " + log);
  }
}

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
  // lld takes only paths. It would replace a regular output file by renaming, which needs a folder, so it gets a pipe.
  const std::string action = "cannot link the kernel";
  const support::Descriptor input(support::check_errno(memfd_create("kernel", MFD_CLOEXEC), action));
  llvm::raw_fd_ostream(input.get(), /*shouldClose=*/false) << object;
  support::Pipe pipe = support::make_pipe();
  // Declared first, so that the pipe is closed by the time anything waits for its reader.
  std::future<std::string> output;
  {
    const support::Descriptor writer = std::move(pipe.writer);
    output = std::async(std::launch::async, read_to_end, pipe.reader.get());
    run_lld(path_of(input), path_of(writer));
  }
  return output.get();
}

}  // namespace tandem::kernels

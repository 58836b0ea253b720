#include "kernels/frontend/opencl.hpp"

#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <array>
#include <stdexcept>

#include "kernels/frontend/opencl_options.hpp"
#include "kernels/library/embedded.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::kernels {
namespace {

constexpr const char* main_file = "program.cl";

/// Only what works on every device.
constexpr const char* extensions =
    "-cl-ext=-all,+cl_khr_fp64,+__opencl_c_fp64,+__opencl_c_int64,+cl_khr_byte_addressable_store,"
    "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,"
    "+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics,"
    "+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,+__opencl_c_generic_address_space";

constexpr std::array fixed_arguments{
    "-triple=spir64-unknown-unknown",
    "-xcl",
    "-cl-std=CL1.2",
    extensions,
    "-D__OPENCL_VERSION__=300",
    "-U__IMAGE_SUPPORT__",
    // The built-ins come from clang's tables, which is far quicker than parsing a header that declares them all.
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-isystem/clang",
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

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of(const v1::ProgramSource& source) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const std::string& name, std::string_view content) {
    if (name.empty() || !files->addFile(name, 0, llvm::MemoryBuffer::getMemBufferCopy(content, name))) {
      throw std::runtime_error("the name of the include file '" + name + "' is empty or already taken");
    }
  };
  if (const std::error_code error = files->setCurrentWorkingDirectory("/program")) {
    throw std::system_error(error);
  }
  add("/clang/opencl-c-base.h", opencl_base_header());
  add(main_file, source.content());
  for (const v1::SourceFile& file : source.includes()) {
    add(file.name(), file.content());
  }
  return files;
}

}  // namespace

std::unique_ptr<llvm::Module> compile_opencl_c(const v1::ProgramSource& source, llvm::LLVMContext& context,
                                               std::string& log) {
  const std::vector<std::string> options = clang_arguments_for_options(source);
  std::vector<const char*> arguments(fixed_arguments.begin(), fixed_arguments.end());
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

  clang::EmitLLVMOnlyAction action(&context);
  if (!compiler.ExecuteAction(action)) {
    throw std::runtime_error(log);
  }
  return action.takeModule();
}

}  // namespace tandem::kernels

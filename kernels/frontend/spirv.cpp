#include "kernels/frontend/spirv.hpp"

#include <fmt/core.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Program.h>
#include <llvm/Target/TargetMachine.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <spirv-tools/libspirv.hpp>
#include <stdexcept>

#include "kernels/emit.hpp"
#include "kernels/frontend/spir.hpp"
#include "kernels/frontend/spirv_quirks.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "tandem/v1/commands.pb.h"
#include "wire/spirv.hpp"

namespace tandem::kernels {
namespace {

using wire::SpirvInstruction;
using wire::SpirvModule;

std::string bytes_of(const SpirvModule& module) {
  const std::vector<std::uint32_t> words = module.words();
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words.front()};
}

void set_constants(SpirvModule& module, const v1::ProgramSource& source) {
  std::map<std::uint32_t, std::string> values;
  for (const v1::SpecialisationConstant& constant : source.constants()) {
    values[constant.id()] = constant.value();
  }
  auto unused = values;
  for (const auto& [id, bytes, definition] : module.specialisation_constants()) {
    const auto value = values.find(id);
    if (value == values.end()) {
      continue;
    }
    if (value->second.size() != bytes) {
      throw std::runtime_error(
          fmt::format("specialisation constant {} has {} bytes, but {} were given", id, bytes, value->second.size()));
    }
    unused.erase(id);
    if (SpirvInstruction& constant = module.instructions[definition]; constant.operation == spv::OpSpecConstant) {
      constant.set_literal(value->second);
    } else {
      constant.operation = value->second.front() != 0 ? spv::OpSpecConstantTrue : spv::OpSpecConstantFalse;
    }
  }
  if (!unused.empty()) {
    throw std::runtime_error(fmt::format("the module has no specialisation constant {}", unused.begin()->first));
  }
}

void check_environment(const SpirvModule& module) {
  // The translator lacks a few instructions of 1.4, so that is not advertised. Most compilers' modules use none of
  // them.
  constexpr std::uint32_t newest_version = 0x1'04'00;
  if (const std::uint32_t version = module.header.version; version > newest_version) {
    throw std::runtime_error(
        fmt::format("the module is SPIR-V {}.{}, and none after 1.4 can be read", version >> 16, version >> 8 & 0xff));
  }
  const auto is_opencl_64 = [](const SpirvInstruction& model) {
    return model.operation == spv::OpMemoryModel && model.operand(0) == spv::AddressingModelPhysical64 &&
           model.operand(1) == spv::MemoryModelOpenCL;
  };
  if (llvm::none_of(module.instructions, is_opencl_64)) {
    throw std::runtime_error("the SPIR-V module is not for OpenCL with 64-bit addresses");
  }
}

void validate(const SpirvModule& module) {
  std::string problems;
  spvtools::SpirvTools tools(SPV_ENV_UNIVERSAL_1_4);
  tools.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) { problems += message; });
  if (!tools.Validate(module.words())) {
    throw std::runtime_error("the SPIR-V module is invalid: " + problems);
  }
}

/// A file in memory that child processes inherit.
struct SharedFile {
  support::Descriptor descriptor{support::check_errno(memfd_create("spirv", 0), "cannot translate SPIR-V")};
  std::string path = fmt::format("/proc/self/fd/{}", descriptor.get());

  /// What LLVM wrote there, without its plea for a bug report.
  [[nodiscard]] std::string complaint() const {
    const std::string said = support::read_file(path);
    return said.substr(0, said.find("PLEASE submit"));
  }
};

/// The translator is built on an older LLVM than this process has, so it runs as a program.
std::string translate_to_bitcode(const SpirvModule& module) {
  const SharedFile input;
  const SharedFile output;
  const SharedFile messages;
  llvm::raw_fd_ostream(input.descriptor.get(), /*shouldClose=*/false) << bytes_of(module);
  std::string problem;
  const int status = llvm::sys::ExecuteAndWait(
      (support::installation_root() / TANDEM_SPIRV_TRANSLATOR).native(),
      {"llvm-spirv", "-r", "--spirv-target-env=CL2.0", "--spirv-gen-kernel-arg-name-md",
       "--preserve-ocl-kernel-arg-type-metadata-through-string", input.path, "-o", output.path},
      llvm::ArrayRef<llvm::StringRef>{"LLVM_DISABLE_SYMBOLIZATION=1"}, {"", messages.path, messages.path}, 0, 0,
      &problem);
  if (status != 0) {
    throw std::runtime_error("cannot translate the SPIR-V module: " + messages.complaint() + problem);
  }
  return support::read_file(output.path);
}

/// The back end remembers blocks from one module to the next, and then gives two things one id. So it runs in a child.
std::string emit_in_child(llvm::Module& module, llvm::TargetMachine& machine) {
  const SharedFile output;
  const SharedFile messages;
  const pid_t child = support::check_errno(fork(), "cannot write SPIR-V");
  if (child == 0) {
    dup2(messages.descriptor.get(), STDERR_FILENO);
    try {
      llvm::raw_fd_ostream(output.descriptor.get(), /*shouldClose=*/false) << emit_code(module, machine);
      _exit(EXIT_SUCCESS);
    } catch (const std::exception& error) {
      llvm::errs() << error.what();
      _exit(EXIT_FAILURE);
    }
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0) {
    throw std::runtime_error("cannot write SPIR-V: " + messages.complaint());
  }
  return support::read_file(output.path);
}

SpirvModule checked(SpirvModule module) {
  check_environment(module);
  smooth_spirv(module);
  validate(module);
  return module;
}

}  // namespace

std::unique_ptr<llvm::Module> read_spirv(const v1::ProgramSource& source, llvm::LLVMContext& context) {
  SpirvModule module = checked(SpirvModule(source.content()));
  set_constants(module, source);
  return read_spir(translate_to_bitcode(module), context);
}

std::string write_spirv(llvm::Module& module) {
  for (llvm::Function& function : module) {
    // The back end would take an inline function for a mere declaration.
    if (function.hasAvailableExternallyLinkage()) {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
  run_passes(module, "function(lower-expect,sroa,early-cse,simplifycfg),globaldce", nullptr);
  std::string written = emit_spirv(module);
  translate_to_bitcode(SpirvModule(written));
  return written;
}

std::string emit_spirv(llvm::Module& module) {
  const auto machine = make_target_machine("spirv64v1.2-unknown-unknown", "generic", "");
  // Otherwise the back end crashes on llvm.fmuladd. It fuses nothing else.
  machine->Options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  // Its optimisations make instructions that drivers lack, such as additions with a carry.
  machine->setOptLevel(llvm::CodeGenOptLevel::None);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  SpirvModule written(emit_in_child(module, *machine));
  mend_written_spirv(written);
  return bytes_of(checked(std::move(written)));
}

}  // namespace tandem::kernels

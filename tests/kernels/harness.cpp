#include "tests/kernels/harness.hpp"

#include <fmt/core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <cstdlib>
#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/emit.hpp"
#include "kernels/frontend/frontend.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/specialise.hpp"
#include "support/files.hpp"
#include "tests/kernels/scratch_folder.hpp"

namespace tandem::kernels::testing {
namespace {

constexpr const char* current_item = "current_item";

constexpr const char* sycl_prelude = R"(
  extern "C" [[clang::sycl_external]] unsigned long __tandem_global_id(unsigned);
  inline unsigned long item() { return __tandem_global_id(0); }
  template <typename F> [[clang::sycl_kernel_entry_point(F)]] void launch(F f) { f(); }
)";

void read_ids_from_variable(llvm::Function& kernel) {
  llvm::IRBuilder<> builder(kernel.getContext());
  llvm::GlobalVariable* item = kernel.getParent()->getOrInsertGlobal(current_item, builder.getInt64Ty());
  item->setInitializer(builder.getInt64(0));
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    if (const auto call = as_builtin_call(instruction)) {
      if (call->builtin != Builtin::global_id || call->dimension != 0) {
        throw std::logic_error("the harness has no built-in but the first global id");
      }
      builder.SetInsertPoint(&instruction);
      instruction.replaceAllUsesWith(builder.CreateLoad(builder.getInt64Ty(), item));
      instruction.eraseFromParent();
    }
  }
}

std::string shared_object_for(const PortableKernel& kernel, bool fuse) {
  llvm::LLVMContext context;
  const auto module = read_bitcode(kernel.bitcode(), context);
  llvm::Function& function = *module->getFunction(entry_name);
  fix_contraction(function, fuse);
  read_ids_from_variable(function);
  std::string features;
  for (const auto& [feature, is_present] : llvm::sys::getHostCPUFeatures()) {
    features += (is_present ? "+" : "-") + feature.str() + ",";
  }
  const auto machine = make_target_machine("x86_64-linux-gnu", "x86-64", features);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  return link_shared_object(emit_code(*module, *machine));
}

}  // namespace

v1::ProgramSource opencl(const std::string& text, const std::vector<std::string>& options) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_content(text);
  source.mutable_options()->Add(options.begin(), options.end());
  return source;
}

v1::ProgramSource sycl(const std::string& text, const std::string& flags) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_SYCL);
  source.set_content(output_of(
      fmt::format("{} -xc++ -fsycl -fsycl-device-only -O2 -Xclang -disable-llvm-passes -w {} -emit-llvm -c - -o -",
                  TANDEM_DEVICE_CLANG, flags),
      sycl_prelude + text));
  return source;
}

PortableKernel extract(const v1::ProgramSource& source) {
  const BuiltProgram program = build_program(source);
  ExtractRequest request;
  request.set_program_bitcode(program.bitcode());
  request.set_kernel(program.kernels().at(0).name());
  return extract_kernel(request);
}

std::string text_of(const PortableKernel& kernel) {
  llvm::LLVMContext context;
  std::string text;
  llvm::raw_string_ostream(text) << *read_bitcode(kernel.bitcode(), context);
  return text;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

std::string build_error(const v1::ProgramSource& source) {
  return error_of([&] { build_program(source); });
}

int value_of(const v1::ProgramSource& source) {
  int value = 0;
  Runnable(extract(source)).run(1, &value);
  return value;
}

std::string output_of(const std::string& command, const std::string& input) {
  const ScratchFolder folder;
  support::replace_file(folder.path() / "in", input, 0600, false);
  // NOLINTNEXTLINE(bugprone-command-processor): the tests' own command lines.
  if (std::system(fmt::format("({0}) < '{1}/in' > '{1}/out'", command, folder.path().string()).c_str()) != 0) {
    throw std::logic_error("failed: " + command);
  }
  return support::read_file(folder.path() / "out");
}

Runnable::Runnable(const PortableKernel& kernel, bool fuse)
    : library_(support::SharedObject::from_bytes(shared_object_for(kernel, fuse))) {}

void Runnable::run_block(std::uint64_t items, const void* block) const {
  auto* kernel = reinterpret_cast<void (*)(const void*)>(library_.symbol(entry_name));
  auto& item = *static_cast<std::uint64_t*>(library_.symbol(current_item));
  for (item = 0; item < items; ++item) {
    kernel(block);
  }
}

}  // namespace tandem::kernels::testing

#include "tests/kernels/harness.hpp"

#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/frontend/frontend.hpp"
#include "kernels/portable/bitcode.hpp"
#include "tests/harness/process.hpp"

namespace tandem::kernels::testing {
namespace {

constexpr const char* sycl_prelude = R"(
  extern "C" [[clang::sycl_external]] unsigned long __tandem_global_id(unsigned);
  inline unsigned long item() { return __tandem_global_id(0); }
  template <typename F> [[clang::sycl_kernel_entry_point(F)]] void launch(F f) { f(); }
)";

Target oracle(bool fuse) {
  Target target;
  target.set_unvectorised(true);
  target.set_architecture(fuse ? "" : "x86-64");
  return target;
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
  const test::TemporaryFolder folder;
  const test::Outcome outcome =
      test::run({"sh", "-c", fmt::format("({}) < '{}'", command, folder.write("in", input).string())});
  if (outcome.status != 0) {
    throw std::logic_error(fmt::format("failed: {}\n{}", command, outcome.errors));
  }
  return outcome.output;
}

Runnable::Runnable(const PortableKernel& kernel, bool fuse) : code_(kernel, oracle(fuse), {}) {}

void Runnable::run_block(std::uint64_t items, const std::string& block) const {
  std::vector<std::uint64_t> words(block.size() / sizeof(std::uint64_t) + 1);
  block.copy(reinterpret_cast<char*>(words.data()), block.size());
  code_.run({.global_size = {items, 1, 1}}, words);
}

}  // namespace tandem::kernels::testing

#include "client/cpp/driver/image.hpp"

#include <fmt/core.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Module.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>

#include <algorithm>
#include <stdexcept>

#include "support/files.hpp"

namespace tandem::driver {
namespace {

constexpr unsigned local_address_space = 3;

std::string in_quotes(llvm::StringRef text) {
  std::string result = "\"";
  for (const unsigned char letter : text) {
    result +=
        letter == '"' || letter == '\\' || letter < ' ' ? fmt::format("\\{:03o}", letter) : std::string(1, letter);
  }
  return result + '"';
}

/// Linkers print the suffix after the function's demangled name.
std::string image_symbol(const llvm::Function& function) {
  return in_quotes(function.getName().str() + ".sycl_external");
}

bool is_root(const llvm::GlobalValue& value) {
  return llvm::isa<llvm::Function>(value) && !value.isDeclaration() && !value.isDiscardableIfUnused();
}

void strip(llvm::Module& module) {
  module.setSourceFileName("");
  for (bool shrank = true; shrank;) {
    shrank = false;
    for (llvm::GlobalValue& value : llvm::make_early_inc_range(module.global_values())) {
      value.removeDeadConstantUsers();
      if (value.use_empty() && !is_root(value)) {
        value.eraseFromParent();
        shrank = true;
      }
    }
  }
}

void check_variables(const llvm::Module& module) {
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.isConstant() && variable.getAddressSpace() != local_address_space) {
      throw std::runtime_error(
          fmt::format("a kernel uses the static or global variable '{}', which is not a compile-time constant; copy "
                      "it to a local variable and capture that",
                      llvm::demangle(variable.getName())));
    }
  }
}

/// The server supplies C's functions, and names any of the standard library's that it cannot.
bool server_may_supply(const llvm::Function& function) {
  const std::string readable = llvm::demangle(function.getName());
  const llvm::StringRef name = readable;
  return name == function.getName() || name.starts_with("std::") || name.starts_with("__") ||
         name.starts_with("operator new") || name.starts_with("operator delete") || name.starts_with("sycl::");
}

}  // namespace

std::string include_directive(const std::filesystem::path& file) {
  return ".include " + in_quotes(file.native()) + "\n";
}

std::string image_assembly(const std::filesystem::path& bitcode) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  const auto module = llvm::parseIRFile(bitcode.native(), problem, context);
  if (!module) {
    throw std::runtime_error("cannot read the device code: " + problem.getMessage().str());
  }
  strip(*module);
  check_variables(*module);
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(*module, stream);
  support::replace_file(bitcode, bytes, 0644, false);

  std::string exports;
  std::string imports;
  size_t import_count = 0;
  for (const llvm::Function& function : *module) {
    if (is_root(function) && function.getCallingConv() != llvm::CallingConv::SPIR_KERNEL) {
      exports += fmt::format(".weak {0}\n.type {0}, @object\n{0}:\n", image_symbol(function));
    } else if (function.isDeclaration() && !function.isIntrinsic() && !function.getName().starts_with("__tandem_")) {
      imports +=
          fmt::format("{1} {0}\n.quad {0}\n", image_symbol(function), server_may_supply(function) ? ".weak" : ".globl");
      ++import_count;
    }
  }

  return fmt::format(R"(.pushsection .rodata.tandem_bitcode, "a"
.balign 8
.Ltandem_bitcode:
{content}
.Ltandem_bitcode_end:
.popsection
.pushsection .data.tandem_image, "aw"
.balign 8
{exports}__tandem_image:
.quad .Ltandem_bitcode, .Ltandem_bitcode_end - .Ltandem_bitcode, .Ltandem_imports, {count}, 0
.Ltandem_imports:
{imports}.popsection
)",
                     fmt::arg("content", module->empty() ? "" : ".incbin " + in_quotes(bitcode.native())),
                     fmt::arg("exports", exports), fmt::arg("count", import_count), fmt::arg("imports", imports));
}

}  // namespace tandem::driver

#include "client/cpp/driver/image.hpp"

#include <fmt/format.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/MemoryBufferRef.h>
#include <llvm/Support/ScopedPrinter.h>
#include <llvm/Support/SourceMgr.h>

#include <algorithm>
#include <stdexcept>

#include "client/cpp/driver/attributes.hpp"
#include "client/cpp/driver/long_double.hpp"
#include "client/cpp/driver/restrictions.hpp"
#include "client/cpp/driver/windows.hpp"
#include "support/files.hpp"

namespace tandem::driver {
namespace {

/// How an object format's assembly starts the image's two sections, and defines a symbol {0} for other files.
struct ObjectFormat {
  const char* constants;
  const char* variables;
  const char* definition;
};
constexpr ObjectFormat elf{R"(.rodata.tandem_bitcode, "a")", R"(.data.tandem_image, "aw")",
                           ".weak {0}\n.type {0}, @object\n{0}:\n"};
constexpr ObjectFormat coff{R"(.rdata$tandem_bitcode, "dr")", R"(.data$tandem_image, "dw")", ".globl {0}\n{0}:\n"};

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

/// The SYCL_EXTERNAL functions that the module defines for other files to call.
std::vector<llvm::Function*> exported_functions(const std::vector<Annotation>& annotations) {
  std::vector<llvm::Function*> exported;
  for (const auto& [function, text, values] : annotations) {
    if (text == "sycl_external" && !function->isDeclaration() && !function->isDiscardableIfUnused() &&
        !llvm::is_contained(exported, function)) {
      exported.push_back(function);
    }
  }
  return exported;
}

struct DemandTable {
  std::string rows;
  std::string names;
  size_t count = 0;
};

/// The server builds the kernel for that size (kernels/frontend/sycl_queries.hpp).
void mark_sub_group_size(llvm::Function& kernel, std::uint32_t size) {
  llvm::LLVMContext& context = kernel.getContext();
  llvm::Metadata* value = llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), size));
  kernel.setMetadata("tandem.sub_group_size", llvm::MDNode::get(context, value));
}

/// Checks each kernel, and gives the assembly of the image's `demands`.
DemandTable check_kernels(llvm::Module& module, const std::vector<Annotation>& annotations) {
  DemandTable table;
  for (llvm::Function& kernel : module) {
    if (kernel.getCallingConv() != llvm::CallingConv::SPIR_KERNEL) {
      continue;
    }
    const std::set<const llvm::Function*> callees = checked_callees(kernel);
    KernelDemands demands;
    for (const Annotation& annotation : annotations) {
      if (callees.contains(annotation.function)) {
        demands.add(annotation);
      }
    }
    if (demands.sub_group_size != 0) {
      mark_sub_group_size(kernel, demands.sub_group_size);
    }
    if (demands != KernelDemands{}) {
      const std::string label = fmt::format(".Ltandem_demander{}", table.count++);
      table.names += fmt::format("{}: .asciz {}\n", label, in_quotes(kernel.getName()));
      table.rows += fmt::format(".quad {}, {}, {}, {}\n", label, fmt::join(demands.group_size, ", "),
                                demands.sub_group_size, demands.aspects);
    }
  }
  return table;
}

/// A kernel that uses a function's static constant makes clang emit that function, and so perhaps a list of the host's
/// constructors, which it gives a wrong type. Devices run no constructors.
std::string without_constructors(std::string text) {
  if (const size_t start = text.find("\n@llvm.global_ctors = "); start != std::string::npos) {
    text.erase(start, text.find('\n', start + 1) - start);
  }
  return text;
}

/// Keeps what the roots reach.
void strip(llvm::Module& module, const std::vector<llvm::Function*>& roots) {
  llvm::SetVector<llvm::Value*> reached(roots.begin(), roots.end());
  const auto reach_operands = [&](llvm::User& user) {
    reached.insert_range(llvm::make_filter_range(user.operand_values(), llvm::IsaPred<llvm::Constant>));
  };
  for (size_t next = 0; next < reached.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    reach_operands(*llvm::cast<llvm::User>(reached[next]));
    if (auto* function = llvm::dyn_cast<llvm::Function>(reached[next])) {
      llvm::for_each(llvm::instructions(*function), reach_operands);
    }
  }
  for (llvm::GlobalValue& value : llvm::make_early_inc_range(module.global_values())) {
    if (!reached.contains(&value)) {
      value.replaceAllUsesWith(llvm::PoisonValue::get(value.getType()));
      value.eraseFromParent();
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

/// Assembly for each sycl::detail::ImageConstant. The function that reads a constant has that constant's linkage.
std::vector<std::string> constants_read(const llvm::Module& module) {
  std::vector<std::string> constants;
  if (const llvm::Function* specialise = module.getFunction("__tandem_specialise")) {
    for (const llvm::User* user : specialise->users()) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      if (const auto* id = call == nullptr ? nullptr : llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(0))) {
        constants.push_back(
            fmt::format(".long {}, {:d}\n", id->getZExtValue(), call->getFunction()->hasLocalLinkage()));
      }
    }
  }
  return constants;
}

std::unique_ptr<llvm::Module> parse(const std::string& text, llvm::LLVMContext& context) {
  llvm::SMDiagnostic problem;
  auto module = llvm::parseIR({text, "device code"}, problem, context);
  if (!module) {
    throw std::runtime_error("cannot read the device code: " + problem.getMessage().str());
  }
  module->setSourceFileName("");
  return module;
}

/// Writes the module to the file, and returns assembly that includes it.
std::string include_as(const llvm::Module& module, const std::filesystem::path& file) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(module, stream);
  support::replace_file(file, bytes, 0644, false);
  return module.empty() ? "" : ".incbin " + in_quotes(file.native());
}

}  // namespace

std::string include_directive(const std::filesystem::path& file) {
  return ".include " + in_quotes(file.native()) + "\n";
}

std::string image_assembly(const std::filesystem::path& bitcode, System system) {
  llvm::LLVMContext context;
  const std::string text = without_constructors(support::read_file(bitcode));
  auto module = parse(text, context);
  drop_library_throws(*module);
  if (system == System::windows) {
    translate_windows_calls(*module);
  }
  const ObjectFormat& format = system == System::windows ? coff : elf;
  const std::vector<Annotation> annotations = annotations_of(*module);
  const std::vector<llvm::Function*> exported = exported_functions(annotations);
  for (const llvm::Function* function : exported) {
    checked_callees(*function);
  }
  const DemandTable demands = check_kernels(*module, annotations);
  std::vector<llvm::Function*> roots = exported;
  for (llvm::Function& function : *module) {
    if (function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL) {
      roots.push_back(&function);
    }
  }
  strip(*module, roots);
  // Before anything is inlined.
  const std::vector<std::string> constants = constants_read(*module);
  std::string exports;
  for (const llvm::Function* function : exported) {
    exports += fmt::format(fmt::runtime(format.definition), image_symbol(*function));
  }
  if (text.find(long_double_type) != std::string::npos) {
    remove_long_double(roots);
    strip(*module, roots);
    module = parse(without_long_double_types(llvm::to_string(*module)), context);
  }
  const std::string with_lines = include_as(*module, bitcode.native() + ".lines");
  llvm::StripDebugInfo(*module);
  const std::string plain = include_as(*module, bitcode);

  std::string imports;
  size_t import_count = 0;
  for (const llvm::Function& function : *module) {
    if (function.isDeclaration() && !function.isIntrinsic() && !function.getName().starts_with("__tandem_")) {
      imports +=
          fmt::format("{1} {0}\n.quad {0}\n", image_symbol(function), server_may_supply(function) ? ".weak" : ".globl");
      ++import_count;
    }
  }

  return fmt::format(R"(.pushsection {constant_section}
.balign 8
.Ltandem_bitcode:
{plain}
.Ltandem_bitcode_end:
.balign 8
.Ltandem_lines:
{with_lines}
.Ltandem_lines_end:
{demanders}.popsection
.pushsection {variable_section}
.balign 8
{exports}__tandem_image:
.quad .Ltandem_bitcode, .Ltandem_bitcode_end - .Ltandem_bitcode, .Ltandem_imports, {count}, 0
.quad .Ltandem_lines, .Ltandem_lines_end - .Ltandem_lines
.quad .Ltandem_demands, {demand_count}, .Ltandem_constants, {constant_count}
.Ltandem_demands:
{demands}.Ltandem_imports:
{imports}.Ltandem_constants:
{constants}.popsection
)",
                     fmt::arg("constant_section", format.constants), fmt::arg("variable_section", format.variables),
                     fmt::arg("plain", plain), fmt::arg("with_lines", with_lines), fmt::arg("exports", exports),
                     fmt::arg("count", import_count), fmt::arg("imports", imports), fmt::arg("demands", demands.rows),
                     fmt::arg("demanders", demands.names), fmt::arg("demand_count", demands.count),
                     fmt::arg("constant_count", constants.size()), fmt::arg("constants", fmt::join(constants, "")));
}

}  // namespace tandem::driver

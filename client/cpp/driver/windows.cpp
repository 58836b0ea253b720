#include "client/cpp/driver/windows.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Transforms/Utils/Local.h>

#include <array>

namespace tandem::driver {
namespace {

/// Has the callers of `from`, if there is one, call the server's function `to`.
void redirect(llvm::Module& module, const char* from, const char* to) {
  if (llvm::Function* function = module.getFunction(from)) {
    llvm::FunctionCallee supplied = module.getOrInsertFunction(to, function->getFunctionType());
    llvm::cast<llvm::Function>(supplied.getCallee())->setCallingConv(function->getCallingConv());
    function->replaceAllUsesWith(supplied.getCallee());
    function->eraseFromParent();
  }
}

/// The same text in UTF-8, if `text` is a wide literal.
llvm::Value* narrowed(llvm::Value* text, llvm::IRBuilder<>& builder) {
  const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(text->stripPointerCasts());
  const auto* units = variable != nullptr && variable->hasInitializer()
                          ? llvm::dyn_cast<llvm::ConstantDataArray>(variable->getInitializer())
                          : nullptr;
  if (units == nullptr || units->getElementByteSize() != 2) {
    return text;
  }
  const llvm::StringRef bytes = units->getRawDataValues().drop_back(2);
  std::string utf8;
  llvm::convertUTF16ToUTF8String(llvm::ArrayRef(bytes.data(), bytes.size()), utf8);
  return builder.CreateAddrSpaceCast(builder.CreateGlobalString(utf8, "", variable->getAddressSpace()),
                                     text->getType());
}

/// Both libraries' functions take the expression, the file and the line. glibc's does not return, and has a fourth
/// argument that the server does not read.
void translate_assertions(llvm::Module& module, const char* name) {
  llvm::Function* function = module.getFunction(name);
  while (function != nullptr && !function->use_empty()) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(function->user_back());
    if (call == nullptr || call->arg_size() != 3) {
      return;
    }
    llvm::IRBuilder<> builder(call);
    llvm::Value* expression = narrowed(call->getArgOperand(0), builder);
    const std::array values{expression, narrowed(call->getArgOperand(1), builder), call->getArgOperand(2), expression};
    const llvm::SmallVector<llvm::Type*> types(llvm::map_range(values, std::mem_fn(&llvm::Value::getType)));
    const auto fail =
        module.getOrInsertFunction("__assert_fail", llvm::FunctionType::get(call->getType(), types, false));
    builder.CreateCall(fail, values);
    llvm::changeToUnreachable(call);
  }
}

}  // namespace

Words flags_for_windows() {
  // GCC's C++ library emulates thread-local storage, and std::call_once shares such variables with it.
  return {"-femulated-tls", "-fuse-ld=lld"};
}

Words library_for_windows(const std::filesystem::path& root) {
  return {"-L", root / "x86_64-w64-mingw32" / "lib", "-ltandem-sycl", "-pthread"};
}

Words device_flags_for_windows() {
  // Bit-fields are laid out as on Windows, and Linux's headers stay out of sight. MinGW's leave out their x87 assembly,
  // and a calling convention that devices refuse for variadic functions.
  return {"-mms-bitfields", "-Xclang", "-nostdsysteminc", "-D__CRT__NO_INLINE", "-U__cdecl", "-D__cdecl="};
}

void translate_windows_calls(llvm::Module& module) {
  // MinGW's header defines a printf of its own, which is static or not by the order of the includes.
  redirect(module, "_Z6printfPKcz", "printf");
  redirect(module, "_ZL6printfPKcz", "printf");
  // Their `long` is an `int`.
  redirect(module, "scalbln", "scalbn");
  redirect(module, "scalblnf", "scalbnf");
  translate_assertions(module, "_assert");
  translate_assertions(module, "_wassert");
}

}  // namespace tandem::driver

// printf, which needs nothing of a back end: each call appends a record to the buffer that print_buffer.hpp describes.
#pragma once

#include <string_view>

namespace llvm {
class Function;
}

namespace tandem::kernels {

class KernelFacts;

inline constexpr std::string_view printf_name = "printf";

/// Makes each failed `assert` in an entry point into which all else is inlined print its place and end the work-item.
void print_assertions(llvm::Function& kernel);

/// Replaces the calls in an entry point into which all else is inlined, and describes them in `facts`. If there are
/// any, the argument block grows by the buffer's address. Throws for an argument that printf cannot take.
void lower_printf(llvm::Function& kernel, KernelFacts& facts);

}  // namespace tandem::kernels

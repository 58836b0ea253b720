// What OpenCL's pipes, and the device-side enqueue that they stand in for, need of the front end.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class Module;
}

namespace tandem::kernels {

/// Follows clang's own header, whose CLK_NULL_RESERVE_ID makes invalid IR.
inline constexpr std::string_view pipe_header_corrections = R"(
#ifdef CLK_NULL_RESERVE_ID
#undef CLK_NULL_RESERVE_ID
#define CLK_NULL_RESERVE_ID (*(reserve_id_t*)(uchar8[]){(uchar8)(255)})
#endif
)";

/// Gives pipes and reservations the pointer types that they have in SPIR, and so in the device library.
std::unique_ptr<llvm::Module> lower_pipe_types(std::unique_ptr<llvm::Module> module);

/// Adds what to use instead, if a build failed over device-side enqueue.
std::string with_device_enqueue_hint(std::string failure);

}  // namespace tandem::kernels

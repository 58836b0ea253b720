// The portable form: what every front end produces and every back end consumes.
//
// A module for spir64 that defines one function, `void tandem_kernel(ptr addrspace(2) arguments)`, with the C calling
// convention. Everything is inlined into it, the device library included, and it has been simplified but not
// vectorised, and only tiny loops over private arrays are unrolled. It calls only LLVM's target-independent intrinsics
// and the built-ins below.
//
// - Arguments are read by loads from `arguments`, at constant offsets wherever the source allows. Its
//   `dereferenceable` attribute gives the size of the block, and is absent if that is 0.
// - Pointers are in the most specific address space that can be proven. A generic pointer that comes from an argument
//   is global.
// - Local variables are module variables in the local address space, and constant tables in the constant or global one.
// - Atomics are LLVM's instructions, with the system's sync scope or those named "device" and "workgroup".
// - Where contraction is allowed it appears as llvm.fmuladd, and never as the `contract` flag.
// - Integer division by zero, and of the least value by -1, gives an unspecified result and must not trap.
// - There are no lifetime markers or assumptions, and every alloca has a fixed size and is in the entry block.
// - Alias scopes tell accesses to global, local and private memory apart, so that this outlives the address spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace llvm {
class Function;
class LoadInst;
class Module;
class Value;
}  // namespace llvm

namespace tandem::kernels {

namespace address_space {
inline constexpr unsigned private_memory = 0;
inline constexpr unsigned global = 1;
inline constexpr unsigned constant = 2;
inline constexpr unsigned local = 3;
inline constexpr unsigned generic = 4;
}  // namespace address_space

/// Functions that each back end supplies, named `__tandem_` and the enumerator. SYCL's headers and the OpenCL device
/// library declare them with C linkage.
enum class Builtin : std::uint8_t {
  // i64 (i32 dimension), where the dimension is the constant 0 (fastest), 1 or 2. They touch no memory.
  global_id,  ///< Includes the global offset.
  local_id,
  group_id,
  global_size,
  group_size,
  group_count,
  global_offset,
  dimensions,    ///< i32 ()
  barrier,       ///< void (): convergent; orders local and global memory within the group.
  local_memory,  ///< ptr addrspace(3) (): the start of the launch's local bytes.
  has_halves,    ///< i32 (): 1 if the device has instructions for LLVM's half, else 0.
  // Convergent within a sub-group. See sub_groups.hpp.
  sub_group_barrier,  ///< void (i32 position, i32 width)
  shuffle_32,         ///< i32 (i32 position, i32 width, i32 value, i32 source)
  shuffle_64,         ///< The same with an i64 value and result.
};

constexpr bool is_of_sub_group(Builtin builtin) { return builtin >= Builtin::sub_group_barrier; }

/// Whether other work-items must make the same call.
constexpr bool is_collective(Builtin builtin) { return builtin == Builtin::barrier || is_of_sub_group(builtin); }

struct BuiltinCall {
  Builtin builtin;
  unsigned dimension = 0;
};

/// The built-in that `function` declares, if any.
std::optional<Builtin> as_builtin(const llvm::Function& function);

/// The built-in's declaration, which is added to the module if it has none.
llvm::Function& declare_builtin(llvm::Module& module, Builtin builtin);

/// Which built-in `value` calls, if any.
std::optional<BuiltinCall> as_builtin_call(const llvm::Value& value);

/// Whether the kernel uses local or group ids, group sizes, barriers or local memory: KernelFacts.observes_groups.
bool observes_groups(const llvm::Function& kernel);

struct ArgumentLoad {
  llvm::LoadInst* load;
  std::uint64_t offset;
};

/// The kernel's loads from constant offsets of its argument block.
std::vector<ArgumentLoad> argument_loads(llvm::Function& kernel);

}  // namespace tandem::kernels

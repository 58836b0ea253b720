// What a kernel may ask of the device it runs on. Dimension 0 is the fastest here, the reverse of SYCL's order.
// The library defines the same functions for host code, where they throw.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __SYCL_DEVICE_ONLY__
// The annotation tells tandem-c++ these from the virtual functions that clang also emits.
#define SYCL_EXTERNAL [[clang::sycl_external, clang::annotate("sycl_external")]]
#define TANDEM_LOCAL __attribute__((opencl_local))
#define TANDEM_PURE_BUILTIN SYCL_EXTERNAL __attribute__((const))
#else
#define SYCL_EXTERNAL
#define TANDEM_LOCAL
#define TANDEM_PURE_BUILTIN
#endif

extern "C" {
TANDEM_PURE_BUILTIN std::uint64_t __tandem_global_id(std::uint32_t dimension);
TANDEM_PURE_BUILTIN std::uint64_t __tandem_local_id(std::uint32_t dimension);
TANDEM_PURE_BUILTIN std::uint64_t __tandem_group_id(std::uint32_t dimension);
TANDEM_PURE_BUILTIN std::uint64_t __tandem_global_size(std::uint32_t dimension);
TANDEM_PURE_BUILTIN std::uint64_t __tandem_group_size(std::uint32_t dimension);
TANDEM_PURE_BUILTIN std::uint64_t __tandem_group_count(std::uint32_t dimension);
TANDEM_PURE_BUILTIN std::uint64_t __tandem_global_offset(std::uint32_t dimension);
TANDEM_PURE_BUILTIN TANDEM_LOCAL char* __tandem_local_memory();
/// A variable of its own for each call, once everything is inlined.
SYCL_EXTERNAL TANDEM_LOCAL char* __tandem_new_local_memory(std::uint64_t bytes, std::uint64_t alignment);
SYCL_EXTERNAL void __tandem_barrier();
/// For device code only.
TANDEM_PURE_BUILTIN std::uint32_t __tandem_has_halves();
/// 0 if the kernel has no reqd_sub_group_size.
TANDEM_PURE_BUILTIN std::uint32_t __tandem_required_sub_group_size();
SYCL_EXTERNAL void __tandem_sub_group_barrier(std::uint32_t position, std::uint32_t width);
SYCL_EXTERNAL std::uint32_t __tandem_shuffle_32(std::uint32_t position, std::uint32_t width, std::uint32_t value,
                                                std::uint32_t source);
SYCL_EXTERNAL std::uint64_t __tandem_shuffle_64(std::uint32_t position, std::uint32_t width, std::uint64_t value,
                                                std::uint32_t source);
}

namespace sycl::detail {

/// No device reports a larger work-group.
inline constexpr std::size_t max_group_size = 1024;
/// A warp's, which is what programs that do not ask most often assume.
inline constexpr std::uint32_t default_sub_group_size = 32;

/// What lies `offset` bytes into the local memory that the launch asked for.
template <typename T>
T* local_memory(std::size_t offset) {
  return reinterpret_cast<T*>(static_cast<char*>(__tandem_local_memory()) + offset);
}

/// Local memory, by default for one T per work-item, which only the kernels that call this pay for.
template <typename T, std::size_t Count = max_group_size>
T* group_scratch() {
#ifdef __SYCL_DEVICE_ONLY__
  [[clang::loader_uninitialized]] alignas(T) static TANDEM_LOCAL char scratch[Count * sizeof(T)];
  return reinterpret_cast<T*>(static_cast<char*>(scratch));
#else
  return local_memory<T>(0);
#endif
}

}  // namespace sycl::detail

// How a function object becomes a kernel, and how the host finds its code.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sycl::detail {

/// What a kernel's attributes ask for. A size is 0 if any will do.
struct KernelDemands {
  const char* kernel;
  /// The fastest dimension first.
  std::size_t group_size[3];
  std::size_t sub_group_size;
  /// A bit for each aspect.
  std::uint64_t aspects;
};

/// A specialisation constant that an image reads.
struct ImageConstant {
  std::uint32_t id;
  /// Nonzero if it has internal linkage, so that one of the same name in another file is another constant.
  std::uint32_t is_local;
};

/// The device code of one translation unit. tandem-c++ writes it as assembly, in this layout.
struct Image {
  const char* bitcode;
  std::size_t bytes;
  /// For each function that the bitcode calls but does not define, the image that does, or null.
  const Image* const* imports;
  std::size_t import_count;
  /// The library's: the program on the server, once a kernel of this image has been launched.
  void* program;
  /// The same code with line numbers, for a job that checks its accesses.
  const char* bitcode_with_lines;
  std::size_t bytes_with_lines;
  /// For the kernels that have any.
  const KernelDemands* demands;
  std::size_t demand_count;
  const ImageConstant* constants;
  std::size_t constant_count;
};

struct KernelEntry {
  Image* image;
  const char* name;
  /// The library's: the kernel on the server, once it has been launched.
  std::atomic<const void*> kernel;
};

template <typename>
inline constexpr bool never = false;

}  // namespace sycl::detail

#if defined(__SYCL_DEVICE_ONLY__) || defined(TANDEM_IMAGE_ASSEMBLY)

#ifndef __SYCL_DEVICE_ONLY__
// Names a pipe, so the host pass waits for the device pass only when it comes to write its object.
asm(".include \"" TANDEM_IMAGE_ASSEMBLY "\"");
#endif

/// Local to each object file. Whichever copy of a shared template the linker keeps thus refers to an image that holds
/// its kernel.
extern "C" __attribute__((visibility("hidden"))) sycl::detail::Image __tandem_image;

namespace sycl::detail {

template <typename Kernel>
[[clang::sycl_kernel_entry_point(Kernel)]] void run_kernel(Kernel kernel) {  // NOLINT(performance-*)
  kernel();
}

template <typename Kernel>
KernelEntry& kernel_entry() {
  static_cast<void>(&run_kernel<Kernel>);
  static KernelEntry entry{&__tandem_image, __builtin_sycl_unique_stable_name(Kernel), {nullptr}};
  return entry;
}

}  // namespace sycl::detail

#else

namespace sycl::detail {

template <typename Kernel>
KernelEntry& kernel_entry() {
  static_assert(never<Kernel>, "a file with C++ kernels must be compiled with tandem-c++ -fsycl");
  __builtin_unreachable();
}

}  // namespace sycl::detail

#endif

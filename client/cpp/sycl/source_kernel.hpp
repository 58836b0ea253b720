// Kernels built from OpenCL C or SPIR-V, and the arguments that a handler sets for them.
#pragma once

#include "client/cpp/sycl/bundle.hpp"

namespace sycl::detail {

class SourceArguments {
 public:
  /// A local accessor is given as its offset.
  void set(int index, std::span<const std::byte> value, bool is_local);
  /// Fills the argument block. Throws errc::kernel_argument, naming an argument that is missing or does not fit.
  void lay_out(const v1::KernelSignature& signature, std::vector<std::byte>& block) const;
  void clear();

 private:
  struct Argument {
    int index;
    size_t offset;
    size_t bytes;
    bool is_local;
  };

  std::vector<Argument> arguments_;
  std::vector<std::byte> values_;
};

}  // namespace sycl::detail

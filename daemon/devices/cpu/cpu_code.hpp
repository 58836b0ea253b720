#pragma once

#include <cstddef>
#include <string>

#include "daemon/devices/variants.hpp"
#include "kernels/abi.hpp"
#include "support/shared_object.hpp"

namespace tandem::daemon {

/// An x86-64 kernel, loaded into this process.
class CpuCode final : public LoadedCode {
 public:
  /// Each worker needs a kernel's scratch memory, and keeps it.
  static constexpr std::size_t most_scratch_bytes = std::size_t{256} << 20;

  /// Throws if the shared object cannot be loaded, or needs too much scratch memory.
  explicit CpuCode(const kernels::MachineCode& code);

  kernels::CpuEntry entry = nullptr;
  std::size_t scratch_bytes;
  kernels::Extent tile{1, 1, 1};
  kernels::AddressTranslation translation;

 private:
  support::SharedObject library_;
};

}  // namespace tandem::daemon

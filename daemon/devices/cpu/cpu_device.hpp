#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "daemon/devices/device.hpp"
#include "daemon/devices/variants.hpp"

namespace tandem::daemon {

class Pool;

/// Runs x86-64 kernels, copies and fills on a pool's threads. Device addresses are addresses of this process.
class CpuDevice final : public Device, public ChainRunner {
 public:
  /// Several devices may share a pool.
  CpuDevice(Pool& pool, Compiler& compiler, kernels::Target target);

  DeviceMemory* own_memory() override { return nullptr; }
  ChainRunner* chain_runner() override { return this; }

  bool prepare(const KernelLaunch& launch) override;
  /// A library routine goes to the library, if there is one for it.
  void launch(KernelLaunch launch, Completion done) override;
  /// Tile by tile where it can: see scheduler/chain_plan.hpp. Not for targets that translate addresses.
  void launch_chain(Chain chain, Completion done) override;
  /// For targets that translate addresses: once the code is loaded, `make_block` gives the argument block to pass it.
  using BlockMaker = std::function<std::string(const KernelLaunch&, const kernels::AddressTranslation&)>;
  void launch_with_block(KernelLaunch launch, BlockMaker make_block, Completion done);

  void copy(DeviceAddress destination, DeviceAddress source, std::size_t bytes, Completion done) override;
  void fill(DeviceAddress destination, std::size_t bytes, std::string pattern, Completion done) override;

  /// Calls `copy_part(begin, end)` on several threads, for parts that make up the bytes from 0 to `bytes`.
  void copy_in_parts(std::size_t bytes, std::function<void(std::size_t, std::size_t)> copy_part, Completion done);

 private:
  Pool& pool_;
  std::uint64_t cache_bytes_;
  Variants variants_;
};

}  // namespace tandem::daemon

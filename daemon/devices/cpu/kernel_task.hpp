#pragma once

#include <memory>

#include "daemon/devices/cpu/cpu_code.hpp"
#include "daemon/devices/cpu/task.hpp"
#include "daemon/devices/device.hpp"
#include "daemon/devices/variants.hpp"

namespace tandem::daemon {

/// A launch and the code that serves it.
struct CompiledLaunch {
  KernelLaunch launch;
  std::shared_ptr<Variant> variant;

  /// Once the variant is ready with code.
  [[nodiscard]] const CpuCode& code() const { return *static_cast<const CpuCode*>(variant->code()); }
};

/// Runs boxes of one launch on the calling thread, which has only one of these at a time.
class KernelCaller {
 public:
  explicit KernelCaller(const CompiledLaunch& compiled);
  KernelCaller(const KernelCaller&) = delete;
  KernelCaller& operator=(const KernelCaller&) = delete;
  ~KernelCaller();

  /// Adds to a pointer argument, for this caller alone.
  void displace(std::uint32_t pointer, std::uint64_t displacement);
  void run(const kernels::Box& box) const { entry_(arguments_, &geometry_, &box, scratch_); }

 private:
  kernels::CpuEntry entry_;
  const kernels::Geometry& geometry_;
  std::byte* arguments_;
  void* scratch_;
};

/// All of a launch's box, shared out among so many workers.
std::unique_ptr<Task> make_kernel_task(CompiledLaunch compiled, std::size_t workers, Completion done);

}  // namespace tandem::daemon

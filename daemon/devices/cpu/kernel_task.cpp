#include "daemon/devices/cpu/kernel_task.hpp"

#include <cstring>

#include "daemon/devices/cpu/kernel_thread.hpp"
#include "daemon/devices/cpu/tiling.hpp"
#include "daemon/devices/cpu/workspace.hpp"

namespace tandem::daemon {
namespace {

class KernelTask final : public Task {
 public:
  KernelTask(CompiledLaunch compiled, std::size_t workers, Completion done)
      : compiled_(std::move(compiled)),
        tiling_(compiled_.launch.box, compiled_.code().tile, workers),
        work_items_(work_items(compiled_.launch)),
        done_(std::move(done)) {}

  [[nodiscard]] std::uint32_t pieces() const override { return tiling_.pieces(); }
  [[nodiscard]] std::optional<double> predicted_time() const override {
    return compiled_.variant->times().predict(work_items_);
  }

  void run(std::uint32_t begin, std::uint32_t end) override {
    const KernelCaller caller(compiled_);
    tiling_.visit_boxes(begin, end, [&](const kernels::Box& box) { caller.run(box); });
  }

  void finish(const Times& times) override {
    compiled_.variant->times().record(work_items_, times.busy);
    done_({.started = times.started, .ended = times.ended});
  }

 private:
  CompiledLaunch compiled_;
  Tiling tiling_;
  double work_items_;
  Completion done_;
};

}  // namespace

KernelCaller::KernelCaller(const CompiledLaunch& compiled)
    : entry_(compiled.code().entry), geometry_(compiled.launch.geometry) {
  thread_local Workspace argument_space;
  thread_local Workspace scratch_space;
  const KernelLaunch& launch = compiled.launch;
  arguments_ = static_cast<std::byte*>(argument_space.at_least(launch.arguments.size()));
  std::memcpy(arguments_, launch.arguments.data(), launch.arguments.size());
  scratch_ = scratch_space.at_least(compiled.code().scratch_bytes + launch.local_bytes + kernels::block_alignment);
  running_kernel = launch.kernel->facts().display_name().c_str();
}

KernelCaller::~KernelCaller() { running_kernel = nullptr; }

void KernelCaller::displace(std::uint32_t pointer, std::uint64_t displacement) {
  std::uint64_t address = 0;
  std::memcpy(&address, arguments_ + pointer, sizeof address);
  address += displacement;
  std::memcpy(arguments_ + pointer, &address, sizeof address);
}

std::unique_ptr<Task> make_kernel_task(CompiledLaunch compiled, std::size_t workers, Completion done) {
  return std::make_unique<KernelTask>(std::move(compiled), workers, std::move(done));
}

}  // namespace tandem::daemon

#include "daemon/devices/cpu/cpu_device.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "daemon/devices/cpu/chain_run.hpp"
#include "daemon/devices/cpu/kernel_task.hpp"
#include "daemon/devices/cpu/pool.hpp"
#include "daemon/devices/cpu/steps_run.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t least_piece_bytes = std::size_t{64} << 10;
constexpr double copied_bytes_per_nanosecond = 10;
/// A fill repeats a block of about this size, which stays in the first-level cache.
constexpr std::size_t fill_block_bytes = 4096;

class BytesTask final : public Task {
 public:
  BytesTask(std::size_t bytes, std::function<void(std::size_t, std::size_t)> part, Completion done)
      : bytes_(bytes), part_(std::move(part)), done_(std::move(done)) {}

  [[nodiscard]] std::uint32_t pieces() const override {
    return (std::max(bytes_, std::size_t{1}) - 1) / least_piece_bytes + 1;
  }
  [[nodiscard]] std::optional<double> predicted_time() const override {
    return static_cast<double>(bytes_) / copied_bytes_per_nanosecond;
  }
  void run(std::uint32_t begin, std::uint32_t end) override {
    part_(begin * least_piece_bytes, std::min(end * least_piece_bytes, bytes_));
  }
  void finish(const Times& times) override { done_({.started = times.started, .ended = times.ended}); }

 private:
  std::size_t bytes_;
  std::function<void(std::size_t, std::size_t)> part_;
  Completion done_;
};

Pool& pool_for(const KernelLaunch& launch, Pool& whole) {
  return launch.unit_count == 0 ? whole : whole.part(launch.first_unit, launch.unit_count);
}

void start_kernel(Pool& whole, std::shared_ptr<Variant> variant, KernelLaunch launch,
                  const CpuDevice::BlockMaker& make_block, Completion done) {
  const auto* code = static_cast<const CpuCode*>(variant->code());
  if (code == nullptr) {
    done({v1::ERROR_CODE_BUILD, variant->failure()});
    return;
  }
  variant->report_to(launch);
  if (make_block) {
    launch.arguments = make_block(launch, code->translation);
  }
  Pool& pool = pool_for(launch, whole);
  pool.submit(make_kernel_task({std::move(launch), std::move(variant)}, pool.size(), std::move(done)));
}

char* pointer(DeviceAddress address) { return reinterpret_cast<char*>(address); }

}  // namespace

CpuDevice::CpuDevice(Pool& pool, Compiler& compiler, kernels::Target target)
    : pool_(pool),
      cache_bytes_(target.cache_bytes()),
      variants_(compiler, std::move(target),
                [](const kernels::MachineCode& code) { return std::make_unique<CpuCode>(code); }) {}

bool CpuDevice::prepare(const KernelLaunch& launch) {
  const std::optional<Routine> routine = routine_of(launch);
  return (routine && has_steps(*routine)) || variants_.prepare(launch);
}

void CpuDevice::launch(KernelLaunch launch, Completion done) {
  if (const std::optional<Routine> routine = routine_of(launch); routine && has_steps(*routine)) {
    Pool& pool = pool_for(launch, pool_);
    const double operations = operations_per_item(*routine) * work_items(launch);
    return run_steps(steps_for(*routine, pool.size()), operations, pool, std::move(done));
  }
  launch_with_block(std::move(launch), nullptr, std::move(done));
}

void CpuDevice::launch_chain(Chain chain, Completion done) {
  Pool& pool = pool_for(chain.launches.front(), pool_);
  run_chain(std::move(chain), variants_, pool, cache_bytes_, std::move(done));
}

void CpuDevice::launch_with_block(KernelLaunch launch, BlockMaker make_block, Completion done) {
  std::shared_ptr<Variant> variant = variants_.choose(launch);
  if (variant->ready()) {
    start_kernel(pool_, std::move(variant), std::move(launch), make_block, std::move(done));
    return;
  }
  variant->when_ready([&pool = pool_, variant, launch = std::move(launch), make_block = std::move(make_block),
                       done = std::move(done)]() mutable {
    start_kernel(pool, std::move(variant), std::move(launch), make_block, std::move(done));
  });
}

void CpuDevice::copy_in_parts(std::size_t bytes, std::function<void(std::size_t, std::size_t)> copy_part,
                              Completion done) {
  pool_.submit(std::make_unique<BytesTask>(bytes, std::move(copy_part), std::move(done)));
}

void CpuDevice::copy(DeviceAddress destination, DeviceAddress source, std::size_t bytes, Completion done) {
  copy_in_parts(
      bytes,
      [destination, source](std::size_t begin, std::size_t end) {
        std::memcpy(pointer(destination + begin), pointer(source + begin), end - begin);
      },
      std::move(done));
}

void CpuDevice::fill(DeviceAddress destination, std::size_t bytes, std::string pattern, Completion done) {
  const bool uniform = pattern.find_first_not_of(pattern.front()) == std::string::npos;
  while (!uniform && pattern.size() < std::min(bytes, fill_block_bytes)) {
    pattern += pattern;
  }
  auto fill_part = [destination, uniform, block = std::move(pattern)](std::size_t begin, std::size_t end) {
    if (uniform) {
      std::memset(pointer(destination + begin), block.front(), end - begin);
      return;
    }
    for (std::size_t phase = begin % block.size(); begin < end; phase = 0) {
      const std::size_t count = std::min(block.size() - phase, end - begin);
      std::memcpy(pointer(destination + begin), &block[phase], count);
      begin += count;
    }
  };
  copy_in_parts(bytes, std::move(fill_part), std::move(done));
}

}  // namespace tandem::daemon

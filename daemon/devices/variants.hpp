// Which machine code serves a launch, on any device.
//
// A kernel's first launch waits for code that assumes little: its group size if it observes groups, small ids and
// distinct pointers. Once it has run for a while, code with the global size and the integer arguments as constants is
// compiled in the background. Values that change between launches are left out, and variants are capped.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/devices/device.hpp"

namespace tandem::daemon {

/// Machine code in the form that one device runs. Each device derives its own.
class LoadedCode {
 public:
  virtual ~LoadedCode() = default;
};

/// The work-items in a launch's box.
double work_items(const KernelLaunch& launch);

/// How long one kernel takes on one device. Thread-safe.
class RunTimes {
 public:
  /// On the CPU, `nanoseconds` is the sum over all threads.
  void record(double work_items, std::uint64_t nanoseconds);
  /// Nothing until a launch has been recorded. One slow launch alone does not raise it.
  [[nodiscard]] std::optional<double> predict(double work_items) const;
  [[nodiscard]] std::uint64_t total() const { return total_.load(std::memory_order_relaxed); }

  /// The processor time that the latest variant took from kernels to be compiled.
  void record_compiling(std::uint64_t nanoseconds) { compiling_.store(nanoseconds, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t compiling() const { return compiling_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> compiling_{0};
  std::atomic<std::uint64_t> total_{0};
  std::atomic<double> latest_per_item_{-1};
  std::atomic<double> predicted_per_item_{-1};
};

/// One compilation of one kernel. Thread-safe.
class Variant {
 public:
  Variant(std::shared_ptr<RunTimes> times, kernels::Specialisation built_in)
      : times_(std::move(times)), built_in_(std::move(built_in)) {}

  /// Whether compiling and loading have ended, either way.
  [[nodiscard]] bool ready() const { return ready_.load(std::memory_order_acquire); }
  /// Calls `then` at once if ready, else later on the compiler's thread.
  void when_ready(std::function<void()> then);

  /// Once ready: what the loader returned, or null and the reason.
  [[nodiscard]] LoadedCode* code() const { return code_.get(); }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] const kernels::Specialisation& built_in() const { return built_in_; }
  /// For a device that is about to run the code: see KernelLaunch::report.
  void report_to(const KernelLaunch& launch);

  /// Shared by the kernel's variants. Record every launch here, or the kernel never counts as hot.
  [[nodiscard]] RunTimes& times() const { return *times_; }

 private:
  friend class Variants;
  void settle(std::unique_ptr<LoadedCode> code, std::string failure, std::string report);

  std::shared_ptr<RunTimes> times_;
  kernels::Specialisation built_in_;
  std::unique_ptr<LoadedCode> code_;
  std::string failure_;
  std::string report_;
  std::atomic_flag reported_;
  std::atomic<bool> ready_{false};
  std::mutex mutex_;
  std::vector<std::function<void()>> waiting_;
};

/// One device's code for all kernels. Calls come from one thread at a time.
class Variants {
 public:
  /// Runs on the compiler's thread, and throws if the code cannot be loaded. It is never called once the Variants are
  /// destroyed.
  using Loader = std::function<std::unique_ptr<LoadedCode>(const kernels::MachineCode&)>;

  Variants(Compiler& compiler, kernels::Target target, Loader loader);
  ~Variants();

  /// The most specialised variant that is valid for the launch, whose arguments and mappings are still the job's own.
  /// Never waits. Hold the result until the launch has ended.
  std::shared_ptr<Variant> choose(const KernelLaunch& launch);
  /// See Device::prepare.
  bool prepare(const KernelLaunch& launch);

 private:
  struct Promises;
  struct History;
  struct SharedLoader;

  History& history_of(const KernelLaunch& launch);
  void specialise_if_hot(History& history, const KernelLaunch& launch, const Promises& basic);
  std::shared_ptr<Variant> compile(History& history, const KernelLaunch& launch, Promises promises, bool background);

  Compiler& compiler_;
  kernels::Target target_;
  std::shared_ptr<SharedLoader> loader_;
  std::unordered_map<const kernels::PortableKernel*, std::unique_ptr<History>> histories_;
  std::size_t sweep_at_ = 0;
};

}  // namespace tandem::daemon

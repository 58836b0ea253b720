// Finding the layout in which a hot kernel runs fastest on this GPU. See kernels/gpu/layout.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "daemon/devices/gpu/loaded_kernel.hpp"
#include "daemon/devices/gpu/workers.hpp"

namespace tandem::daemon::gpu {

/// Where one GPU's tuned code comes from.
struct Workshop {
  Compiler& compiler;
  kernels::Target target;
  std::shared_ptr<Context> context;
  /// Loading PTX compiles it, which would hold up the compiler's other answers.
  std::shared_ptr<Workers> loaders;
};

/// The codes of one variant: the plain one, and for each of a few boxes that recur, the layouts that it proposes.
/// Thread-safe.
class Tuner {
 public:
  struct Choice {
    std::shared_ptr<const LoadedKernel> kernel;
    /// If set, the launch is a trial, and this wants its time on the GPU's clock.
    std::function<void(double nanoseconds)> record = {};
  };

  explicit Tuner(std::shared_ptr<const LoadedKernel> plain) : plain_(std::move(plain)) {}

  /// Never waits. `built_in` is the variant's.
  Choice choose(const KernelLaunch& launch, const kernels::Specialisation& built_in, const Workshop& workshop);

 private:
  /// What tuned code takes for granted besides its variant's promises.
  struct Shape {
    kernels::Extent begin;
    kernels::Extent end;
    std::uint32_t local_bytes;
    bool aligned_pointers;

    bool operator==(const Shape&) const = default;
  };
  struct Tuning;

  /// Null until the shape has recurred.
  std::shared_ptr<Tuning> tuning_for(const Shape& shape);
  void compile_layouts(const std::shared_ptr<Tuning>& tuning, kernels::CodeRequest code,
                       const Workshop& workshop) const;

  const std::shared_ptr<const LoadedKernel> plain_;
  std::mutex mutex_;
  /// The latest shapes that have no tuning, repeats included.
  std::vector<Shape> recent_;
  std::vector<std::shared_ptr<Tuning>> tunings_;
};

}  // namespace tandem::daemon::gpu

#include "daemon/devices/gpu/tuner.hpp"

#include <algorithm>

#include "daemon/devices/gpu/contest.hpp"
#include "daemon/devices/reach.hpp"
#include "kernels/gpu/arguments.hpp"

namespace tandem::daemon::gpu {
namespace {

constexpr std::size_t most_tunings = 4;
/// A shape is tuned once it has been this many of the latest launches. So the tiles of a launch that is streamed,
/// which each recur but rarely, are left alone.
constexpr std::ptrdiff_t recurrences = 3;
constexpr std::size_t latest_launches = 8;

bool has_aligned_pointers(const KernelLaunch& launch) {
  const auto is_aligned = [&](const kernels::PointerArgument& pointer) {
    return argument(launch, pointer.offset()) % kernels::wide_access_bytes == 0;
  };
  const auto stays_aligned = [](const Mapping& mapping) {
    return (mapping.device_address - mapping.address) % kernels::wide_access_bytes == 0;
  };
  return std::ranges::all_of(launch.kernel->facts().pointers(), is_aligned) &&
         std::ranges::all_of(launch.mappings, stays_aligned);
}

}  // namespace

struct Tuner::Tuning {
  Tuning(const Shape& shape, std::shared_ptr<const LoadedKernel> plain) : shape(shape), codes{std::move(plain)} {}

  void add(const std::shared_ptr<Context>& context, const kernels::MachineCode& code) {
    try {
      auto loaded = std::make_shared<const LoadedKernel>(context, code);
      const std::lock_guard lock(mutex);
      codes.push_back(std::move(loaded));
      contest.join();
    } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): the kernel does without this layout.
    }
  }

  const Shape shape;
  std::once_flag compiled;
  std::mutex mutex;
  Contest contest;
  std::vector<std::shared_ptr<const LoadedKernel>> codes;
};

Tuner::Choice Tuner::choose(const KernelLaunch& launch, const kernels::Specialisation& built_in,
                            const Workshop& workshop) {
  if (plain_->code().layouts().empty()) {
    return {plain_};
  }
  const std::shared_ptr<Tuning> tuning =
      tuning_for({launch.box.begin, launch.box.end, launch.local_bytes, has_aligned_pointers(launch)});
  if (!tuning) {
    return {plain_};
  }
  std::call_once(tuning->compiled, [&] {
    kernels::CodeRequest code;
    code.set_kernel_bitcode(launch.kernel->bitcode());
    *code.mutable_specialisation() = built_in;
    compile_layouts(tuning, std::move(code), workshop);
  });

  const std::lock_guard lock(tuning->mutex);
  const Contest::Turn turn = tuning->contest.next();
  if (!turn.is_trial) {
    return {tuning->codes[turn.code]};
  }
  return {tuning->codes[turn.code], [tuning, code = turn.code](double nanoseconds) {
            const std::lock_guard recording(tuning->mutex);
            tuning->contest.record(code, nanoseconds);
          }};
}

std::shared_ptr<Tuner::Tuning> Tuner::tuning_for(const Shape& shape) {
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(tunings_, shape, &Tuning::shape); found != tunings_.end()) {
    return *found;
  }
  if (recent_.size() == latest_launches) {
    recent_.erase(recent_.begin());
  }
  recent_.push_back(shape);
  if (tunings_.size() == most_tunings || std::ranges::count(recent_, shape) < recurrences) {
    return nullptr;
  }
  return tunings_.emplace_back(std::make_shared<Tuning>(shape, plain_));
}

void Tuner::compile_layouts(const std::shared_ptr<Tuning>& tuning, kernels::CodeRequest code,
                            const Workshop& workshop) const {
  const Shape& shape = tuning->shape;
  *code.mutable_target() = workshop.target;
  kernels::TunedLaunch& tuned = *code.mutable_tuned();
  tuned.mutable_begin()->Add(shape.begin.begin(), shape.begin.end());
  tuned.mutable_end()->Add(shape.end.begin(), shape.end.end());
  tuned.set_local_bytes(shape.local_bytes);
  tuned.set_aligned_pointers(shape.aligned_pointers);

  const auto load = [wanted = std::weak_ptr(tuning), context = std::weak_ptr(workshop.context),
                     loaders = workshop.loaders](kernels::CompileResponse response) {
    if (response.has_code()) {
      loaders->post([wanted, context, response = std::move(response)] {
        if (const std::shared_ptr<Tuning> alive = wanted.lock()) {
          alive->add(context.lock(), response.code());
        }
      });
    }
  };
  for (const std::string& layout : plain_->code().layouts()) {
    tuned.set_layout(layout);
    kernels::CompileRequest request;
    request.set_background(true);
    *request.mutable_generate() = code;
    workshop.compiler.request(std::move(request), load);
  }
}

}  // namespace tandem::daemon::gpu

#include "daemon/devices/gpu/kernel_runner.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

#include "daemon/devices/gpu/grid.hpp"
#include "daemon/devices/gpu/translated_arguments.hpp"

namespace tandem::daemon::gpu {
namespace {

constexpr unsigned most_loaders = 6;

struct LoadedVariant final : LoadedCode {
  LoadedVariant(const std::shared_ptr<Context>& context, const kernels::MachineCode& code)
      : tuner(std::make_shared<const LoadedKernel>(context, code)) {}

  Tuner tuner;
};

kernels::Target target_for(const Driver& driver, const v1::Device& info) {
  kernels::Target target = driver.target(info);
  target.set_compute_units(info.compute_units());
  return target;
}

std::array<unsigned, 3> narrow(const kernels::Extent& extent) {
  return {static_cast<unsigned>(extent[0]), static_cast<unsigned>(extent[1]), static_cast<unsigned>(extent[2])};
}

}  // namespace

/// A chain, or a single launch.
struct KernelRunner::Run {
  std::vector<KernelLaunch> launches;
  Completion done;
  // One of each for every launch.
  std::vector<std::shared_ptr<Variant>> variants = {};
  std::vector<Tuner::Choice> choices = {};
  bool timed = false;

  /// Without the GPU's clock, the time is divided among the launches by their size.
  void learn_from(const Outcome& outcome) const {
    const auto share = [&](std::size_t index) {
      return !outcome.shares.empty() ? outcome.shares[index]
                                     : work_items(launches[index]) *
                                           static_cast<double>(launches[index].kernel->facts().instructions() + 1);
    };
    double total = 0;
    for (std::size_t index = 0; index < launches.size(); ++index) {
      total += share(index);
    }
    const double time_for_each = static_cast<double>(outcome.ended - outcome.started) / std::max(total, 1.0);
    for (std::size_t index = 0; index < launches.size(); ++index) {
      variants[index]->times().record(work_items(launches[index]),
                                      static_cast<std::uint64_t>(share(index) * time_for_each));
      if (choices[index].record && !outcome.shares.empty()) {
        choices[index].record(outcome.shares[index]);
      }
    }
  }
};

/// A translation table in the GPU's memory.
struct KernelRunner::Table {
  Table(MemoryPool& pool, std::vector<kernels::TableEntry> table)
      : pool(pool), entries(std::move(table)), address(pool.take(std::span(entries).size_bytes()).address) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() { pool.give_back(address); }

  MemoryPool& pool;
  std::vector<kernels::TableEntry> entries;
  DeviceAddress address;
};

KernelRunner::KernelRunner(const v1::Device& info, const std::shared_ptr<Context>& context, MemoryPool& memory,
                           Streams& streams, Compiler& compiler)
    : info_(info),
      memory_(memory),
      streams_(streams),
      workshop_{compiler, target_for(context->enter(), info), context,
                std::make_shared<Workers>(std::clamp(std::thread::hardware_concurrency() / 2, 1U, most_loaders))},
      tables_(streams.count()),
      replays_(*context),
      variants_(compiler, workshop_.target, [context](const kernels::MachineCode& code) {
        return std::make_unique<LoadedVariant>(context, code);
      }) {}

KernelRunner::~KernelRunner() {
  std::unique_lock lock(mutex_);
  compiled_.wait(lock, [&] { return awaiting_code_ == 0; });
  workshop_.loaders->stop();
}

void KernelRunner::run(std::vector<KernelLaunch> launches, Completion done) {
  const auto run = std::make_shared<Run>(Run{std::move(launches), std::move(done)});
  run->variants.reserve(run->launches.size());
  for (const KernelLaunch& launch : run->launches) {
    run->variants.push_back(variants_.choose(launch));
  }
  start_when_ready(run, 0);
}

void KernelRunner::start_when_ready(const std::shared_ptr<Run>& run, std::size_t next) {
  while (next < run->variants.size() && run->variants[next]->ready()) {
    ++next;
  }
  if (next == run->variants.size()) {
    start(run);
    return;
  }
  const auto count_awaiting = [this](int change) {
    const std::lock_guard lock(mutex_);
    awaiting_code_ += change;
    compiled_.notify_all();
  };
  count_awaiting(1);
  run->variants[next]->when_ready([this, run, next, count_awaiting] {
    start_when_ready(run, next + 1);
    count_awaiting(-1);
  });
}

void KernelRunner::start(const std::shared_ptr<Run>& run) {
  if (const auto failed = std::ranges::find(run->variants, nullptr, &Variant::code); failed != run->variants.end()) {
    run->done({v1::ERROR_CODE_BUILD, (*failed)->failure()});
    return;
  }
  run->choices.reserve(run->launches.size());
  for (std::size_t index = 0; index < run->launches.size(); ++index) {
    Variant& variant = *run->variants[index];
    const KernelLaunch& launch = run->launches[index];
    variant.report_to(launch);
    const Tuner::Choice& choice = run->choices.emplace_back(
        static_cast<LoadedVariant*>(variant.code())->tuner.choose(launch, variant.built_in(), workshop_));
    run->timed = run->timed || launch.timed || choice.record;
  }
  streams_.submit(
      run->timed ? Work::timed_compute : Work::compute, [&](Batch& batch) { enqueue(batch, *run); },
      [run](Outcome outcome) {
        if (outcome.succeeded()) {
          run->learn_from(outcome);
        }
        run->done(std::move(outcome));
      });
}

void KernelRunner::enqueue(Batch& batch, Run& run) {
  std::vector<Call> calls;
  std::vector<std::size_t> ends;
  calls.reserve(run.launches.size());
  for (std::size_t index = 0; index < run.launches.size(); ++index) {
    add_calls(batch, run.launches[index], run.choices[index].kernel, calls);
    if (run.timed) {
      ends.push_back(calls.size());
    }
  }
  try {
    if (!run.timed) {
      replays_.enqueue(batch, calls);
    }
    for (std::size_t index = 0, next = 0; index < ends.size(); ++index) {
      if (index > 0) {
        streams_.end_lap(batch);
      }
      for (; next < ends[index]; ++next) {
        enqueue_call(batch, calls[next]);
      }
    }
  } catch (const DriverError& error) {
    // Lack of memory would tell the caller that nothing has run, and that it may try elsewhere.
    if (calls.size() > 1) {
      throw std::runtime_error(error.what());
    }
    throw;
  }
}

void KernelRunner::add_calls(Batch& batch, const KernelLaunch& launch,
                             const std::shared_ptr<const LoadedKernel>& kernel, std::vector<Call>& calls) {
  const kernels::MachineCode& code = kernel->code();
  const kernels::TableReference table =
      code.translation().uses_table() ? enqueue_table(batch, launch.mappings) : kernels::TableReference{};
  const auto add_grids = [&](const kernels::Box& box, const kernels::Extent& block, bool in_groups,
                             unsigned local_bytes) {
    for_each_grid(launch.geometry, box, block, in_groups, [&](kernels::GpuSlice& slice, const kernels::Extent& blocks) {
      calls.push_back({kernel,
                       {narrow(blocks), narrow(block), local_bytes},
                       translated_arguments(launch, code.translation(), table),
                       slice});
    });
  };
  if (code.blocks() > 0) {
    add_grids({.end = {code.blocks(), 1, 1}}, {code.block(0), code.block(1), code.block(2)}, true, 0);
  } else if (launch.kernel->facts().observes_groups()) {
    add_grids(launch.box, launch.geometry.group_size, true, launch.local_bytes);
  } else {
    add_grids(launch.box, choose_block(launch.box, info_), false, launch.local_bytes);
  }
}

kernels::TableReference KernelRunner::enqueue_table(Batch& batch, std::span<const Mapping> mappings) {
  std::vector<kernels::TableEntry> entries = translation_table(mappings);
  std::shared_ptr<Table>& current = tables_[batch.stream_index];
  if (!current || current->entries != entries) {
    auto table = std::make_shared<Table>(memory_, std::move(entries));
    const std::size_t bytes = std::span(table->entries).size_bytes();
    const std::shared_ptr<char> pinned = workshop_.context->pinned(bytes);
    batch.held.push_back(pinned);
    std::memcpy(pinned.get(), table->entries.data(), bytes);
    check(batch.driver->copy_to_device(table->address, pinned.get(), bytes, batch.stream),
          "copy the table of allocations to the GPU");
    current = std::move(table);
  }
  batch.held.push_back(current);
  return {current->address, current->entries.size()};
}

}  // namespace tandem::daemon::gpu

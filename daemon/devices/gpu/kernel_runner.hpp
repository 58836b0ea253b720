#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "daemon/devices/gpu/memory_pool.hpp"
#include "daemon/devices/gpu/replays.hpp"
#include "daemon/devices/gpu/tuner.hpp"
#include "daemon/devices/variants.hpp"

namespace tandem::daemon::gpu {

/// A GPU's kernels: finds the code for each launch, and puts chains of them on a stream back to back.
class KernelRunner {
 public:
  KernelRunner(const v1::Device& info, const std::shared_ptr<Context>& context, MemoryPool& memory, Streams& streams,
               Compiler& compiler);
  /// Waits until every launch is on a stream.
  ~KernelRunner();

  /// As in Device.
  bool prepare(const KernelLaunch& launch) { return variants_.prepare(launch); }
  void run(std::vector<KernelLaunch> launches, Completion done);

 private:
  struct Run;
  struct Table;

  /// Once the launches from `next` on have their code too.
  void start_when_ready(const std::shared_ptr<Run>& run, std::size_t next);
  void start(const std::shared_ptr<Run>& run);
  void enqueue(Batch& batch, Run& run);
  void add_calls(Batch& batch, const KernelLaunch& launch, const std::shared_ptr<const LoadedKernel>& kernel,
                 std::vector<Call>& calls);
  kernels::TableReference enqueue_table(Batch& batch, std::span<const Mapping> mappings);

  const v1::Device& info_;
  MemoryPool& memory_;
  Streams& streams_;
  const Workshop workshop_;
  /// Each stream remembers its last table, which serves until the job's allocations change.
  std::vector<std::shared_ptr<Table>> tables_;
  Replays replays_;
  Variants variants_;

  std::mutex mutex_;
  std::condition_variable compiled_;
  int awaiting_code_ = 0;
};

}  // namespace tandem::daemon::gpu

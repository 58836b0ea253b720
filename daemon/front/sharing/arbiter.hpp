#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "daemon/front/sharing/shared_cpu.hpp"
#include "daemon/front/sharing/shared_gpu.hpp"

namespace tandem::daemon {

/// Shares the node among the open jobs, and keeps the accounts. Thread-safe.
///
/// Its thread looks at the jobs ten times a second while several are open and any is busy, and once a second for a lone
/// one. When all are idle it sleeps, until an executor rings.
class Arbiter final : public Overseer {
 public:
  /// `on_service` learns whether a GPU is in service, from any thread.
  Arbiter(const JobContext& context, const std::filesystem::path& usage_file,
          const std::function<void(std::size_t device, bool in_service)>& on_service);
  /// All jobs must have been removed.
  ~Arbiter() override;

  /// Starts the job with its first grant.
  void add(const std::shared_ptr<Job>& job);
  /// Once its workers are dead.
  void remove(const Job& job);
  [[nodiscard]] std::string hindrance(const Job& job) const;

  /// Takes what a job used over the `interval` until now off its user's account. The job must have been removed.
  void refund(const User& user, double cpu_seconds, double gpu_seconds, double interval);

  /// The config has changed.
  void reconsider();
  void look_soon() override { doorbell_.ring(); }
  std::string examine(std::size_t device) override { return keeper_of(device).examine(); }
  /// Throws Refusal unless the device is a GPU.
  Keeper& keeper_of(std::size_t device);

  struct Figures {
    /// The CPU's has no `memory_used_bytes`.
    std::vector<v1::DeviceStatus> devices;
    /// For the GPUs, which follow the CPU.
    std::vector<Histogram> turn_waits;
    UsageBook::Totals by_user;
  };
  /// Waits for up to a second for the sensors.
  Figures figures();
  v1::UsageReport usage();

 private:
  void run();
  // These need the mutex.
  Clock::time_point step();
  void observe(Clock::time_point now);
  void measure_if_due(Clock::time_point now, Clock::duration interval);
  bool send_grants(Clock::time_point now);
  void catch_up();

  const JobContext context_;
  const Doorbell doorbell_;

  mutable std::mutex mutex_;
  bool stopping_ = false;
  Tenants tenants_;
  UsageBook book_;
  SharedCpu cpu_;
  std::list<SharedGpu> gpus_;
  Clock::time_point last_measured_ = Clock::now();
  Clock::time_point last_busy_;
  bool was_busy_ = false;
  bool replan_due_ = false;
  /// When the book should be saved; nothing if it has not changed.
  std::optional<Clock::time_point> save_due_;

  std::thread thread_;
};

}  // namespace tandem::daemon

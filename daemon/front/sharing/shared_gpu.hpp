#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "daemon/front/histogram.hpp"
#include "daemon/front/sharing/keeper.hpp"
#include "daemon/front/sharing/tenant.hpp"
#include "daemon/front/sharing/usage_book.hpp"
#include "scheduler/fair_share_gpu.hpp"

namespace tandem::daemon {

/// Shares one GPU's time and memory. Not thread-safe, but for its keeper.
///
/// The holder keeps the device until another user wants it and the slice is over, or the holder has nothing to run.
/// Then the holder's jobs finish what they have on the device, the keeper scrubs it, and the next turn begins. A job
/// that gives up neither the device nor its memory in time is ended.
class SharedGpu {
 public:
  static constexpr std::array<double, 7> wait_bounds = {0.001, 0.01, 0.1, 0.3, 1, 10, 60};

  /// `on_change` is as for Keeper.
  SharedGpu(const JobContext& context, std::size_t device, UsageBook& book, std::function<void(bool)> on_change);

  Keeper& keeper() { return keeper_; }

  void add(Tenant& tenant);
  /// Once its executor is dead.
  void remove(const Tenant& tenant);
  /// Reads the status pages and sets this device's part of each grant. Returns when to call again at the latest, if
  /// nobody rings.
  Clock::time_point update(const Config& config);

  /// With the last readings of the sensors, and without the index and name.
  [[nodiscard]] v1::DeviceStatus status() const;
  [[nodiscard]] const Histogram& waits() const { return waits_; }

 private:
  /// One job's use of the device.
  struct Use {
    /// Whether kernels may be on the device for it.
    [[nodiscard]] bool occupies() const { return grant->held() || claim.turn_ended != grant->turn(); }
    [[nodiscard]] bool lacks_memory() const { return claim.wanted_memory_bytes > grant->memory_bytes(); }
    [[nodiscard]] const User& owner() const { return *tenant->owner; }

    Tenant* tenant;
    GpuGrant* grant;
    DeviceClaim claim = {};
    /// Whether it has work for the device, or is between two launches.
    bool wants = false;
    Clock::time_point last_active = {};
    std::optional<Clock::time_point> waiting_since = {};
    std::optional<Clock::time_point> owing_since = {};
    /// When it asked for more memory, until that is answered.
    std::optional<Clock::time_point> asked = {};
  };

  void observe(Use& use, Clock::time_point now);
  void take_out_of_service(const Keeper::State& state);
  void take_turns(const Config& config, Clock::time_point now, bool scrubbing);
  [[nodiscard]] bool turn_is_over(const Config& config, Clock::time_point now);
  /// False if the turn must wait for a scrub.
  bool hand_to(const std::string& user, Clock::time_point now);
  void let_in(bool everybody, Clock::time_point now);
  static void set_held(Use& use, bool held);
  void share_memory(const Config& config);
  void describe_terms(const Config& config);
  Clock::time_point enforce(const Config& config, Clock::time_point now);
  [[nodiscard]] std::uint64_t capacity(const Config& config) const;

  const JobContext context_;
  const std::size_t device_;
  UsageBook& book_;
  /// By the jobs' ids.
  std::map<std::uint64_t, Use> uses_;

  scheduler::Turns turns_;
  /// The users who want the device, with their weights.
  std::vector<scheduler::Shareholder> contenders_;
  /// The user whose turn it is, or whose data the last turn left. Empty until the first.
  std::string holder_;
  /// The holder's share while others wait; nothing while none does.
  std::optional<double> holder_share_;
  bool withdrawing_ = false;
  bool memory_freed_ = true;
  Clock::time_point turn_began_;
  /// For a turn that had to evict others: when its first kernel was seen.
  bool turn_needed_memory_ = false;
  std::optional<Clock::time_point> first_kernel_;
  Clock::time_point last_update_ = Clock::now();

  double busy_seconds_ = 0;
  Histogram waits_{wait_bounds};
  Keeper keeper_;
};

}  // namespace tandem::daemon

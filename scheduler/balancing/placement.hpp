// Which devices a kernel or chain runs on, and in what shares. All times are in nanoseconds.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scheduler/balancing/estimator.hpp"

namespace tandem::scheduler {

/// The other kernels that are under way or ready.
struct Crowd {
  std::size_t kernels = 0;
  /// The task's urgency as a fraction of the greatest among all.
  double standing = 1;

  /// Whether they keep the devices and links busy by themselves.
  [[nodiscard]] bool is_large() const { return kernels > 2; }
};

struct Choice {
  /// In the order of the devices.
  std::vector<Share> shares;
  /// Devices to open and compile for meanwhile, since later tasks would gain by them.
  DeviceSet to_warm = 0;
  /// For a split with nothing ahead of it and its data in place: how long the devices' speeds say that it takes. Else
  /// 0.
  double undisturbed_time = 0;
  /// Why it is not split, for the kernel's author.
  std::string_view remark = {};
};

/// Picks what would finish first: one device, a split that follows the data, or a split that follows the devices'
/// speeds. It counts the work ahead, transfers, opening and compiling.
///
/// That alone would keep an iteration on the CPU for ever if moving costs more than one step saves. So each option also
/// earns credit for the time that it would have saved, and is taken once the credit covers the move. The time lost by
/// waiting is then about the cost of one move. Devices are opened on the same terms, so a brief program opens none.
///
/// Among many kernels, ending one first matters less than leaving the node free for the rest. So all but the most
/// urgent prefer the device that is best at them relative to other kernels, and none is split or moved on credit.
///
/// A measurement may be wrong or go stale, and an option that is never taken is never measured again. So the runner-up
/// gets a trial now and then, soon so seldom that trials take a fiftieth of the time at most.
class Placer {
 public:
  /// If `eager`, most tasks are cut at random, however small they are.
  Placer(const Forecast& forecast, const Coherence& coherence, bool eager);

  /// At least one device is usable, and the task has speeds.
  Choice choose(const Task& task, const Traffic& traffic, std::span<const Prospect> prospects, Crowd crowd);
  /// For a copy or fill, which goes where its data is: the next kernel is likely to want it there.
  Choice follow_data(const Task& task, std::span<const Prospect> prospects) const;
  /// Notes how a kernel's data will lie.
  void note_shares(const Task& task, std::span<const Share> shares);
  void forget(const Allocation& allocation);

 private:
  enum class Split : std::uint8_t { as_data_lies, over_ready_devices, over_all_devices, count };

  struct Option : Estimate {
    /// The device's number, or the number of devices plus a Split.
    std::size_t kind = 0;
  };
  struct Account {
    double credit = 0;
    /// What it would have saved if its devices had been ready.
    double missed = 0;
  };

  [[nodiscard]] const std::vector<Share>* layout_of(const Task& task, std::span<const Prospect> prospects) const;
  void add_splits(const Estimator& estimator, const Task& task, std::span<const Prospect> prospects, Crowd crowd);
  [[nodiscard]] bool lies_as(const Task& task, DeviceSet devices) const;
  const Option& pick(Choice& choice, Crowd crowd);
  /// Null unless a trial is due.
  const Option* consider_trial(const Option& best, Speeds& speeds) const;
  std::vector<Share> random_shares(std::span<const Prospect> prospects);

  const Forecast& forecast_;
  const Coherence& coherence_;
  bool eager_;
  std::minstd_rand random_;
  /// By the kind of option.
  std::vector<Account> accounts_;
  /// The shares of the last split that used an allocation, by its address.
  std::unordered_map<std::uint64_t, std::vector<Share>> layouts_;
  /// Likewise, the device of the last kernel that used it, if that was not split.
  std::unordered_map<std::uint64_t, DeviceId> last_devices_;
  /// Kept only for its capacity.
  std::vector<Option> options_;
};

}  // namespace tandem::scheduler

#include "scheduler/balancing/placement.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tandem::scheduler {
namespace {

/// A briefer task is not split, nor given trials away from the CPU.
constexpr double least_split_time = 100e3;
/// A split must promise to be this much faster than any one device, and new shares than those that the data follows.
constexpr double least_gain = 1.05;
constexpr double least_gain_by_new_shares = 1.02;
/// Opening and compiling happen in the background, so they start once this much of their time has been missed.
constexpr double warming_threshold = 1.0 / 8;
constexpr double greatest_patience = 50;
/// The toll of a task counts for at most this many others, and twice for each if it is not urgent at all.
constexpr double most_held_up = 16;
constexpr std::uint64_t fewest_bytes_in_a_layout = 256 << 10;

DeviceId first_of(DeviceSet devices) { return DeviceId(std::countr_zero(devices)); }

/// Calls `look(address)` for the large allocations that the task uses most of.
template <typename Look>
void visit_main_allocations(const Task& task, Look look) {
  for (const Use& use : task.footprint) {
    if (use.range.size() >= fewest_bytes_in_a_layout) {
      const Range allocation = task.allocation_at(use.range.begin).range;
      if (2 * use.range.size() > allocation.size()) {
        look(allocation.begin);
      }
    }
  }
}

}  // namespace

Placer::Placer(const Forecast& forecast, const Coherence& coherence, bool eager)
    : forecast_(forecast),
      coherence_(coherence),
      eager_(eager),
      accounts_(forecast.size() + static_cast<std::size_t>(Split::count)) {}

Choice Placer::choose(const Task& task, const Traffic& traffic, std::span<const Prospect> prospects, Crowd crowd) {
  const Estimator estimator(forecast_, coherence_, task, traffic, prospects, crowd.is_large());
  Choice choice;
  if (eager_ && task.divisible && random_() % 8 != 0) {
    choice.shares = random_shares(prospects);
    return choice;
  }
  if (task.device) {
    choice.shares.push_back({.device = *task.device});
    estimator.choose_tiles(choice.shares);
    return choice;
  }

  options_.clear();
  for (std::uint32_t device = 0; device < prospects.size(); ++device) {
    if (prospects[device].usable) {
      options_.push_back({estimator.whole(DeviceId{device}), device});
    }
  }
  const bool brief = std::ranges::min(options_, {}, &Option::busy).busy < least_split_time;
  if (task.speeds->mostly_unsplit()) {
    choice.remark = task.speeds->obstacle;
  } else if (task.divisible) {
    choice.remark = brief ? "it is too brief" : "one device was expected to be about as fast";
    add_splits(estimator, task, prospects, crowd);
  }

  const bool idle = crowd.kernels == 0 && std::ranges::max(prospects, {}, &Prospect::wait).wait == 0;
  const Option& best = pick(choice, crowd);
  // One slow first run on the CPU must not leave a brief task on a GPU for good.
  const bool is_settled = brief && best.devices == bit_of(cpu_device);
  const Option* on_trial = idle && !is_settled ? consider_trial(best, *task.speeds) : nullptr;
  const Option& taken = on_trial != nullptr ? *on_trial : best;
  if (taken.shares.empty()) {
    choice.shares.push_back({.device = first_of(taken.devices)});
  } else {
    choice.shares = taken.shares;
    choice.remark = {};
    choice.undisturbed_time = idle && taken.devices == task.speeds->last_devices ? taken.busy : 0;
  }
  estimator.choose_tiles(choice.shares);
  return choice;
}

void Placer::add_splits(const Estimator& estimator, const Task& task, std::span<const Prospect> prospects,
                        Crowd crowd) {
  DeviceSet usable = 0;
  DeviceSet ready = 0;
  for (const Option& option : options_) {
    usable |= option.devices;
    ready |= option.setup == 0 ? option.devices : 0;
  }
  const double quickest = std::ranges::min(options_, {}, &Option::busy).busy;
  double to_beat = INFINITY;
  const auto add = [&](Split kind, Estimate estimate) {
    if (estimate.shares.size() > 1 && estimate.steady < to_beat) {
      to_beat = estimate.setup == 0 ? estimate.steady / least_gain_by_new_shares : to_beat;
      estimate.steady += (least_gain - 1) * estimate.busy;
      estimate.total += (least_gain - 1) * estimate.busy;
      options_.push_back({std::move(estimate), forecast_.size() + static_cast<std::size_t>(kind)});
    }
  };
  const auto add_balanced = [&](Split kind, DeviceSet devices) {
    if (std::popcount(devices) > 1) {
      if (std::vector<Share> shares = estimator.balance(devices); shares.size() > 1) {
        add(kind, estimator.split(std::move(shares), false));
      }
    }
  };

  if (const std::vector<Share>* layout = layout_of(task, prospects)) {
    const DeviceSet devices = devices_of(*layout);
    if (const bool in_place = lies_as(task, devices); in_place || !crowd.is_large()) {
      add(Split::as_data_lies, estimator.split(*layout, in_place && devices == task.speeds->last_devices));
    }
  }
  if (quickest >= least_split_time && !crowd.is_large()) {
    add_balanced(Split::over_ready_devices, ready);
    add_balanced(Split::over_all_devices, usable == ready ? 0 : usable);
  }
}

/// Whether all the task's large allocations were last split over those devices.
bool Placer::lies_as(const Task& task, DeviceSet devices) const {
  bool alike = true;
  visit_main_allocations(task, [&](std::uint64_t address) {
    const auto found = layouts_.find(address);
    alike = alike && found != layouts_.end() && devices_of(found->second) == devices;
  });
  return alike;
}

const Placer::Option& Placer::pick(Choice& choice, Crowd crowd) {
  const bool crowded = crowd.is_large();
  const double held_up =
      crowded ? std::min(static_cast<double>(crowd.kernels), most_held_up) * (2 - crowd.standing) : 0;
  const Option& soonest = *std::ranges::min_element(
      options_, {}, [&](const Option& option) { return option.total + option.setup + held_up * option.toll; });
  const Option* taken = &soonest;
  for (const Option& option : options_) {
    if (!crowded && option.setup == 0 && option.steady < taken->steady &&
        option.total - accounts_[option.kind].credit < soonest.total + soonest.setup) {
      taken = &option;
    }
  }
  if (taken != &soonest) {
    // All credit was earned against what the work now leaves.
    for (Account& account : accounts_) {
      account.credit = 0;
    }
    return *taken;
  }

  // A task that an option would only have taken out of a queue saves the time that it spends there, at most.
  const auto saving = [&](const Option& option, double sooner) {
    const double spent = taken->busy + taken->total - taken->steady;
    return std::min(sooner, spent * std::min(1.0, spent / option.busy));
  };
  for (const Option& option : options_) {
    Account& account = accounts_[option.kind];
    const double saved = saving(option, taken->steady - option.steady);
    account.credit = crowded ? 0 : std::max(0.0, account.credit + saved);
    if (option.setup > 0) {
      account.missed = std::max(0.0, account.missed + std::max(saved, saving(option, taken->total - option.total)));
      choice.to_warm |= account.missed > warming_threshold * option.setup ? option.devices : 0;
    }
  }
  accounts_[taken->kind].missed = 0;
  return *taken;
}

const Placer::Option* Placer::consider_trial(const Option& best, Speeds& speeds) const {
  const Option* rival = nullptr;
  for (const Option& option : options_) {
    const bool differs = option.devices != best.devices && (option.shares.empty() || best.shares.empty());
    if (differs && option.setup == 0 && (rival == nullptr || option.steady < rival->steady)) {
      rival = &option;
    }
  }
  if (rival == nullptr || rival->steady < best.steady) {
    return nullptr;
  }
  // The data moves there and back, and waits about as long again for the credit to do so.
  const double cost = std::max(rival->steady - best.steady, best.steady / 4) + 3 * (rival->total - rival->steady);
  if (speeds.time_since_trial < speeds.patience * cost * rival->steady / best.steady) {
    speeds.time_since_trial += best.busy;
    return nullptr;
  }
  speeds.time_since_trial = 0;
  speeds.patience = std::min(4 * speeds.patience, greatest_patience);
  // What made a split slow may have passed.
  speeds.split_overhead /= 2;
  return rival;
}

std::vector<Share> Placer::random_shares(std::span<const Prospect> prospects) {
  std::vector<Share> shares;
  double sum = 0;
  for (std::uint32_t device = 0; device < prospects.size(); ++device) {
    if (prospects[device].usable) {
      shares.push_back({DeviceId{device}, static_cast<double>(1 + random_() % 4), 1 + random_() % 3});
      sum += shares.back().fraction;
    }
  }
  for (Share& share : shares) {
    share.fraction /= sum;
  }
  return shares;
}

Choice Placer::follow_data(const Task& task, std::span<const Prospect> prospects) const {
  if (const std::vector<Share>* layout = task.divisible && !task.device ? layout_of(task, prospects) : nullptr) {
    return {.shares = *layout};
  }
  // A copy's source counts for more than its destination.
  const Use* anchor = nullptr;
  for (const Use& use : task.footprint) {
    anchor = !use.in_place && (anchor == nullptr || use.reads) ? &use : anchor;
  }
  DeviceId device = anchor == nullptr ? cpu_device : owner_of(coherence_.home(anchor->range.begin));
  if (anchor != nullptr && !anchor->reads) {
    // New content replaces the old, wherever that has ended up.
    const auto last = last_devices_.find(task.allocation_at(anchor->range.begin).range.begin);
    device = last != last_devices_.end() ? last->second : device;
  }
  device = anchor != nullptr ? task.device.value_or(device) : device;
  return {.shares = {{.device = prospects[number(device)].usable ? device : cpu_device}}};
}

const std::vector<Share>* Placer::layout_of(const Task& task, std::span<const Prospect> prospects) const {
  const std::vector<Share>* layout = nullptr;
  visit_main_allocations(task, [&](std::uint64_t address) {
    if (const auto found = layouts_.find(address); layout == nullptr && found != layouts_.end()) {
      layout = &found->second;
    }
  });
  const auto usable = [&](const Share& share) { return prospects[number(share.device)].usable; };
  return layout != nullptr && std::ranges::all_of(*layout, usable) ? layout : nullptr;
}

void Placer::forget(const Allocation& allocation) {
  layouts_.erase(allocation.range.begin);
  last_devices_.erase(allocation.range.begin);
}

void Placer::note_shares(const Task& task, std::span<const Share> shares) {
  visit_main_allocations(task, [&](std::uint64_t address) {
    if (shares.size() == 1) {
      layouts_.erase(address);
      last_devices_[address] = shares.front().device;
      return;
    }
    last_devices_.erase(address);
    std::vector<Share>& layout = layouts_[address];
    layout.clear();
    for (const Share& share : shares) {
      layout.push_back({share.device, share.fraction});
    }
  });
}

}  // namespace tandem::scheduler

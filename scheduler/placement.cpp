#include "scheduler/placement.hpp"

#include <algorithm>
#include <limits>

namespace tandem::scheduler {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// Smaller transfers say more about latency than about bandwidth.
constexpr std::uint64_t fewest_bytes_to_learn_from = 1 << 20;

/// Follows a better measurement at once, since a bad one is usually a cold start or a busy moment.
double blend(double known, double measured) { return std::min(measured, (known + measured) / 2); }

}  // namespace

Placer::Placer(const std::vector<DeviceModel>& devices) : owners_(max_memories), estimates_(devices.size()) {
  for (const DeviceModel& model : devices) {
    owners_[number(model.memory)] = DeviceId(devices_.size());
    devices_.push_back({.model = model});
  }
}

KernelCosts::OnDevice& Placer::costs_on(DeviceId device, KernelCosts& kernel) const {
  kernel.devices.resize(devices_.size());
  return kernel.devices[number(device)];
}

double Placer::run_time(DeviceId device, KernelCosts& kernel, double work_items) const {
  const DeviceModel& model = devices_[number(device)].model;
  const double guess = kernel.correction * kernel.instructions / model.instructions_per_nanosecond;
  return model.launch_time +
         costs_on(device, kernel).time_per_item.value_or(guess) * std::max(work_items, model.work_items_at_once);
}

double Placer::link_time(MemoryId memory, std::uint64_t bytes) const {
  if (memory == host_memory) {
    return 0;
  }
  const DeviceModel& model = devices_[number(owners_[number(memory)])].model;
  return model.link_latency + static_cast<double>(bytes) / model.link_bytes_per_nanosecond;
}

Placer::Estimate Placer::estimate(DeviceId device, KernelCosts& kernel, double work_items, Footprint footprint,
                                  const Coherence& coherence) const {
  const State& state = devices_[number(device)];
  const MemoryId memory = state.model.memory;
  Estimate estimate{.run = run_time(device, kernel, work_items)};
  for (const Use& use : footprint) {
    estimate.run += use.in_place ? link_time(memory, use.range.size()) : 0;
  }

  double wait = state.backlog;
  if (coherence.conflict(footprint, memory)) {
    wait = std::ranges::max(devices_, {}, &State::backlog).backlog;
  }
  estimate.steady = wait + estimate.run;

  estimate.total = estimate.steady + (state.opened ? 0 : state.model.open_time) +
                   (costs_on(device, kernel).compiled ? 0 : state.model.compile_time);
  for (const auto& [range, source] : coherence.missing(footprint, memory)) {
    estimate.total += link_time(source, range.size()) + link_time(memory, range.size());
  }
  return estimate;
}

DeviceId Placer::choose(KernelCosts& kernel, double work_items, Footprint footprint, const Coherence& coherence,
                        std::uint64_t excluded) {
  for (std::size_t device = 0; device < devices_.size(); ++device) {
    estimates_[device] = (excluded >> device & 1) != 0
                             ? Estimate{never, never, never}
                             : estimate(DeviceId(device), kernel, work_items, footprint, coherence);
  }
  const std::size_t soonest = std::ranges::min_element(estimates_, {}, &Estimate::total) - estimates_.begin();
  std::size_t chosen = soonest;
  for (std::size_t device = 0; device < devices_.size(); ++device) {
    if (estimates_[device].steady < estimates_[chosen].steady &&
        estimates_[device].total - devices_[device].credit < estimates_[soonest].total) {
      chosen = device;
    }
  }

  const Estimate& taken = estimates_[chosen];
  for (std::size_t device = 0; device < devices_.size(); ++device) {
    double& credit = devices_[device].credit;
    if (chosen != soonest) {
      // All credit was earned against the device that the work now leaves.
      credit = 0;
    } else if (estimates_[device].steady != never) {
      credit = std::max(0.0, credit + std::min(taken.steady - estimates_[device].steady, taken.run));
    }
  }
  return DeviceId(chosen);
}

double Placer::enqueue(DeviceId device, KernelCosts& kernel, double work_items) {
  State& state = devices_[number(device)];
  const double estimate = run_time(device, kernel, work_items);
  state.opened = true;
  state.backlog += estimate;
  costs_on(device, kernel).compiled = true;
  return estimate;
}

void Placer::dequeue(DeviceId device, double estimate) {
  double& backlog = devices_[number(device)].backlog;
  backlog = std::max(0.0, backlog - estimate);
}

void Placer::learn_run(DeviceId device, KernelCosts& kernel, double work_items, double time) const {
  const DeviceModel& model = devices_[number(device)].model;
  const double measured = std::max(time - model.launch_time, time / 8) / std::max(work_items, model.work_items_at_once);
  std::optional<double>& known = costs_on(device, kernel).time_per_item;
  known = blend(known.value_or(measured), measured);
  kernel.correction = *known * model.instructions_per_nanosecond / kernel.instructions;
}

void Placer::learn_transfer(DeviceId device, std::uint64_t bytes, double time) {
  if (bytes >= fewest_bytes_to_learn_from && time > 0) {
    double& rate = devices_[number(device)].model.link_bytes_per_nanosecond;
    rate = 1 / blend(1 / rate, time / static_cast<double>(bytes));
  }
}

void Placer::note_client_traffic(std::uint64_t bytes) {
  for (State& state : devices_) {
    state.credit = std::max(0.0, state.credit - link_time(state.model.memory, bytes));
  }
}

}  // namespace tandem::scheduler

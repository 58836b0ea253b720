#include "scheduler/balancing/forecast.hpp"

#include <algorithm>

namespace tandem::scheduler {
namespace {

/// Smaller transfers say more about latency than about bandwidth.
constexpr double fewest_bytes_to_learn_from = 1 << 20;
constexpr double bytes_remembered = 256 << 20;
/// Briefer kernels say little about a device's power.
constexpr double least_telling_time = 100e3;
constexpr double kernels_remembered = 64;

}  // namespace

// The first upload and the last download overlap with nothing.
double Load::in_tiles() const {
  const double longest = std::max({run, up, down});
  return longest + (in_turn() - longest) / overlapping_tiles();
}

double Load::overlapping_tiles() const {
  constexpr double least_tile_time = 250e3;
  constexpr double most_tiles = 48;
  return std::clamp(std::max({run, up, down}) / least_tile_time, 1.0, most_tiles);
}

void BusyTime::add(double started, double ended) {
  total += std::max(0.0, ended - std::max(started, until));
  until = std::max(until, ended);
}

Forecast::Forecast(const std::vector<DeviceModel>& models) {
  for (const DeviceModel& model : models) {
    const Link link{.bytes = fewest_bytes_to_learn_from,
                    .busy = {.total = fewest_bytes_to_learn_from / model.link_bytes_per_nanosecond}};
    devices_.push_back({.model = model, .links = {link, link}});
  }
}

Speeds Forecast::guess(double instructions) const {
  Speeds speeds;
  for (const Device& device : devices_) {
    speeds.devices.push_back({.guess = instructions / device.model.instructions_per_nanosecond});
  }
  return speeds;
}

double Forecast::least_run_time(DeviceId device, const Task& task, bool split) const {
  const DeviceModel& known = model(device);
  return static_cast<double>(task.launches) *
         (known.launch_time + task.speeds->time_per_item(device, split) * known.work_items_at_once);
}

Load Forecast::load(DeviceId device, const Task& task, const Traffic& traffic, bool split, bool streamed) const {
  Load load{.run = std::max(least_run_time(device, task, split),
                            static_cast<double>(task.launches) * model(device).launch_time +
                                task.speeds->time_per_item(device, split) * task.work_items),
            .up = link_time(device, true, streamed ? traffic.read : traffic.fresh),
            .down = link_time(device, false, streamed ? traffic.written : traffic.awaited)};
  if (!task.speeds->devices[number(device)].measured()) {
    load.run = std::max(load.run, link_time(device, true, traffic.in_place));
  }
  return load;
}

const Forecast::Link& Forecast::link(DeviceId device, bool to_device) const {
  return devices_[number(device)].links[to_device ? 1 : 0];
}

double Forecast::link_time(DeviceId device, bool to_device, double bytes) const {
  if (device == cpu_device || bytes == 0) {
    return 0;
  }
  const Link& known = link(device, to_device);
  return model(device).link_latency + bytes * known.busy.total / known.bytes;
}

double Forecast::fetch_time(DeviceId device, std::span<const Coherence::Missing> missing, bool queued) const {
  if (missing.empty()) {
    return 0;
  }
  double bytes = 0;
  std::array<double, max_memories> by_source{};
  for (const auto& [range, source] : missing) {
    by_source[number(source)] += static_cast<double>(range.size());
    bytes += static_cast<double>(range.size());
  }
  double on_host = 0;
  for (std::uint32_t source = 1; source < size(); ++source) {
    const double ahead = queued && by_source[source] > 0 ? link(DeviceId{source}, false).queued_bytes : 0;
    on_host = std::max(on_host, link_time(DeviceId{source}, false, ahead + by_source[source]));
  }
  const double link_free = queued ? link_time(device, true, link(device, true).queued_bytes) : 0;
  return std::max(on_host, link_free) + link_time(device, true, bytes);
}

double Forecast::backlog(DeviceId device, double now) const {
  const Device& state = devices_[number(device)];
  return std::max(0.0, state.backlog - (now - state.last_progress));
}

void Forecast::enqueue(DeviceId device, double time, double now) {
  Device& state = devices_[number(device)];
  state.last_progress = std::max(state.last_progress, now - state.backlog);
  state.backlog += time;
}

void Forecast::dequeue(DeviceId device, double time, double now) {
  Device& state = devices_[number(device)];
  state.backlog = std::max(0.0, state.backlog - time);
  state.last_progress = now;
}

void Forecast::transfer_started(DeviceId device, bool to_device, std::uint64_t bytes) {
  devices_[number(device)].links[to_device ? 1 : 0].queued_bytes += static_cast<double>(bytes);
}

void Forecast::transfer_ended(DeviceId device, bool to_device, std::uint64_t bytes, double started, double ended) {
  Link& link = devices_[number(device)].links[to_device ? 1 : 0];
  link.queued_bytes -= static_cast<double>(bytes);
  if (static_cast<double>(bytes) >= fewest_bytes_to_learn_from && ended > started) {
    const double kept = std::min(1.0, bytes_remembered / link.bytes);
    link.bytes = kept * link.bytes + static_cast<double>(bytes);
    link.busy.total *= kept;
    link.busy.add(started, ended);
  }
}

void Forecast::learn(DeviceId device, const Task& task, bool split, double fraction, double time) {
  const DeviceModel& known = model(device);
  const auto launches = static_cast<double>(task.launches);
  const double running = std::max({time - launches * known.launch_time, time / 8, 1.0});
  task.speeds->learn(device, split,
                     running / std::max(task.work_items * fraction, launches * known.work_items_at_once));
  if (time < least_telling_time) {
    return;
  }
  const auto speed = [&](std::uint32_t index) { return 1 / task.speeds->time_per_item(DeviceId{index}, false); };
  double together = 0;
  for (std::uint32_t index = 0; index < size(); ++index) {
    together += speed(index);
  }
  kernels_seen_ = std::min(kernels_seen_ + 1, kernels_remembered);
  for (std::uint32_t index = 0; index < size(); ++index) {
    devices_[index].power += (speed(index) / together - devices_[index].power) / kernels_seen_;
  }
}

}  // namespace tandem::scheduler

#include "scheduler/balancing/estimator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tandem::scheduler {
namespace {

constexpr double least_fraction = 0.005;
/// Overlapping transfers is worth the extra launches if it saves this much.
constexpr double least_overlap = 300e3;
/// A device that ends early can take over tiles from another. For that they should take no less than these, when speeds
/// are a guess and when they are known.
constexpr double guessed_tile_time = 500e3;
constexpr double known_tile_time = 4e6;
constexpr double most_tiles_to_take_over = 16;
/// A tile should take this many times as long as starting its launches, or a tenth of that if it has good reason.
constexpr double run_time_per_launch_time = 100;
constexpr double most_tiles = 4096;
/// A tile should fill its device this many times over, so that its last wave matters little.
constexpr double waves_in_a_tile = 16;

}  // namespace

double Estimator::Pace::time_for(double fraction) const {
  return start + std::max(least, fraction * (fraction > fitting ? streamed : resident));
}

double Estimator::Pace::fraction_within(double time) const {
  const double working = time - start;
  return working < least ? 0 : std::max(std::min(fitting, working / resident), working / streamed);
}

Estimator::Pace Estimator::pace(DeviceId device) const {
  const DeviceModel& model = forecast_.model(device);
  const Prospect& prospect = prospects_[number(device)];
  const double launching = static_cast<double>(task_.launches) * model.launch_time;
  const auto pace_if = [&](bool streamed) {
    Load load = forecast_.load(device, task_, traffic_, true, streamed);
    load.run -= launching;
    return load.in_tiles();
  };
  return {.start = prospect.wait + launching,
          .least = forecast_.least_run_time(device, task_, true) - launching,
          .resident = pace_if(false),
          .streamed = pace_if(true),
          .fitting = static_cast<double>(prospect.room) / std::max(traffic_.all, 1.0)};
}

Load Estimator::load(DeviceId device, bool split, double fraction) const {
  const bool streamed = fraction * traffic_.all > static_cast<double>(prospects_[number(device)].room);
  const Load all = forecast_.load(device, task_, traffic_, split, streamed);
  return {std::max(fraction * all.run, forecast_.least_run_time(device, task_, split)), fraction * all.up,
          fraction * all.down};
}

bool Estimator::overlaps(const Load& load) const {
  return !crowd_ && task_.divisible && !task_.speeds->mostly_unsplit() &&
         load.in_turn() - load.in_tiles() >= least_overlap;
}

double Estimator::setup(DeviceId device) const {
  const DeviceModel& model = forecast_.model(device);
  const bool compiled = task_.compiled == 0 || contains(task_.compiled, device);
  return (prospects_[number(device)].open ? 0 : model.open_time) + (compiled ? 0 : model.compile_time);
}

// Until the task is divided, a share is taken to need its own fraction of every use, and what all tiles need.
double Estimator::fetch_time(DeviceId device, double from, double to, bool queued) const {
  const auto time_for = [&](Footprint uses) {
    return forecast_.fetch_time(device, coherence_.missing(uses, memory_of(device)), queued);
  };
  const double common = to - from < 1 ? task_.speeds->common_data : 1;
  const double for_all = common > 0 ? time_for(task_.footprint) : 0;
  if (common == 1) {
    return for_all;
  }
  std::vector<Use> uses(task_.footprint.begin(), task_.footprint.end());
  for (Use& use : uses) {
    const auto size = static_cast<double>(use.range.size());
    use.range = {use.range.begin + static_cast<std::uint64_t>(from * size),
                 use.range.begin + static_cast<std::uint64_t>(std::min(to, 1.0) * size)};
  }
  return common * for_all + (1 - common) * time_for(uses);
}

Estimate Estimator::whole(DeviceId device) const {
  const Prospect& prospect = prospects_[number(device)];
  double wait = std::max(0.0, prospect.wait - prospect.overtaken);
  if (coherence_.conflict(task_.footprint, memory_of(device))) {
    wait = std::ranges::max(prospects_, {}, &Prospect::wait).wait;
  }
  const auto busy = [&](const Load& load) { return overlaps(load) ? load.in_tiles() : load.in_turn(); };
  const Load steady = load(device, false, 1);
  const Load now{steady.run, std::max(steady.up, fetch_time(device, 0, 1, true)), steady.down};
  const double after_others = wait + steady.run;
  return {.devices = bit_of(device),
          .busy = busy(steady),
          .steady = std::max(after_others, busy(steady)),
          .total = std::max(after_others, busy(now)),
          .setup = setup(device),
          .toll = steady.run * forecast_.power(device)};
}

Estimate Estimator::split(std::vector<Share> shares, bool in_place) const {
  const Speeds& speeds = *task_.speeds;
  Estimate estimate;
  double from = 0;
  double latency = 0;
  for (const Share& share : shares) {
    const double wait = prospects_[number(share.device)].wait;
    const double end = pace(share.device).time_for(share.fraction * (1 - speeds.unsplit_work));
    estimate.devices |= bit_of(share.device);
    estimate.busy = std::max(estimate.busy, end - wait);
    estimate.steady = std::max(estimate.steady, end);
    estimate.setup = std::max(estimate.setup, setup(share.device));
    latency = std::max(latency, forecast_.link_time(share.device, true, 1));
    if (!in_place) {
      Load now = load(share.device, true, share.fraction);
      now.up = std::max(now.up, fetch_time(share.device, from, from + share.fraction, true));
      estimate.total = std::max(estimate.total, now.in_turn());
    }
    from += share.fraction;
  }
  if (!in_place) {
    // Shares may all wait for one link.
    const double gathering =
        fetch_time(cpu_device, 0, 1, true) * (1 - std::ranges::max(shares, {}, &Share::fraction).fraction);
    estimate.total = std::max(estimate.total, gathering + estimate.busy);
  }
  const DeviceId largest = std::ranges::max(shares, {}, &Share::fraction).device;
  const double beyond_shares = latency + speeds.unsplit_work * load(largest, true, 1).run;
  estimate.busy += beyond_shares;
  estimate.steady += beyond_shares + speeds.split_overhead;
  estimate.total = std::max(estimate.total + beyond_shares, estimate.steady);
  for (const Share& share : shares) {
    estimate.toll += estimate.busy * forecast_.power(share.device);
  }
  estimate.shares = std::move(shares);
  return estimate;
}

std::vector<Share> Estimator::balance(DeviceSet devices) const {
  std::vector<Share> shares;
  std::vector<Pace> paces;
  double enough = INFINITY;
  for (std::uint32_t device = 0; device < prospects_.size(); ++device) {
    if (contains(devices, DeviceId{device})) {
      shares.push_back({.device = DeviceId{device}});
      enough = std::min(enough, paces.emplace_back(pace(DeviceId{device})).time_for(1));
    }
  }
  const auto done_within = [&](double time) {
    return std::accumulate(paces.begin(), paces.end(), 0.0,
                           [&](double sum, const Pace& pace) { return sum + pace.fraction_within(time); });
  };
  constexpr int halvings = 16;
  double too_short = 0;
  for (int round = 0; round < halvings; ++round) {
    const double middle = (too_short + enough) / 2;
    (done_within(middle) < 1 ? too_short : enough) = middle;
  }

  double sum = 0;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    const double fraction = paces[index].fraction_within(enough);
    shares[index].fraction = fraction < least_fraction ? 0 : fraction;
    sum += shares[index].fraction;
  }
  std::erase_if(shares, [](const Share& share) { return share.fraction == 0; });
  for (Share& share : shares) {
    share.fraction /= sum;
  }
  return shares;
}

void Estimator::choose_tiles(std::span<Share> shares) const {
  const bool split = shares.size() > 1;
  const bool guessed = std::ranges::any_of(
      shares, [&](const Share& share) { return !task_.speeds->devices[number(share.device)].measured(); });
  double from = 0;
  for (Share& share : shares) {
    Load now = load(share.device, split, share.fraction);
    share.time = now.run;
    const double begin = std::exchange(from, from + share.fraction);
    if (!task_.divisible || (!split && share.device == cpu_device)) {
      continue;
    }
    now.up = std::max(now.up, fetch_time(share.device, begin, from, false));
    const double longest_launch = prospects_[number(share.device)].longest_launch;
    const double waves = share.fraction * task_.work_items / static_cast<double>(task_.launches) /
                         forecast_.model(share.device).work_items_at_once;

    const double launching = static_cast<double>(task_.launches) * forecast_.model(share.device).launch_time;
    const double least_time = run_time_per_launch_time * launching;
    double tiles = overlaps(now) ? std::min(now.overlapping_tiles(), now.in_tiles() / (least_time / 10)) : 1;
    if (split || (guessed && longest_launch > 0)) {
      const double tile_time =
          guessed ? std::max(guessed_tile_time, least_time / 10) : std::max(known_tile_time, least_time);
      tiles = std::max(tiles, std::min(now.run / tile_time, most_tiles_to_take_over));
    }
    tiles = std::min(tiles, waves / waves_in_a_tile);
    if (longest_launch > 0 && now.run > longest_launch) {
      // Two tiles run at once.
      tiles = std::max(tiles, std::min({std::ceil(2 * now.run / longest_launch), most_tiles, waves}));
    }
    share.tiles = static_cast<std::size_t>(std::max(tiles, 1.0));
  }
}

}  // namespace tandem::scheduler

#include "scheduler/balancing/dealer.hpp"

#include <algorithm>

namespace tandem::scheduler {
namespace {

/// A GPU has a second tile running so that it never waits for the host. The CPU starts the next itself.
struct Depth {
  std::size_t dealt;
  std::size_t running;
};
constexpr Depth cpu_depth{2, 1};
constexpr Depth gpu_depth{4, 2};
constexpr double least_gain_by_taking_over = 1.25;

}  // namespace

Dealer::Dealer(std::vector<Tile> tiles, std::span<const Share> shares, double now)
    : tiles_(std::move(tiles)), lanes_(number(shares.back().device) + 1), began_(now) {
  for (const Share& share : shares) {
    lanes_[number(share.device)].takes_over = true;
    lanes_[number(share.device)].planned_time = share.time / share.fraction;
  }
  for (std::size_t index = 0; index < tiles_.size(); ++index) {
    order_.add(NodeId{index + 1}, {}, {}, tiles_[index].footprint);
    order_.let_go(NodeId{index + 1});
  }
}

void Dealer::make_ready(std::size_t index) {
  lane_of(index).ready.insert(index);
  lane_of(index).ready_work += tiles_[index].work;
}

std::optional<std::size_t> Dealer::next(double now, const FetchTime& fetch_time) {
  while (const auto ready = order_.next_ready()) {
    make_ready(number(ready->node) - 1);
  }
  // The CPU comes last, since it is the quickest to start.
  for (std::size_t device = lanes_.size(); device-- > 0;) {
    Lane& lane = lanes_[device];
    const Depth depth = device == 0 ? cpu_depth : gpu_depth;
    if (!lane.ready.empty() && lane.dealt < depth.dealt && lane.running < depth.running) {
      return deal(lane, *lane.ready.begin(), DeviceId(device));
    }
  }

  Lane& behind = *std::ranges::max_element(
      lanes_, {}, [&](const Lane& lane) { return lane.ready.empty() ? -1 : time_left(lane, now); });
  for (std::size_t device = lanes_.size(); !behind.ready.empty() && device-- > 0;) {
    const Lane& lane = lanes_[device];
    const std::size_t last = *behind.ready.rbegin();
    // The data may have to come back for the next task.
    if (lane.takes_over && lane.dealt == 0 &&
        least_gain_by_taking_over * (pace(lane) * tiles_[last].work + 2 * fetch_time(tiles_[last], DeviceId(device))) <
            time_left(behind, now)) {
      return deal(behind, last, DeviceId(device));
    }
  }
  return std::nullopt;
}

std::size_t Dealer::deal(Lane& from, std::size_t index, DeviceId to) {
  from.ready.erase(index);
  from.ready_work -= tiles_[index].work;
  tiles_[index].device = to;
  ++lane_of(index).dealt;
  lane_of(index).dealt_work += tiles_[index].work;
  return index;
}

/// How long the lane would take for all of the task.
double Dealer::pace(const Lane& lane) const {
  return lane.done_work > 0 ? lane.busy.total / lane.done_work : lane.planned_time;
}

/// Tiles that are overdue show that the lane is slower than it seemed.
double Dealer::time_left(const Lane& lane, double now) const {
  const double waited = now - std::max(began_, lane.busy.until);
  const double slowest = std::max(pace(lane), lane.dealt_work > 0 && lane.running > 0 ? waited / lane.dealt_work : 0);
  return slowest * lane.ready_work + std::max(0.0, slowest * lane.dealt_work - waited);
}

void Dealer::succeeded(std::size_t index, double started, double ended) {
  Lane& lane = lane_of(index);
  lane.dealt_work -= tiles_[index].work;
  lane.done_work += tiles_[index].work;
  lane.busy.add(started, ended);
}

void Dealer::ended(std::size_t index) {
  --lane_of(index).dealt;
  order_.end(NodeId{index + 1}, no_node);
}

void Dealer::pass_to_cpu(std::size_t index) {
  Lane& lane = lane_of(index);
  --lane.dealt;
  lane.dealt_work -= tiles_[index].work;
  lane.takes_over = false;
  tiles_[index].device = cpu_device;
  make_ready(index);
}

std::vector<Dealer::Tally> Dealer::tallies() const {
  std::vector<Tally> tallies;
  for (std::uint32_t device = 0; device < lanes_.size(); ++device) {
    if (const Lane& lane = lanes_[device]; lane.done_work > 0) {
      tallies.push_back({DeviceId{device}, lane.done_work, lane.busy.total});
    }
  }
  return tallies;
}

}  // namespace tandem::scheduler

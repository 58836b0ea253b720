#include "daemon/devices/cpu/chain_task.hpp"

#include <algorithm>
#include <atomic>

#include "daemon/devices/cpu/workspace.hpp"
#include "daemon/devices/reach.hpp"
#include "support/clock.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Segment;

/// A launch that reads this much again for every tile needs tall tiles, whose rows share what they load.
constexpr std::uint64_t much_shared_input = std::uint64_t{64} << 10;
constexpr std::uint64_t tall_tile_rows = 32;
constexpr std::uint64_t rows_at_once = 4;
constexpr std::uint64_t items_at_once = 256;
/// Repeating a lighter kernel costs less than tiles that outgrow the core's own cache.
constexpr std::uint64_t light_instructions = 120;

kernels::Extent whole_box(const KernelLaunch& launch) {
  kernels::Extent extent = launch.geometry.global_size;
  for (std::size_t dimension = 0; dimension < 3 && launch.kernel->facts().observes_groups(); ++dimension) {
    extent[dimension] /= launch.geometry.group_size[dimension];
  }
  return extent;
}

std::uint32_t slab_dimension(const KernelLaunch& launch) {
  const kernels::Extent extent = whole_box(launch);
  return extent[2] > 1 ? 2 : extent[1] > 1 ? 1 : 0;
}

/// The stages between one lookback and the next are a cluster, whose tile one thread runs at a stretch. A piece is a
/// tile of the first cluster. Whoever ends the last tile that another waits for runs that too, so no thread ever waits.
class SegmentTask final : public Task {
 public:
  SegmentTask(const Segment& segment, std::span<const CompiledLaunch> launches, Completion done)
      : segment_(segment), launches_(launches), times_(launches.size()), done_(std::move(done)) {
    for (std::size_t stage = 0; stage < launches.size(); ++stage) {
      if (stage == 0 || segment.stages[stage].lookback > 0) {
        cluster_starts_.push_back(stage);
      }
      Placement& placement = placements_.emplace_back(slab_dimension(launches[stage].launch));
      for (const kernels::PointerArgument& pointer : launches[stage].launch.kernel->facts().pointers()) {
        const std::uint64_t address = argument(launches[stage].launch, pointer.offset());
        for (const Segment::Scratch& scratch : segment.scratch) {
          if (scratch.allocation.contains({address, address})) {
            placement.into_scratch.emplace_back(pointer.offset(), &scratch);
          }
        }
      }
    }
    arrivals_ = std::vector<std::atomic<std::uint32_t>>((cluster_starts_.size() - 1) * segment.tiles);
    cluster_starts_.push_back(launches.size());
  }

  [[nodiscard]] std::uint32_t pieces() const override { return segment_.tiles; }

  [[nodiscard]] std::optional<double> predicted_time() const override {
    double sum = 0;
    for (const CompiledLaunch& compiled : launches_) {
      const std::optional<double> time = compiled.variant->times().predict(work_items(compiled.launch));
      if (!time) {
        return std::nullopt;
      }
      sum += *time;
    }
    return sum;
  }

  void run(std::uint32_t begin, std::uint32_t end) override {
    thread_local Workspace temporaries;
    Visit visit{reinterpret_cast<std::uint64_t>(temporaries.at_least(segment_.scratch_bytes)),
                support::monotonic_nanoseconds(), std::vector<std::uint64_t>(launches_.size())};
    std::vector<ClusterTile> ready;
    for (std::uint32_t piece = begin; piece < end; ++piece) {
      for (ready.push_back({0, piece}); !ready.empty();) {
        const ClusterTile next = ready.back();
        ready.pop_back();
        run_tile(next, visit);
        release_followers(next, ready);
      }
    }
    for (std::size_t stage = 0; stage < times_.size(); ++stage) {
      times_[stage].fetch_add(visit.times[stage], std::memory_order_relaxed);
    }
  }

  void finish(const Times& times) override {
    Outcome outcome{.started = times.started, .ended = times.ended};
    for (std::size_t stage = 0; stage < times_.size(); ++stage) {
      launches_[stage].variant->times().record(work_items(launches_[stage].launch), times_[stage]);
      outcome.shares.push_back(static_cast<double>(times_[stage]));
    }
    done_(std::move(outcome));
  }

 private:
  struct Placement {
    std::uint32_t dimension;
    std::vector<std::pair<std::uint32_t, const Segment::Scratch*>> into_scratch = {};
  };
  struct ClusterTile {
    std::size_t cluster;
    std::uint64_t tile;
  };
  /// One thread's state during one call of run().
  struct Visit {
    std::uint64_t scratch;
    std::uint64_t clock;
    std::vector<std::uint64_t> times;
  };

  void run_tile(ClusterTile place, Visit& visit) const {
    for (std::size_t stage = cluster_starts_[place.cluster]; stage < cluster_starts_[place.cluster + 1]; ++stage) {
      const auto& [dimension, into_scratch] = placements_[stage];
      kernels::Box box = launches_[stage].launch.box;
      const scheduler::Range slabs =
          segment_.stages[stage].slabs_of(place.tile, box.end[dimension] - box.begin[dimension]);
      if (slabs.empty()) {
        continue;
      }
      box.end[dimension] = box.begin[dimension] + slabs.end;
      box.begin[dimension] += slabs.begin;
      KernelCaller caller(launches_[stage]);
      for (const auto& [pointer, scratch] : into_scratch) {
        caller.displace(pointer, visit.scratch + scratch->displacement(place.tile));
      }
      caller.run(box);
      const std::uint64_t before = std::exchange(visit.clock, support::monotonic_nanoseconds());
      visit.times[stage] += visit.clock - before;
    }
  }

  /// Adds them highest first, so that they run in the direction of the sweeps.
  void release_followers(ClusterTile ended, std::vector<ClusterTile>& ready) {
    const std::size_t start = cluster_starts_[ended.cluster + 1];
    if (start == launches_.size()) {
      return;
    }
    const std::uint64_t lookback = segment_.stages[start].lookback;
    for (std::uint64_t tile = std::min(ended.tile + lookback + 1, segment_.tiles); tile-- > ended.tile;) {
      std::atomic<std::uint32_t>& arrived = arrivals_[(tile * (cluster_starts_.size() - 2)) + ended.cluster];
      if (arrived.fetch_add(1, std::memory_order_acq_rel) == std::min(lookback, tile)) {
        ready.push_back({ended.cluster + 1, tile});
      }
    }
  }

  const Segment& segment_;
  std::span<const CompiledLaunch> launches_;
  std::vector<Placement> placements_;
  /// And the end of the last.
  std::vector<std::size_t> cluster_starts_;
  /// By tile, and then for each cluster but the first: how many of the tiles that it follows have ended.
  std::vector<std::atomic<std::uint32_t>> arrivals_;
  std::vector<std::atomic<std::uint64_t>> times_;
  Completion done_;
};

}  // namespace

scheduler::Stage stage_of(const KernelLaunch& launch) {
  const kernels::KernelFacts& facts = launch.kernel->facts();
  const std::uint32_t dimension = slab_dimension(launch);
  const std::uint64_t first = launch.box.begin[dimension];
  const std::uint64_t last = launch.box.end[dimension];
  // Only a reduction's two launches come here with these, and they have no temporaries.
  if (facts.reads_anywhere() || facts.writes_anywhere()) {
    return {};
  }
  kernels::Box whole_slabs{.end = whole_box(launch)};
  whole_slabs.begin[dimension] = first;
  whole_slabs.end[dimension] = last;
  const bool runs_whole_slabs = whole_slabs.begin == launch.box.begin && whole_slabs.end == launch.box.end;

  scheduler::Stage stage{.slabs = last - first,
                         .repeatable = !facts.communicates(),
                         .height_per_overlap = facts.instructions() < light_instructions ? 2U : 8U,
                         .sweeps = scheduler::sweeps(patterns(launch), dimension)};
  std::uint64_t shared_input = 0;
  for (scheduler::Sweep& sweep : stage.sweeps) {
    sweep.hull = sweep.of(first, last);
    sweep.begin += static_cast<std::int64_t>(first) * sweep.step;
    sweep.end += static_cast<std::int64_t>(first) * sweep.step;
    sweep.write = runs_whole_slabs ? sweep.write : std::min(sweep.write, scheduler::Write::may);
    shared_input += sweep.step == 0 ? sweep.hull.size() : 0;
  }
  std::erase_if(stage.sweeps, [](const scheduler::Sweep& sweep) { return sweep.hull.empty(); });
  if (!facts.observes_groups() && dimension < 2) {
    const std::uint64_t rows = shared_input >= much_shared_input ? tall_tile_rows : rows_at_once;
    stage.least_height = dimension == 0 ? items_at_once : rows;
  }
  return stage;
}

std::unique_ptr<Task> make_segment_task(const Segment& segment, std::span<const CompiledLaunch> launches,
                                        Completion done) {
  return std::make_unique<SegmentTask>(segment, launches, std::move(done));
}

}  // namespace tandem::daemon

#include "scheduler/balancing/division.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "scheduler/arithmetic.hpp"
#include "scheduler/interval_map.hpp"

namespace tandem::scheduler {
namespace {

/// A stage with fewer places to cut than this does not set where the others are cut.
constexpr std::uint64_t fine_enough = 64;
/// A stage that runs whole goes to the CPU if it has no more work-items than this, like a reduction's last step.
constexpr double few_work_items = 4096;

Range extent(const Sweep& sweep, const TaskStage& stage) { return sweep.of(0, stage.slabs); }

/// A sweep with its addresses negated if they fall, so that they always rise.
struct Rising {
  Wide begin;
  Wide end;
  Wide step;

  explicit Rising(const Sweep& sweep)
      : begin(sweep.step < 0 ? -Wide{sweep.end} : sweep.begin),
        end(sweep.step < 0 ? -Wide{sweep.begin} : sweep.end),
        step(sweep.step < 0 ? -Wide{sweep.step} : sweep.step) {}
  bool operator==(const Rising&) const = default;
};

/// Where two tiles meet in one stage: the slabs of their seam, or an empty range at the cut.
using Borders = std::vector<Range>;

/// Consecutive stages that share their tiles.
class Phase {
 public:
  /// Adds the stage, with borders near `cuts`, unless the tiles would become too narrow.
  bool try_to_add(const TaskStage& stage, std::span<const std::uint64_t> cuts) {
    const std::optional<Borders> borders = fit(stage, cuts);
    if (!borders) {
      return false;
    }
    for (const Sweep& sweep : stage.sweeps) {
      remember({Rising(sweep), sweep.step < 0, sweep.writes(), extent(sweep, stage), *borders});
    }
    borders_.push_back(*borders);
    return true;
  }

  /// For each stage.
  [[nodiscard]] const std::vector<Borders>& borders() const { return borders_; }

 private:
  struct Earlier {
    Rising sweep;
    bool falls;
    bool writes;
    Range extent;
    Borders borders;
  };

  /// A tile may touch nothing that conflicts with earlier stages' slabs outside it.
  [[nodiscard]] std::optional<Borders> fit(const TaskStage& stage, std::span<const std::uint64_t> cuts) const {
    std::vector<Wide> latest_end(cuts.size(), stage.slabs);
    std::vector<Wide> earliest_begin(cuts.size(), 0);
    for (const Sweep& sweep : stage.sweeps) {
      const Rising own(sweep);
      for (const Earlier& other : earlier_) {
        if (!(sweep.writes() || other.writes) || !extent(sweep, stage).overlaps(other.extent)) {
          continue;
        }
        if (own.step == 0 || other.sweep.step == 0 || other.falls != (sweep.step < 0)) {
          return std::nullopt;
        }
        for (std::size_t cut = 1; cut + 1 < cuts.size(); ++cut) {
          const Wide beyond_left_tile = other.sweep.begin + other.sweep.step * other.borders[cut].begin;
          const Wide before_right_tile = other.sweep.end + other.sweep.step * (Wide{other.borders[cut].end} - 1);
          latest_end[cut] = std::min(latest_end[cut], floor_divide(beyond_left_tile - own.end, own.step) + 1);
          earliest_begin[cut] = std::max(earliest_begin[cut], ceil_divide(before_right_tile - own.begin, own.step));
        }
      }
    }

    Borders borders;
    for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
      auto left = static_cast<std::uint64_t>(std::max<Wide>(latest_end[cut], 0));
      auto right = static_cast<std::uint64_t>(std::min<Wide>(earliest_begin[cut], stage.slabs));
      if (right <= left) {
        left = right = std::clamp(cuts[cut], right, left);
      }
      if (cut > 0 && (left < borders.back().end || left - borders.back().end < (cuts[cut] - cuts[cut - 1] + 1) / 2)) {
        return std::nullopt;
      }
      borders.push_back({left, right});
    }
    return borders;
  }

  /// Repeated time steps have the same sweeps, which are kept once, so that a long chain costs no more for each stage.
  void remember(Earlier added) {
    const auto same = std::ranges::find_if(earlier_, [&](const Earlier& other) {
      return other.sweep == added.sweep && other.falls == added.falls && other.writes == added.writes &&
             other.extent == added.extent;
    });
    if (same == earlier_.end()) {
      earlier_.push_back(std::move(added));
      return;
    }
    for (std::size_t cut = 0; cut < added.borders.size(); ++cut) {
      same->borders[cut] = {std::min(same->borders[cut].begin, added.borders[cut].begin),
                            std::max(same->borders[cut].end, added.borders[cut].end)};
    }
  }

  std::vector<Earlier> earlier_;
  std::vector<Borders> borders_;
};

class Divider {
 public:
  Divider(const Task& task, std::span<const TaskStage> stages, const DivisionRules& rules)
      : task_(task), stages_(stages), rules_(rules) {
    for (const TaskStage& stage : stages) {
      weight_ += stage.weight;
    }
    choose_cuts();
  }

  std::vector<Tile> run() && {
    for (std::size_t next = 0; next < stages_.size();) {
      next = is_cut(stages_[next]) ? add_phase(next) : add_whole(next);
    }
    return std::move(tiles_);
  }

 private:
  [[nodiscard]] bool is_cut(const TaskStage& stage) const {
    return stage.slabs > 1 && (rules_.despite_obstacles || obstacle(stage).empty());
  }
  static std::uint64_t places(const TaskStage& stage) { return (stage.slabs - 1) / stage.grain + 1; }

  /// The coarsest stage is cut first and the others in proportion, so that a row of one meets that row of another.
  void choose_cuts() {
    std::uint64_t most_places = 1;
    for (const TaskStage& stage : stages_) {
      most_places = std::max(most_places, is_cut(stage) ? places(stage) : 1);
    }
    for (const TaskStage& stage : stages_) {
      if (is_cut(stage) && places(stage) >= std::min(most_places, fine_enough) &&
          (coarsest_ == nullptr || stage.slabs < coarsest_->slabs)) {
        coarsest_ = &stage;
      }
    }
    if (coarsest_ == nullptr) {
      return;
    }
    cuts_.push_back(0);
    double before = 0;
    for (const Share& share : rules_.shares) {
      for (std::size_t tile = 1; tile <= share.tiles; ++tile) {
        const double fraction = before + share.fraction * static_cast<double>(tile) / static_cast<double>(share.tiles);
        const auto place = static_cast<std::uint64_t>(std::llround(fraction * static_cast<double>(places(*coarsest_))));
        if (const std::uint64_t cut = std::min(place * coarsest_->grain, coarsest_->slabs); cut > cuts_.back()) {
          cuts_.push_back(cut);
          devices_.push_back(share.device);
        }
      }
      before += share.fraction;
    }
    cuts_.back() = coarsest_->slabs;
  }

  [[nodiscard]] std::vector<std::uint64_t> cuts_of(const TaskStage& stage) const {
    std::vector<std::uint64_t> cuts(cuts_.size());
    std::ranges::transform(cuts_, cuts.begin(), [&](std::uint64_t cut) {
      return static_cast<std::uint64_t>(Wide{cut} * stage.slabs / coarsest_->slabs);
    });
    return cuts;
  }

  /// These two return the first stage that is left.
  std::size_t add_whole(std::size_t stage) {
    const bool to_cpu = rules_.shares.size() > 1 && stages_[stage].work_items <= few_work_items;
    add({.device = to_cpu ? cpu_device : std::ranges::max(rules_.shares, {}, &Share::fraction).device,
         .first_stage = stage,
         .slabs = {{0, stages_[stage].slabs}}});
    return stage + 1;
  }

  std::size_t add_phase(std::size_t first) {
    Phase phase;
    phase.try_to_add(stages_[first], cuts_of(stages_[first]));
    const bool independent = obstacle(stages_[first]).empty();
    std::uint64_t common = common_bytes(stages_[first]);
    std::size_t end = first + 1;
    while (independent && end < stages_.size() && obstacle(stages_[end]).empty() &&
           (common += common_bytes(stages_[end])) <= rules_.most_common_bytes &&
           phase.try_to_add(stages_[end], cuts_of(stages_[end]))) {
      ++end;
    }

    const bool seamless = std::ranges::all_of(
        phase.borders(), [](const Borders& borders) { return std::ranges::all_of(borders, &Range::empty); });
    const std::vector<Range> temporaries = independent && seamless ? unused_from(end) : std::vector<Range>();
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      Tile tile{.device = devices_[index], .first_stage = first, .temporaries = temporaries};
      Tile seam{.device = devices_[index == 0 ? 0 : index - 1], .first_stage = first};
      for (const Borders& borders : phase.borders()) {
        tile.slabs.push_back({borders[index].end, borders[index + 1].begin});
        seam.slabs.push_back(borders[index]);
      }
      add(std::move(tile));
      add(std::move(seam));
    }
    return end;
  }

  static std::uint64_t common_bytes(const TaskStage& stage) {
    std::uint64_t bytes = 0;
    for (const Sweep& sweep : stage.sweeps) {
      bytes += sweep.of(stage.slabs / 2, stage.slabs / 2 + 1).size();
    }
    return bytes;
  }

  [[nodiscard]] std::vector<Range> unused_from(std::size_t first) const {
    std::vector<Range> unused(task_.temporaries.begin(), task_.temporaries.end());
    for (const TaskStage& stage : stages_.subspan(first)) {
      for (const Sweep& sweep : stage.sweeps) {
        std::erase_if(unused, [&](Range temporary) { return temporary.overlaps(sweep.hull); });
      }
    }
    return unused;
  }

  void add(Tile tile) {
    if (std::ranges::all_of(tile.slabs, &Range::empty)) {
      return;
    }
    struct Access {
      bool reads = false;
      Write write = Write::never;
      bool operator==(const Access&) const = default;
    };
    IntervalMap<Access> accesses;
    for (std::size_t index = 0; index < tile.slabs.size(); ++index) {
      const TaskStage& stage = stages_[tile.first_stage + index];
      const Range slabs = tile.slabs[index];
      tile.work += stage.weight / weight_ * static_cast<double>(slabs.size()) / static_cast<double>(stage.slabs);
      // What an earlier stage of the tile has overwritten need not be brought.
      for (const Sweep& sweep : stage.sweeps) {
        accesses.update(sweep.of(slabs.begin, slabs.end),
                        [&](Access& access) { access.reads |= sweep.reads && access.write != Write::must; });
      }
      for (const Sweep& sweep : stage.sweeps) {
        accesses.update(sweep.of(slabs.begin, slabs.end),
                        [&](Access& access) { access.write = std::max(access.write, sweep.write); });
      }
    }
    accesses.visit({0, UINT64_MAX}, [&](Range range, Access access) {
      const bool in_place = task_.allocation_at(range.begin).kind == AllocationKind::shared_usm;
      tile.footprint.push_back({range, access.reads, access.write, in_place});
    });
    tiles_.push_back(std::move(tile));
  }

  const Task& task_;
  std::span<const TaskStage> stages_;
  const DivisionRules& rules_;
  double weight_ = 0;
  /// In its slabs, from 0 to the last, and the device between each cut and the next.
  const TaskStage* coarsest_ = nullptr;
  std::vector<std::uint64_t> cuts_;
  std::vector<DeviceId> devices_;
  std::vector<Tile> tiles_;
};

}  // namespace

DeviceSet devices_of(std::span<const Share> shares) {
  DeviceSet devices = 0;
  for (const Share& share : shares) {
    devices |= bit_of(share.device);
  }
  return devices;
}

std::string_view obstacle(const TaskStage& stage) {
  if (stage.communicates) {
    return "it has atomics, fences or volatile accesses";
  }
  if (stage.slabs < 2) {
    return "it has one work-item or group";
  }
  for (const Sweep& written : stage.sweeps) {
    for (const Sweep& other : stage.sweeps) {
      if (!written.writes() || !extent(written, stage).overlaps(extent(other, stage))) {
        continue;
      }
      const Wide width = Wide{std::max(written.end, other.end)} - std::min(written.begin, other.begin);
      if (written.step != other.step || width > Rising(written).step) {
        return other.writes() ? "its parts are not proven to write different bytes"
                              : "one part may read bytes that another writes";
      }
    }
  }
  return {};
}

void confine(std::span<TaskStage> stages, const Task& task) {
  std::vector<Range> used(task.allocations.size());
  for (const Use& use : task.footprint) {
    Range& range = used[task.allocation_index(use.range.begin)];
    range = range.joined_with(use.range);
  }
  for (TaskStage& stage : stages) {
    for (Sweep& sweep : stage.sweeps) {
      if (!sweep.hull.empty()) {
        const Range range = used[task.allocation_index(sweep.hull.begin)];
        sweep.hull = range.empty() ? sweep.hull : sweep.hull.clipped_to(range);
      }
    }
    std::erase_if(stage.sweeps, [](const Sweep& sweep) { return sweep.hull.empty(); });
  }
}

std::vector<Tile> divide(const Task& task, std::span<const TaskStage> stages, const DivisionRules& rules) {
  return Divider(task, stages, rules).run();
}

}  // namespace tandem::scheduler

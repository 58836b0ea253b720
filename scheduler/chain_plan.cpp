#include "scheduler/chain_plan.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "scheduler/arithmetic.hpp"
#include "scheduler/interval_map.hpp"

namespace tandem::scheduler {
namespace {

using Signed = std::int64_t;

/// Larger numbers could overflow, and no cache would hold such a tile or skew.
constexpr std::uint64_t most_slabs = std::uint64_t{1} << 40;
constexpr Signed most_bytes = Signed{1} << 40;
constexpr std::uint64_t most_tiles = std::uint64_t{1} << 18;
constexpr std::uint64_t most_scratch_bytes = std::uint64_t{256} << 20;
constexpr std::uint64_t least_tiles_per_worker = 4;
constexpr std::uint64_t wanted_tiles_per_worker = 16;

/// Where two workers' shares meet, one of them runs a triangle of tiles alone. It is kept to a part of a share.
constexpr std::uint64_t share_per_lookback = 4;

/// Sweeps of two stages that may touch one byte, which one of them writes.
struct Conflict {
  std::size_t earlier_stage;
  std::size_t later_stage;
  const Sweep* earlier;
  const Sweep* later;
};

/// Stages that can move through their data side by side, with the least heights at which they keep pace.
class Convoy {
 public:
  explicit Convoy(std::span<const Stage> candidates) : stages_(candidates) {
    while (heights.size() < stages_.size() && try_to_add()) {
    }
  }

  std::vector<std::uint64_t> heights;
  /// In order of their later stages.
  std::vector<Conflict> conflicts;

 private:
  static bool is_moderate(const Stage& stage) {
    return stage.slabs > 1 && stage.slabs <= most_slabs && std::ranges::all_of(stage.sweeps, [&](const Sweep& sweep) {
             const auto is_near = [&](Signed address) {
               return address > static_cast<Signed>(sweep.hull.begin) - most_bytes &&
                      address < static_cast<Signed>(sweep.hull.begin) + most_bytes;
             };
             const Signed steepest = most_bytes / static_cast<Signed>(stage.slabs);
             return is_near(sweep.begin) && is_near(sweep.end) && sweep.step >= -steepest && sweep.step <= steepest;
           });
  }

  bool try_to_add() {
    const std::size_t added = heights.size();
    const std::size_t known = conflicts.size();
    if (!is_moderate(stages_[added])) {
      return false;
    }
    for (std::size_t stage = 0; stage < added; ++stage) {
      for (const Sweep& earlier : stages_[stage].sweeps) {
        for (const Sweep& later : stages_[added].sweeps) {
          if ((earlier.writes() || later.writes()) && earlier.hull.overlaps(later.hull)) {
            conflicts.push_back({stage, added, &earlier, &later});
          }
        }
      }
    }
    if (set_pace(std::span(conflicts).subspan(known))) {
      return true;
    }
    conflicts.resize(known);
    return false;
  }

  /// Tiles of conflicting sweeps must advance by the same bytes. Without any, the stages should end together.
  bool set_pace(std::span<const Conflict> fresh) {
    if (heights.empty()) {
      heights.push_back(1);
      return true;
    }
    if (std::ranges::any_of(fresh,
                            [](const Conflict& each) { return each.earlier->step <= 0 || each.later->step <= 0; })) {
      return false;
    }
    __extension__ using Wide = unsigned __int128;
    const auto pace = [&](const Conflict& each) { return heights[each.earlier_stage] * each.earlier->step; };
    const std::uint64_t slabs = stages_[heights.size()].slabs;
    const std::uint64_t first_tiles = (stages_[0].slabs - 1) / heights[0] + 1;
    const std::uint64_t numerator = fresh.empty() ? (slabs - 1) / first_tiles + 1 : pace(fresh.back());
    const std::uint64_t denominator = fresh.empty() ? 1 : fresh.back().later->step;
    const std::uint64_t scale = denominator / std::gcd(numerator, denominator);
    const std::uint64_t height = numerator / std::gcd(numerator, denominator);
    const bool keeps_pace = std::ranges::all_of(
        fresh, [&](const Conflict& each) { return Wide{pace(each)} * scale == Wide{height} * each.later->step; });
    for (std::size_t stage = 0; stage < heights.size(); ++stage) {
      if (Wide{heights[stage]} * scale >= stages_[stage].slabs) {
        return false;
      }
    }
    if (!keeps_pace || height >= slabs) {
      return false;
    }
    for (std::uint64_t& earlier : heights) {
      earlier *= scale;
    }
    heights.push_back(height);
    return true;
  }

  std::span<const Stage> stages_;
};

/// Lays out the first stages of a convoy as one segment.
class Layout {
 public:
  Layout(std::span<const Stage> stages, const Convoy& convoy, const TileBudget& budget)
      : stages_(stages),
        paces_(std::span(convoy.heights).first(stages.size())),
        conflicts_(convoy.conflicts.begin(),
                   std::ranges::lower_bound(convoy.conflicts, stages.size(), {}, &Conflict::later_stage)),
        budget_(budget),
        tiles_(stages.size()) {}

  /// Nothing if it does not fit the budget. No later stage reads the `temporaries`.
  std::optional<Segment> make(std::span<const Range> temporaries) {
    if (!set_skews()) {
      return std::nullopt;
    }
    for (const Range allocation : temporaries) {
      consider(allocation);
    }
    // Each round that fails leaves one more temporary in its own memory.
    while (!set_overlaps() || !set_heights() || !set_lookbacks()) {
    }
    Segment segment{.stages = tiles_, .tiles = count_tiles()};
    place_scratch(segment);
    std::uint64_t lookback = 0;
    for (const Segment::Tiles& stage : tiles_) {
      lookback += stage.lookback;
    }
    const std::uint64_t share = segment.tiles / budget_.workers;
    const bool fits = share >= least_tiles_per_worker && segment.tiles <= most_tiles &&
                      lookback * share_per_lookback <= share && segment.scratch_bytes <= most_scratch_bytes &&
                      working_set() <= budget_.cache_bytes;
    return fits ? std::optional(segment) : std::nullopt;
  }

 private:
  struct Temporary {
    Range allocation;
    std::size_t first_stage;
    std::size_t last_stage;
    Signed pace;
  };

  /// The addresses that tile 0 of a stage would touch, were its slabs not cut off at 0.
  struct Window {
    Signed begin;
    Signed end;
  };
  [[nodiscard]] Window window(std::size_t stage, const Sweep& sweep) const {
    const Segment::Tiles& tiles = tiles_[stage];
    const Signed first = -static_cast<Signed>(tiles.skew + tiles.overlap) * sweep.step;
    const Signed last = (static_cast<Signed>(tiles.height - tiles.skew) - 1) * sweep.step;
    return {sweep.begin + std::min(first, last), sweep.end + std::max(first, last)};
  }

  template <typename Look>
  void visit_sweeps(Range allocation, Look look) const {
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      for (const Sweep& sweep : stages_[stage].sweeps) {
        if (sweep.hull.overlaps(allocation)) {
          look(stage, sweep);
        }
      }
    }
  }

  [[nodiscard]] bool in_scratch(const Sweep& sweep) const {
    return std::ranges::any_of(scratch_, [&](const Temporary& each) { return each.allocation.overlaps(sweep.hull); });
  }

  /// Always false, for the step that found the need.
  bool give_up_outputs_of(std::size_t stage) {
    std::erase_if(scratch_, [&](const Temporary& each) {
      return std::ranges::any_of(stages_[stage].sweeps, [&](const Sweep& sweep) {
        return sweep.writes() && sweep.hull.overlaps(each.allocation);
      });
    });
    return false;
  }

  bool set_skews() {
    for (const auto& [earlier_stage, later_stage, earlier, later] : conflicts_) {
      const Signed earliest = earlier->begin - static_cast<Signed>(tiles_[earlier_stage].skew) * earlier->step;
      const Signed needed = ceil_divide(later->end - later->step - earliest, later->step);
      if (needed > static_cast<Signed>(stages_[later_stage].slabs)) {
        return false;
      }
      tiles_[later_stage].skew = std::max(static_cast<Signed>(tiles_[later_stage].skew), needed);
      tiles_[earlier_stage].outputs_reused |= earlier->writes();
      tiles_[later_stage].outputs_reused |= later->writes();
    }
    return true;
  }

  /// A temporary can live in scratch memory if all that is read of it has been written here, at one pace.
  void consider(Range allocation) {
    std::optional<Temporary> temporary;
    bool suitable = true;
    IntervalMap<std::size_t> first_writer;
    visit_sweeps(allocation, [&](std::size_t stage, const Sweep& sweep) {
      const Signed pace = static_cast<Signed>(paces_[stage]) * sweep.step;
      temporary = temporary.value_or(Temporary{allocation, stage, stage, pace});
      temporary->last_stage = stage;
      std::uint64_t written = 0;
      first_writer.visit(sweep.hull,
                         [&](Range part, std::size_t writer) { written += writer <= stage ? part.size() : 0; });
      suitable = suitable && pace > 0 && pace == temporary->pace && (!sweep.reads || written == sweep.hull.size());
      if (sweep.write == Write::must) {
        first_writer.update(sweep.hull, [&](std::size_t& writer) { writer = writer == 0 ? stage + 1 : writer; });
      }
    });
    if (temporary && suitable) {
      scratch_.push_back(*temporary);
    }
  }

  bool set_overlaps() {
    for (Segment::Tiles& tiles : tiles_) {
      tiles.overlap = 0;
    }
    for (std::size_t index = conflicts_.size(); index-- > 0;) {
      const auto& [stage, later_stage, earlier, later] = conflicts_[index];
      if (!earlier->writes() || !later->reads || !in_scratch(*later)) {
        continue;
      }
      const Segment::Tiles& reader = tiles_[later_stage];
      const Signed lowest = later->begin - static_cast<Signed>(reader.skew + reader.overlap) * later->step;
      const Signed needed =
          ceil_divide(earlier->end - lowest, earlier->step) - 1 - static_cast<Signed>(tiles_[stage].skew);
      if (needed <= static_cast<Signed>(tiles_[stage].overlap)) {
        continue;
      }
      const bool writes_only_scratch = std::ranges::all_of(
          stages_[stage].sweeps, [&](const Sweep& sweep) { return !sweep.writes() || in_scratch(sweep); });
      if (!writes_only_scratch || !stages_[stage].repeatable || needed > static_cast<Signed>(stages_[stage].slabs)) {
        return give_up_outputs_of(stage);
      }
      tiles_[stage].overlap = needed;
    }
    return true;
  }

  [[nodiscard]] std::uint64_t count_tiles() const {
    std::uint64_t count = 0;
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      count = std::max(count, (stages_[stage].slabs + tiles_[stage].skew - 1) / tiles_[stage].height + 1);
    }
    return count;
  }

  [[nodiscard]] bool wants_higher_tiles() const {
    std::uint64_t bytes = 0;
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      const Segment::Tiles& tiles = tiles_[stage];
      if (tiles.height < std::max(stages_[stage].least_height, tiles.overlap * stages_[stage].height_per_overlap)) {
        return true;
      }
      std::uint64_t stage_bytes = 0;
      for (const Sweep& sweep : stages_[stage].sweeps) {
        stage_bytes += tiles.height * std::abs(sweep.step);
      }
      bytes = std::max(bytes, stage_bytes);
    }
    return bytes < budget_.tile_bytes || count_tiles() > most_tiles;
  }

  bool set_heights() {
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      tiles_[stage].height = paces_[stage];
    }
    while (count_tiles() >= 2 * wanted_tiles_per_worker * budget_.workers && wants_higher_tiles()) {
      for (Segment::Tiles& tiles : tiles_) {
        tiles.height *= 2;
      }
    }
    const auto wasteful = std::ranges::find_if(tiles_, [](const auto& tiles) { return tiles.overlap > tiles.height; });
    return wasteful == tiles_.end() || give_up_outputs_of(wasteful - tiles_.begin());
  }

  bool set_lookbacks() {
    // For each stage, the sum of the lookbacks up to it.
    std::vector<Signed> reached(stages_.size());
    for (const auto& [stage, later_stage, earlier, later] : conflicts_) {
      if (in_scratch(*later)) {
        continue;
      }
      const Signed pace = static_cast<Signed>(tiles_[stage].height) * earlier->step;
      const Window first = window(stage, *earlier);
      const Window second = window(later_stage, *later);
      if (second.end - first.begin > pace) {
        // The next tile repeats slabs whose inputs this one would have overwritten.
        return give_up_outputs_of(stage);
      }
      const Signed lacking = ceil_divide(first.end - second.begin, pace) - 1 - (reached[later_stage] - reached[stage]);
      if (lacking <= 0) {
        continue;
      }
      // Tiles on either side of a lookback may run on different threads, so no scratch data can cross it.
      const auto crosses = [](std::size_t border) {
        return [border](const Temporary& each) { return each.first_stage < border && border <= each.last_stage; };
      };
      std::size_t border = later_stage;
      while (border > stage && std::ranges::any_of(scratch_, crosses(border))) {
        --border;
      }
      if (border == stage) {
        std::erase_if(scratch_, crosses(later_stage));
        return false;
      }
      for (Signed& sum : std::span(reached).subspan(border)) {
        sum += lacking;
      }
    }
    for (std::size_t stage = 1; stage < stages_.size(); ++stage) {
      tiles_[stage].lookback = reached[stage] - reached[stage - 1];
    }
    return true;
  }

  /// Temporaries that are not in use at the same time share a place.
  void place_scratch(Segment& segment) {
    // Vector code may touch whole registers around the bytes that it needs.
    constexpr std::uint64_t margin = 4 * Segment::scratch_alignment;
    struct Place {
      std::size_t last_stage;
      std::uint64_t bytes;
    };
    std::vector<Place> places;
    std::ranges::sort(scratch_, {}, &Temporary::first_stage);
    for (const Temporary& temporary : scratch_) {
      Window all{INT64_MAX, INT64_MIN};
      visit_sweeps(temporary.allocation, [&](std::size_t stage, const Sweep& sweep) {
        const Window one = window(stage, sweep);
        all = {std::min(all.begin, one.begin), std::max(all.end, one.end)};
      });
      auto place =
          std::ranges::find_if(places, [&](const Place& each) { return each.last_stage < temporary.first_stage; });
      place = place != places.end() ? place : places.insert(place, Place{});
      *place = {temporary.last_stage, std::max<std::uint64_t>(place->bytes, all.end - all.begin)};
      const auto step = temporary.pace * static_cast<Signed>(tiles_[0].height / paces_[0]);
      segment.scratch.push_back(
          {temporary.allocation, all.begin, step, static_cast<std::uint64_t>(place - places.begin())});
    }
    std::vector<std::uint64_t> offsets;
    for (const Place& place : places) {
      offsets.push_back(segment.scratch_bytes + margin);
      segment.scratch_bytes += (place.bytes / margin + 3) * margin;
    }
    for (Segment::Scratch& scratch : segment.scratch) {
      scratch.offset = offsets[scratch.offset];
    }
  }

  /// The bytes that one tile of every stage touches. What does not move with the tiles is read as often unchained.
  [[nodiscard]] std::uint64_t working_set() const {
    std::vector<Window> windows;
    visit_sweeps({0, UINT64_MAX}, [&](std::size_t stage, const Sweep& sweep) {
      if (sweep.step != 0) {
        windows.push_back(window(stage, sweep));
      }
    });
    std::ranges::sort(windows, {}, &Window::begin);
    std::uint64_t bytes = 0;
    Signed counted = INT64_MIN;
    for (const Window& each : windows) {
      bytes += std::max(each.end, counted) - std::max(each.begin, counted);
      counted = std::max(each.end, counted);
    }
    return bytes;
  }

  std::span<const Stage> stages_;
  std::span<const std::uint64_t> paces_;
  std::span<const Conflict> conflicts_;
  const TileBudget& budget_;
  std::vector<Segment::Tiles> tiles_;
  std::vector<Temporary> scratch_;
};

std::vector<Range> unread_by(std::span<const Stage> stages, std::span<const Range> allocations) {
  std::vector<Range> unread;
  std::ranges::copy_if(allocations, std::back_inserter(unread), [&](Range allocation) {
    return std::ranges::none_of(stages, [&](const Stage& stage) {
      return std::ranges::any_of(stage.sweeps,
                                 [&](const Sweep& sweep) { return sweep.reads && sweep.hull.overlaps(allocation); });
    });
  });
  return unread;
}

}  // namespace

Range Segment::Tiles::slabs_of(std::uint64_t tile, std::uint64_t slabs) const {
  const auto back = [&](std::uint64_t position, std::uint64_t distance) {
    return std::min(position - std::min(position, distance), slabs);
  };
  return {back(tile * height, skew + overlap), back((tile + 1) * height, skew)};
}

std::uint64_t Segment::Scratch::displacement(std::uint64_t tile) const {
  const std::uint64_t lowest = lowest_address + (tile * step);
  return offset - (lowest / scratch_alignment * scratch_alignment);
}

std::vector<Segment> plan_chain(std::span<const Stage> stages, std::span<const Range> temporaries,
                                const TileBudget& budget) {
  std::vector<Segment> segments;
  // A depth that did not fit is not tried again further on, where it is unlikely to.
  std::size_t most_stages = stages.size();
  for (std::size_t first = 0; first < stages.size(); first += segments.back().stages.size()) {
    const std::span<const Stage> rest = stages.subspan(first);
    const bool has_tiles = rest.front().slabs >= least_tiles_per_worker * budget.workers;
    const Convoy convoy(rest.first(std::min(has_tiles ? most_stages : 1, rest.size())));
    std::optional<Segment> segment;
    for (std::size_t count = convoy.heights.size(); count > 1 && !segment; count = (count + 1) / 2) {
      segment = Layout(rest.first(count), convoy, budget).make(unread_by(rest.subspan(count), temporaries));
      most_stages = segment && count < convoy.heights.size() ? 2 * count - 1 : most_stages;
    }
    segments.push_back(segment.value_or(Segment{.stages = {{}}}));
    segments.back().first_stage = first;
  }
  return segments;
}

}  // namespace tandem::scheduler

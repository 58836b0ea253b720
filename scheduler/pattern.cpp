#include "scheduler/pattern.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "scheduler/formulas/domain.hpp"

namespace tandem::scheduler {
namespace {

/// Sweeps are merged across a gap of this many bytes, or of two steps.
constexpr std::int64_t near_bytes = 256;
/// A pattern is taken apart into at most this many planes.
constexpr std::uint64_t most_planes = 32;
constexpr std::uint32_t no_counter = UINT32_MAX;

std::int64_t travel(const Stride& stride) { return stride.bytes * static_cast<std::int64_t>(stride.count - 1); }

/// The addresses that the strides lead to, whatever the hull says, while one counter stays at 0.
Interval span_of(const Pattern& pattern, std::uint32_t held = no_counter) {
  Interval span{pattern.start.least, pattern.start.greatest + pattern.bytes - 1};
  for (const Stride& stride : pattern.strides) {
    if (stride.counter != held) {
      (stride.bytes < 0 ? span.least : span.greatest) += travel(stride);
    }
  }
  return span;
}

/// Whether the strides are the digits of one number, which counts accesses that lie side by side and fill the hull.
bool fills_hull(const Pattern& pattern) {
  if (!pattern.certain || pattern.hull.empty()) {
    return false;
  }
  std::uint64_t filled = pattern.bytes;
  for (std::size_t digit = 0; digit < pattern.strides.size(); ++digit) {
    const auto next = std::ranges::find(pattern.strides, filled, [](const Stride& stride) {
      return static_cast<std::uint64_t>(std::abs(stride.bytes));
    });
    if (next == pattern.strides.end() || next->count < 2) {
      return false;
    }
    filled *= next->count;
  }
  const Wide before = Wide{pattern.hull.begin} - span_of(pattern).least;
  return before >= 0 && before + pattern.hull.size() <= filled &&
         static_cast<std::uint64_t>(before) % pattern.bytes == 0 && pattern.hull.size() % pattern.bytes == 0;
}

bool overwrites(const Pattern& pattern) { return pattern.certain && pattern.writes && !pattern.reads; }

/// Makes one wider store of certain ones that move together and touch or overlap, like those to a struct's fields.
std::vector<Pattern> join_neighbours(std::vector<Pattern> stores) {
  std::ranges::sort(stores, {}, [](const Pattern& store) { return store.start.least; });
  std::vector<Pattern> joined;
  for (Pattern& store : stores) {
    const auto widen = [&](Pattern& earlier) {
      const auto shift = static_cast<std::uint64_t>(store.start.least - earlier.start.least);
      const std::uint64_t bytes = std::max<std::uint64_t>(earlier.bytes, shift + store.bytes);
      if (earlier.pointer != store.pointer || shift > earlier.bytes || bytes > UINT32_MAX ||
          earlier.strides != store.strides || store.hull.begin != earlier.hull.begin + shift ||
          store.hull.end - store.bytes != earlier.hull.end - earlier.bytes + shift) {
        return false;
      }
      earlier.hull.end += bytes - earlier.bytes;
      earlier.bytes = bytes;
      return true;
    };
    if (std::ranges::none_of(joined, widen)) {
      joined.push_back(std::move(store));
    }
  }
  return joined;
}

/// Adds the pattern, or one for each plane if it is like a[c * n + i] with few values of c, and i runs along
/// `dimension`. Otherwise each slab would seem to touch nearly everything.
void add_planes(const Pattern& pattern, std::uint32_t dimension, std::uint64_t room, std::vector<Pattern>& planes) {
  const auto length = [](const Stride& stride) { return std::abs(stride.bytes); };
  const auto outer = std::ranges::max_element(pattern.strides, {}, length);
  if (std::ranges::count(pattern.strides, dimension, &Stride::counter) == 0 || outer->counter == dimension ||
      outer->count > room) {
    planes.push_back(pattern);
    return;
  }
  Pattern plane = pattern;
  plane.strides.erase(plane.strides.begin() + (outer - pattern.strides.begin()));
  for (std::int64_t index = 0; std::cmp_less(index, outer->count); ++index) {
    plane.start = {pattern.start.least + (index * outer->bytes), pattern.start.greatest + (index * outer->bytes)};
    const Interval span = span_of(plane);
    plane.hull = {std::max<std::uint64_t>(pattern.hull.begin, std::max<std::int64_t>(span.least, 0)),
                  std::min<std::uint64_t>(pattern.hull.end, std::max<std::int64_t>(span.greatest + 1, 0))};
    if (!plane.hull.empty()) {
      add_planes(plane, dimension, room / outer->count, planes);
    }
  }
}

Sweep project(const Pattern& pattern, std::uint32_t dimension, Write write) {
  const Interval slab = span_of(pattern, dimension);
  const auto along = std::ranges::find(pattern.strides, dimension, &Stride::counter);
  return {.pointer = pattern.pointer,
          .reads = write == Write::never,
          .write = write,
          .begin = slab.least,
          .end = slab.greatest + 1,
          .step = along != pattern.strides.end() ? along->bytes : 0,
          .hull = pattern.hull};
}

bool contains(const Sweep& outer, const Sweep& inner) {
  return outer.pointer == inner.pointer && outer.step == inner.step && outer.begin <= inner.begin &&
         inner.end <= outer.end && outer.hull.contains(inner.hull);
}

void add_merged(std::vector<Sweep> loose, std::vector<Sweep>& merged) {
  const auto kind = [](const Sweep& sweep) { return std::tuple(sweep.pointer, sweep.write, sweep.step); };
  std::ranges::sort(loose, {}, [&](const Sweep& sweep) { return std::pair(kind(sweep), sweep.begin); });
  for (const Sweep& sweep : loose) {
    if (merged.empty() || kind(merged.back()) != kind(sweep) ||
        sweep.begin - merged.back().end > std::max(near_bytes, 2 * std::abs(sweep.step))) {
      merged.push_back(sweep);
    } else {
      Sweep& last = merged.back();
      last.end = std::max(last.end, sweep.end);
      last.hull = {std::min(last.hull.begin, sweep.hull.begin), std::max(last.hull.end, sweep.hull.end)};
    }
  }
}

}  // namespace

Range Sweep::of(std::uint64_t first, std::uint64_t last) const {
  const Wide first_shift = Wide{step} * first;
  const Wide last_shift = Wide{step} * (last - 1);
  const Wide lowest = std::max<Wide>(begin + std::min(first_shift, last_shift), hull.begin);
  const Wide highest = std::min<Wide>(end + std::max(first_shift, last_shift), hull.end);
  return first < last && lowest < highest
             ? Range{static_cast<std::uint64_t>(lowest), static_cast<std::uint64_t>(highest)}
             : Range{hull.begin, hull.begin};
}

std::vector<Sweep> sweeps(std::span<const Pattern> patterns, std::uint32_t dimension) {
  std::vector<Pattern> planes;
  planes.reserve(patterns.size());
  for (const Pattern& pattern : patterns) {
    if (!pattern.hull.empty()) {
      add_planes(pattern, dimension, most_planes, planes);
    }
  }
  std::vector<Pattern> stores;
  std::ranges::copy_if(planes, std::back_inserter(stores), overwrites);
  std::vector<Sweep> result;
  for (const Pattern& store : join_neighbours(std::move(stores))) {
    const Sweep sweep = project(store, dimension, Write::must);
    if (fills_hull(store) && std::abs(sweep.step) == sweep.end - sweep.begin) {
      result.push_back(sweep);
    }
  }
  std::vector<Sweep> loose;
  for (const Pattern& plane : planes) {
    if (plane.reads) {
      loose.push_back(project(plane, dimension, Write::never));
    }
    if (const Sweep sweep = project(plane, dimension, Write::may);
        plane.writes && std::ranges::none_of(result, [&](const Sweep& must) { return contains(must, sweep); })) {
      loose.push_back(sweep);
    }
  }
  add_merged(std::move(loose), result);
  return result;
}

bool covers_once(const Pattern& pattern) { return pattern.unrepeated && fills_hull(pattern); }

Range overwritten(std::span<const Pattern> patterns, std::uint32_t pointer) {
  const auto is_store = [&](const Pattern& pattern) { return pattern.pointer == pointer && overwrites(pattern); };
  if (const auto count = std::ranges::count_if(patterns, is_store); count < 2) {
    const auto only = std::ranges::find_if(patterns, is_store);
    return count == 1 && fills_hull(*only) ? only->hull : Range{};
  }
  std::vector<Pattern> stores;
  std::ranges::copy_if(patterns, std::back_inserter(stores), is_store);
  stores = join_neighbours(std::move(stores));
  std::ranges::sort(stores, {}, [](const Pattern& store) { return store.hull.begin; });
  Range longest;
  Range run;
  for (const Pattern& store : stores) {
    if (fills_hull(store)) {
      run =
          run.empty() || store.hull.begin > run.end ? store.hull : Range{run.begin, std::max(run.end, store.hull.end)};
      longest = run.size() > longest.size() ? run : longest;
    }
  }
  return longest;
}

}  // namespace tandem::scheduler

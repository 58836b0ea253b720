#include "scheduler/formulas/outline.hpp"

#include <bit>
#include <cstdlib>

namespace tandem::scheduler {
namespace {

/// Offsets beyond these lie in no allocation.
constexpr Interval nominal_offsets{-nominal_address / 2, nominal_address / 2};
constexpr std::uint32_t id_counters = (1U << Stride::first_loop) - 1;

bool can_count(const LaunchValues& launch) {
  return std::ranges::all_of(launch.groups, [](std::uint64_t count) { return count - 1 < Domain::farthest; });
}

/// Calls `visit` with each counter that tells one run of the access from another.
template <typename Visit>
void visit_counters(const AccessFormula& access, Visit visit) {
  for (std::uint32_t left = id_counters | access.loops; left != 0; left &= left - 1) {
    visit(static_cast<Variable>(std::countr_zero(left)));
  }
}

void set_offsets(Pattern& pattern, Interval offsets, std::int64_t longest) {
  const Interval touched = (Bounds::of(offsets) + Bounds{0, longest - 1}).clamped().common(nominal_offsets);
  if (!touched.empty()) {
    pattern.hull = {static_cast<std::uint64_t>(nominal_address + touched.least),
                    static_cast<std::uint64_t>(nominal_address + touched.greatest + 1)};
    const std::int64_t last_start = std::max(touched.least, touched.greatest + 1 - pattern.bytes);
    pattern.start = {nominal_address + touched.least, nominal_address + last_start};
  }
}

}  // namespace

Range rebased(Range range, std::uint64_t address, Range allocation) {
  const std::int64_t shift = static_cast<std::int64_t>(address) - nominal_address;
  const auto move = [&](std::uint64_t nominal) {
    return static_cast<std::uint64_t>(std::clamp(static_cast<std::int64_t>(nominal) + shift,
                                                 static_cast<std::int64_t>(allocation.begin),
                                                 static_cast<std::int64_t>(allocation.end)));
  };
  const Range moved{move(range.begin), move(range.end)};
  return moved.empty() ? Range{allocation.begin, allocation.begin} : moved;
}

Pattern rebased(Pattern pattern, std::uint64_t address, Range allocation) {
  const std::int64_t shift = static_cast<std::int64_t>(address) - nominal_address;
  pattern.hull = rebased(pattern.hull, address, allocation);
  pattern.start = {pattern.start.least + shift, pattern.start.greatest + shift};
  if (pattern.strides.empty() && !pattern.start.single()) {
    const auto first = static_cast<std::int64_t>(pattern.hull.begin);
    pattern.start = {first, std::max(first, static_cast<std::int64_t>(pattern.hull.end) - pattern.bytes)};
  }
  return pattern;
}

// ---------------------------------------------------------------------------------------------------------- Patterns

void Outliner::outline(Formulas formulas, const LaunchValues& launch, std::string_view arguments,
                       std::vector<Pattern>& patterns) {
  const bool countable = can_count(launch);
  if (countable) {
    evaluator_.begin(formulas.terms, launch, arguments);
  }
  const Evaluator::Mark whole_launch = evaluator_.mark();
  std::optional<TermIndex> assumed;
  bool exact = false;
  std::size_t count = 0;
  for (std::size_t index = 0; index < formulas.accesses.size(); ++index) {
    const AccessFormula& access = formulas.accesses[index];
    patterns.resize(std::max(patterns.size(), ++count));
    Pattern& pattern = patterns[count - 1];
    std::vector<Stride> strides = std::move(pattern.strides);
    strides.clear();
    pattern = {.pointer = access.pointer,
               .reads = access.reads,
               .writes = access.writes,
               .start = {nominal_address, nominal_address},
               .strides = std::move(strides),
               .access = access.access};
    while (pattern.twins.size() < access.twins) {
      pattern.twins.push_back(formulas.accesses[++index].access);
    }
    if (!countable) {
      set_offsets(pattern, any_number, 1);
      continue;
    }
    if (assumed != access.condition) {
      if (assumed) {
        evaluator_.roll_back(whole_launch);
      }
      exact = evaluator_.assume(access.condition);
      assumed = access.condition;
    }
    describe(access, exact, pattern);
  }
  patterns.resize(count);
}

/// Settled. It has a sum only if that says more than the hull does.
Approximation Outliner::offsets_in_counters(const AccessFormula& access) {
  Approximation offsets = evaluator_.settled(access.offset);
  Bounds rest = Bounds::of(offsets.rest);
  if (!evaluator_.domain().remove_quotients(offsets.sum, rest) || rest.width() >= Bounds::of(offsets.hull).width()) {
    return Approximation::between(offsets.hull);
  }
  offsets.rest = rest.clamped();
  return offsets;
}

void Outliner::describe(const AccessFormula& access, bool condition_is_exact, Pattern& pattern) {
  const Domain& domain = evaluator_.domain();
  const Approximation offsets = offsets_in_counters(access);
  const Interval length = evaluator_.settled(access.bytes).hull;
  const std::int64_t longest = length.least < 0 ? INT64_MAX : length.greatest;
  if (domain.empty() || longest == 0) {
    return;
  }
  const bool has_length = length.single() && longest <= UINT32_MAX;
  pattern.bytes = has_length ? longest : 1;
  set_offsets(pattern, offsets.hull, longest);

  const Bounds start = Bounds::of(offsets.rest) + Bounds{0, longest - pattern.bytes};
  Bounds span = start;
  for (const auto [counter, bytes] : offsets.sum.summands()) {
    if (const std::int64_t last = domain.box(counter).greatest; last > 0) {
      pattern.strides.push_back({counter, static_cast<std::uint64_t>(last + 1), bytes});
      span = span + (Bounds{0, last} * bytes);
    }
  }
  if (nominal_offsets.contains(span.clamped()) && !pattern.hull.empty()) {
    std::ranges::sort(pattern.strides, {}, &Stride::counter);
    pattern.start = (start + Bounds{nominal_address, nominal_address}).clamped();
    pattern.certain = condition_is_exact && has_length && offsets.exact() && runs_throughout(pattern, offsets);
  } else {
    pattern.strides.clear();
  }
  pattern.unrepeated = !access.repeats;
  visit_counters(access, [&](Variable counter) {
    pattern.unrepeated = pattern.unrepeated && (domain.box(counter).greatest == 0 ||
                                                std::ranges::count(pattern.strides, counter, &Stride::counter) > 0);
  });
}

/// Whether every point that the pattern would claim as certain meets the conditions that were assumed.
bool Outliner::runs_throughout(const Pattern& pattern, const Approximation& offsets) {
  const std::span<const Constraint> conditions = evaluator_.domain().constraints();
  if (conditions.empty()) {
    return true;
  }
  claimed_.reset();
  Linear moving;
  for (const Stride& stride : pattern.strides) {
    claimed_.set(stride.counter, {0, static_cast<std::int64_t>(stride.count - 1)});
    moving.append({stride.counter, stride.bytes});
  }
  claimed_.require(moving, Bounds::of(offsets.hull) - Bounds::of(offsets.rest));
  return !claimed_.empty() && std::ranges::all_of(conditions, [&](const Constraint& condition) {
    Linear sum;
    for (const Summand& summand : condition.sum.summands()) {
      if (moving.factor(summand.variable) != 0) {
        sum.append(summand);
      }
    }
    const Bounds values = claimed_.bounds(sum);
    return !condition.sum.has_quotients() && values.fits() && condition.values.contains(values.clamped());
  });
}

// ------------------------------------------------------------------------------------------------------------ Strays

std::optional<Stray> Outliner::find_stray(Formulas formulas, const LaunchValues& launch, std::string_view arguments,
                                          std::uint32_t pointer, Interval allowed) {
  if (!can_count(launch)) {
    return std::nullopt;
  }
  evaluator_.begin(formulas.terms, launch, arguments);
  const Evaluator::Mark whole_launch = evaluator_.mark();
  for (const AccessFormula& access : formulas.accesses) {
    if (access.pointer != pointer || !access.determined) {
      continue;
    }
    evaluator_.roll_back(whole_launch);
    for (const Point& point : suspects(access, allowed)) {
      evaluator_.roll_back(whole_launch);
      if (std::optional<Stray> stray = stray_at(point, access, allowed)) {
        for (std::size_t dimension = 0; dimension < 3; ++dimension) {
          const std::uint64_t group = launch.first_group[dimension] + point[dimension];
          stray->global_id[dimension] = launch.global_offset[dimension] + (group * launch.group_size[dimension]) +
                                        point[Stride::first_local_id + dimension];
        }
        return stray;
      }
    }
  }
  return std::nullopt;
}

/// For each end that the access may pass: the point at which it first does, and the one at which it goes furthest.
std::vector<Outliner::Point> Outliner::suspects(const AccessFormula& access, Interval allowed) {
  evaluator_.assume(access.condition);
  const Domain& domain = evaluator_.domain();
  const Approximation offsets = offsets_in_counters(access);
  const Bounds starts =
      Bounds{allowed.least, Wide{allowed.greatest} + 1 - evaluator_.settled(access.bytes).hull.greatest};
  if (domain.empty() || (starts.least <= offsets.hull.least && offsets.hull.greatest <= starts.greatest)) {
    return {};
  }
  Point lowest{};
  Point highest{};
  visit_counters(access, [&](Variable counter) {
    lowest[counter] = domain.box(counter).least;
    highest[counter] = domain.box(counter).greatest;
  });
  std::vector<Summand> digits(offsets.sum.summands().begin(), offsets.sum.summands().end());
  std::ranges::sort(digits, std::greater(), [](const Summand& digit) { return std::abs(digit.factor); });

  std::vector<Point> points;
  for (const int direction : {-1, 1}) {
    const Bounds reach = (domain.box_bounds(offsets.sum) + Bounds::of(offsets.rest)) * direction;
    Wide spare = reach.greatest - (direction > 0 ? starts.greatest : -starts.least) - 1;
    if (spare < 0) {
      continue;
    }
    Point first = lowest;
    Point furthest = lowest;
    for (const auto [counter, factor] : digits) {
      const bool rises = (factor > 0) == (direction > 0);
      const auto back =
          static_cast<std::int64_t>(std::min<Wide>(spare / std::abs(factor), highest.at(counter) - lowest.at(counter)));
      spare -= Wide{back} * std::abs(factor);
      furthest[counter] = rises ? highest[counter] : lowest[counter];
      first[counter] = furthest[counter] + (rises ? -back : back);
    }
    points.insert(points.end(), {first, furthest});
  }
  points.insert(points.end(), {lowest, highest});
  return points;
}

std::optional<Stray> Outliner::stray_at(const Point& point, const AccessFormula& access, Interval allowed) {
  visit_counters(access, [&](Variable counter) { evaluator_.pin(counter, point[counter]); });
  const bool exact = evaluator_.assume(access.condition);
  const Interval offset = evaluator_.settled(access.offset).hull;
  const Interval bytes = evaluator_.settled(access.bytes).hull;
  const Domain& domain = evaluator_.domain();
  const auto is_met = [&](const Constraint& condition) {
    const Bounds values = domain.box_bounds(condition.sum);
    return !condition.sum.has_quotients() && values.fits() && condition.values.contains(values.clamped());
  };
  if (!exact || domain.empty() || !std::ranges::all_of(domain.constraints(), is_met) || !offset.single() ||
      bytes.least < 1 || allowed.contains((Bounds::of(offset) + Bounds{0, bytes.least - 1}).clamped())) {
    return std::nullopt;
  }
  return Stray{.access = access, .offset = offset.least, .bytes = bytes.least};
}

}  // namespace tandem::scheduler

// From a kernel's formulas and a launch's values to its patterns, and to the accesses that leave their buffers.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/formulas/evaluator.hpp"
#include "scheduler/pattern.hpp"

namespace tandem::scheduler {

struct Formulas {
  std::span<const Term> terms;
  std::span<const AccessFormula> accesses;
};

/// Patterns are first made as if every pointer held this address, in the middle of an allocation that is larger than
/// any real one. So they serve all launches that differ only in their pointers.
inline constexpr std::int64_t nominal_address = std::int64_t{1} << 56;

/// The pattern for a pointer that holds `address` and leads into `allocation`.
Pattern rebased(Pattern pattern, std::uint64_t address, Range allocation);
Range rebased(Range range, std::uint64_t address, Range allocation);

/// Keeps its storage from one launch to the next.
class Outliner {
 public:
  /// One for each access and its twins, in their order, at the nominal address. Reuses the storage of `patterns`.
  void outline(Formulas formulas, const LaunchValues& launch, std::string_view arguments,
               std::vector<Pattern>& patterns);

  /// Looks for an access through the pointer that touches a byte at an offset outside `allowed`. It tries the few
  /// work-items that are most likely to, so it may miss one.
  std::optional<Stray> find_stray(Formulas formulas, const LaunchValues& launch, std::string_view arguments,
                                  std::uint32_t pointer, Interval allowed);

 private:
  using Point = std::array<std::int64_t, counter_count>;

  Approximation offsets_in_counters(const AccessFormula& access);
  void describe(const AccessFormula& access, bool condition_is_exact, Pattern& pattern);
  bool runs_throughout(const Pattern& pattern, const Approximation& offsets);
  std::vector<Point> suspects(const AccessFormula& access, Interval allowed);
  std::optional<Stray> stray_at(const Point& point, const AccessFormula& access, Interval allowed);

  Evaluator evaluator_;
  Domain claimed_;
};

}  // namespace tandem::scheduler

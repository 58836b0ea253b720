#include "scheduler/pattern.hpp"

#include <algorithm>

namespace tandem::scheduler {

Range Sweep::of(std::uint64_t first, std::uint64_t last) const {
  __extension__ using Wide = __int128;
  const Wide first_shift = Wide{step} * first;
  const Wide last_shift = Wide{step} * (last - 1);
  const Wide lowest = std::max<Wide>(begin + std::min(first_shift, last_shift), hull.begin);
  const Wide highest = std::min<Wide>(end + std::max(first_shift, last_shift), hull.end);
  return first < last && lowest < highest
             ? Range{static_cast<std::uint64_t>(lowest), static_cast<std::uint64_t>(highest)}
             : Range{hull.begin, hull.begin};
}

}  // namespace tandem::scheduler

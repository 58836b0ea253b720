#include "daemon/devices/cpu/team.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <stdexcept>
#include <tuple>

namespace tandem::daemon {

Team::Team(std::vector<Processor> granted) : processors(std::move(granted)) {
  if (processors.empty()) {
    throw std::invalid_argument("no processor has been granted");
  }
  std::map<decltype(Processor::domains), std::size_t> threads_of_core;
  std::map<std::uint32_t, std::size_t> place_in_core;
  for (const Processor& processor : processors) {
    place_in_core[processor.number] = threads_of_core[processor.domains]++;
  }
  std::ranges::sort(processors, {}, [&](const Processor& processor) {
    return std::tuple(place_in_core[processor.number], processor.domains);
  });

  for (std::size_t worker = 0; worker < size(); ++worker) {
    std::vector<std::uint32_t>& order = neighbours.emplace_back(size());
    std::iota(order.begin(), order.end(), 0);
    const auto& own = processors[worker].domains;
    // Starting from its own number spreads the thieves of one domain over different victims.
    std::ranges::sort(order, {}, [&](std::uint32_t other) {
      return std::pair(own.end() - std::ranges::mismatch(own, processors[other].domains).in1,
                       (other + size() - worker) % size());
    });
  }
}

}  // namespace tandem::daemon

#include "daemon/devices/cpu/team.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace tandem::daemon {

Team::Team(std::vector<Processor> granted) : processors(std::move(granted)) {
  if (processors.empty()) {
    throw std::invalid_argument("no processor has been granted");
  }
  std::map<decltype(Processor::domains), std::size_t> threads_of_core;
  std::vector<std::pair<std::size_t, Processor>> by_place_in_core;
  by_place_in_core.reserve(size());
  for (const Processor& processor : processors) {
    by_place_in_core.emplace_back(threads_of_core[processor.domains]++, processor);
  }
  std::ranges::sort(by_place_in_core, {}, [](const auto& each) { return std::pair(each.first, each.second.domains); });
  std::ranges::transform(by_place_in_core, processors.begin(), [](const auto& each) { return each.second; });

  share_order.resize(size());
  std::iota(share_order.begin(), share_order.end(), 0);
  std::ranges::sort(share_order, {},
                    [&](std::uint32_t worker) { return std::pair(processors[worker].domains, worker); });
  for (const std::uint32_t worker : share_order) {
    if (nodes.empty() || nodes.back().number != processors[worker].numa_node()) {
      nodes.push_back({processors[worker].numa_node(), 0});
    }
    ++nodes.back().workers;
  }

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

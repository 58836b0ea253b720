#include "daemon/devices/cpu/page_homes.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace tandem::daemon {
namespace {

constexpr std::uint64_t least_bytes_per_node = 2 * huge_page_bytes;
/// Linux has no more.
constexpr std::uint32_t most_nodes = 1024;

}  // namespace

std::vector<PageHome> page_homes(const Team& team, scheduler::Range pages) {
  std::vector<PageHome> homes;
  if (team.nodes.size() == 1 || pages.size() < team.nodes.size() * least_bytes_per_node) {
    return homes;
  }
  std::size_t workers = 0;
  std::uint64_t begin = pages.begin;
  for (const Team::NumaNode& node : team.nodes) {
    workers += node.workers;
    const std::uint64_t border = pages.begin + pages.size() * workers / team.size();
    const std::uint64_t nearest = (border + huge_page_bytes / 2) / huge_page_bytes * huge_page_bytes;
    const std::uint64_t end = workers == team.size() ? pages.end : std::min(nearest, pages.end);
    if (end > begin) {
      homes.push_back({{begin, end}, node.number});
      begin = end;
    }
  }
  return homes;
}

void prefer(const PageHome& home) {
  if (home.numa_node < most_nodes) {
    std::array<std::uint64_t, most_nodes / 64> mask{};
    mask[home.numa_node / 64] = std::uint64_t{1} << home.numa_node % 64;
    // The kernel reads one bit fewer than it is told to.
    syscall(SYS_mbind, home.pages.begin, home.pages.size(), long{MPOL_PREFERRED}, mask.data(), most_nodes + 1UL, 0UL);
  }
}

}  // namespace tandem::daemon

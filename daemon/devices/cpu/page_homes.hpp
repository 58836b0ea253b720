// Which NUMA node should hold which pages of an allocation.
//
// Linux puts a page on the node of the thread that touches it first. That is right after a fill or a kernel, but an
// upload is written by one thread, and would leave all later kernels with the bandwidth of one node.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/devices/cpu/team.hpp"
#include "scheduler/footprint.hpp"

namespace tandem::daemon {

inline constexpr std::uint64_t huge_page_bytes = std::uint64_t{2} << 20;

struct PageHome {
  scheduler::Range pages;
  std::uint32_t numa_node;
};

/// Cuts `pages` between huge pages, so that each node holds its workers' shares of a task that goes through them from
/// start to end. Empty if the team is on one node, or if there are too few pages to cut well.
std::vector<PageHome> page_homes(const Team& team, scheduler::Range pages);

/// Pages that are touched from now on come from that node while it has room. This is only for speed, so a refusal is
/// ignored.
void prefer(const PageHome& home);

}  // namespace tandem::daemon

#include "daemon/executor/chaining/chain_node.hpp"

#include <map>

#include "scheduler/interval_map.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Allocation;
using scheduler::Range;
using scheduler::Use;
using scheduler::Write;

/// What an earlier member overwrites for certain need not be there when the chain starts.
std::vector<Use> joint_footprint(std::span<const Member> members) {
  struct Treatment {
    bool used = false;
    bool reads = false;
    Write write = Write::never;
    bool in_place = false;
    bool operator==(const Treatment&) const = default;
  };
  scheduler::IntervalMap<Treatment> treatments;
  for (const Member& member : members) {
    for (const Use& use : member.node->footprint) {
      treatments.update(use.range, [&](Treatment& so_far) {
        so_far = {true, so_far.reads || (use.reads && so_far.write != Write::must), so_far.write, use.in_place};
      });
    }
    for (const Use& use : member.node->footprint) {
      if (use.writes()) {
        treatments.update(use.range, [&](Treatment& so_far) { so_far.write = std::max(so_far.write, use.write); });
      }
    }
  }
  std::vector<Use> footprint;
  treatments.visit({0, UINT64_MAX}, [&](Range range, const Treatment& treatment) {
    footprint.push_back({range, treatment.reads, treatment.write, treatment.in_place});
  });
  return footprint;
}

std::vector<Range> find_temporaries(std::span<const Member> members, const scheduler::Allocations& allocations) {
  struct Usage {
    const Allocation* allocation = nullptr;
    std::uint64_t users = 0;
    bool given_up = false;
  };
  std::map<std::uint64_t, Usage> usages;
  for (const Member& member : members) {
    for (const Allocation* allocation : member.node->allocations) {
      Usage& usage = usages[allocation->range.begin];
      usage = {allocation, usage.users + 1, std::ranges::count(member.node->last_use_of, allocation->range) > 0};
    }
  }
  std::vector<Range> temporaries;
  for (const auto& [address, usage] : usages) {
    const Allocation& allocation = *usage.allocation;
    // The host can look at shared memory whenever it likes.
    if (allocation.kind != scheduler::AllocationKind::shared_usm &&
        allocation.kind != scheduler::AllocationKind::mirrored_usm &&
        (usage.given_up || (usage.users == allocation.users && allocations.released_after_users(allocation)))) {
      temporaries.push_back(allocation.range);
    }
  }
  return temporaries;
}

}  // namespace

Node make_chain_node(std::span<Member> members, const scheduler::Allocations& allocations) {
  const Node& first = *members.front().node;
  Node chain;
  chain.id = first.id;
  chain.requested_device = first.requested_device;
  chain.replay = first.replay;
  chain.step = first.step;
  chain.footprint = joint_footprint(members);
  auto& work = chain.work.emplace<ChainWork>();
  work.temporaries = find_temporaries(members, allocations);
  work.launches.reserve(members.size());
  for (Member& member : members) {
    for (const Launch& launch : member.launches()) {
      work.launches.push_back(launch);
      work.origins.push_back({member.node->id});
    }
    for (Allocation* allocation : member.node->allocations) {
      chain.keep(*allocation);
    }
    chain.timed = chain.timed || member.node->timed;
  }
  return chain;
}

}  // namespace tandem::daemon

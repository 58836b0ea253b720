#include "daemon/executor/chaining/gather.hpp"

#include <fmt/core.h>

#include <map>

#include "daemon/devices/libraries/routine.hpp"
#include "daemon/devices/variants.hpp"

namespace tandem::daemon {
namespace {

using scheduler::NodeId;

/// On the CPU, less than this stays in a core's own cache without help, and takes less time than planning would.
constexpr std::uint64_t least_bytes = std::uint64_t{512} << 10;
constexpr double least_work_items = 2048;
constexpr double longest_nanoseconds = 250e6;
/// What a kernel that has never run counts as.
constexpr double unmeasured_nanoseconds = longest_nanoseconds / 24;
constexpr double nanoseconds_per_copied_word = 0.4;

double work_items(const Launches& launches) { return launches.empty() ? 0 : daemon::work_items(launches[0].call); }

double predicted_time(Member& member) {
  const std::optional<double> per_item =
      member.stand_in ? nanoseconds_per_copied_word : member.launches()[0].kernel->time_per_item;
  return per_item ? *per_item * work_items(member.launches()) : unmeasured_nanoseconds;
}

bool is_kernel(const Node& node) { return std::holds_alternative<KernelWork>(node.work); }

/// Whether its kernels are being analysed. One whose program is still building may take much longer.
bool is_soon_analysed(const Node& node) {
  const auto* work = std::get_if<KernelWork>(&node.work);
  return work != nullptr && work->awaited_kernels > 0 && work->launch.kernel &&
         work->launch.kernel->signature != nullptr;
}

/// A chain passes through it, and it ends when its turn comes. A timed one would then tell the wrong time.
bool is_transparent(const Node& node) {
  return std::holds_alternative<MarkerWork>(node.work) && node.footprint.empty() && node.last_use_of.empty() &&
         !node.timed && !node.failure;
}

void remark(Node& node, const char* reason) {
  if (node.story && is_kernel(node)) {
    std::string text = fmt::format("not chained to the kernel before it: {}", reason);
    if (std::ranges::count(node.story->remarks, text) == 0) {
      node.story->remarks.push_back(std::move(text));
    }
  }
}

}  // namespace

// Other devices gain from any chain, because its launches need no round trips between them.
bool Gatherer::is_worth_chaining(Node& node) const {
  if (!is_kernel(node) && !std::holds_alternative<CopyWork>(node.work) &&
      !std::holds_alternative<FillWork>(node.work)) {
    return false;
  }
  std::uint64_t bytes = 0;
  for (const scheduler::Use& use : node.footprint) {
    bytes += use.range.size();
  }
  if (fleet_.eager_plans()) {
    return true;
  }
  if (fleet_.size() > 1 && node.requested_device != cpu_device) {
    // Left alone, a large copy over the link goes to the GPU's copy engines, which work beside its kernels.
    return is_kernel(node) || bytes < least_bytes || std::ranges::none_of(node.footprint, &scheduler::Use::in_place);
  }
  return bytes >= least_bytes &&
         (!is_kernel(node) || (!node.failure && work_items(node.launches()) >= least_work_items));
}

Member Gatherer::member_for(Node& node, double work_items) {
  const bool needs_stand_in = !is_kernel(node) && is_worth_chaining(node);
  return {&node,
          needs_stand_in ? byte_kernels_.launch_for(node, static_cast<std::uint64_t>(work_items)) : std::nullopt};
}

// A copy or fill leads a chain only into a kernel.
Member Gatherer::first_member(Node& first) {
  std::optional<double> items;
  if (!is_kernel(first)) {
    dependencies_.visit_followers(first.id, [&](NodeId id, std::uint64_t awaited) {
      Node& follower = nodes_.at(id);
      items = awaited == 1 && is_kernel(follower) && !follower.failure ? work_items(follower.launches()) : items;
    });
  }
  return items ? member_for(first, *items) : Member{&first};
}

const char* Gatherer::obstacle(Member& candidate, Member& first) const {
  Node& node = *candidate.node;
  if (node.failure || dependencies_.follows_failure(node.id) ||
      poison_.cause_read_by(node.footprint) != scheduler::no_node) {
    return "it fails";
  }
  if (is_transparent(node)) {
    return nullptr;
  }
  if (&candidate != &first && !intake_.is_current(node)) {
    return "it waits for the program's changes to shared memory";
  }
  const Launches launches = candidate.launches();
  if (launches.empty()) {
    return "it has no work-items";
  }
  const KernelLaunch& leading = first.launches()[0].call;
  if (node.requested_device != first.node->requested_device || launches[0].call.first_unit != leading.first_unit ||
      launches[0].call.unit_count != leading.unit_count) {
    return "it was sent to another device";
  }
  for (const Launch& launch : launches) {
    const kernels::KernelFacts& facts = launch.call.kernel->facts();
    if (facts.reads_anywhere() || facts.writes_anywhere()) {
      return "it follows pointers of unknown origin";
    }
    if (routine_of(launch.call)) {
      return "it is a call of a library";
    }
    if (facts.checked()) {
      return "its accesses are being checked";
    }
    if (launch.prints()) {
      return "it prints";
    }
    // It could be waiting for the host, and the host for an earlier member.
    if (facts.communicates() && std::ranges::any_of(node.footprint, &scheduler::Use::in_place)) {
      return "it has atomics or volatile accesses, and uses shared or host memory";
    }
  }
  return is_worth_chaining(node) ? nullptr : "it is too small to gain";
}

std::vector<Member> Gatherer::gather(Node& first) {
  std::vector<Member> members{first_member(first)};
  if (obstacle(members.front(), members.front()) != nullptr) {
    return members;
  }
  const bool has_one_device = fleet_.size() == 1 || first.requested_device.has_value();
  // For each follower, how many of the members it waits for; and those that wait for nothing else.
  std::unordered_map<NodeId, std::uint64_t> awaited_members;
  std::map<NodeId, Member> enabled;
  double time = predicted_time(members.front());
  const char* reason_to_stop = nullptr;
  for (NodeId latest = first.id;;) {
    bool awaits_analysis = false;
    dependencies_.visit_followers(latest, [&](NodeId id, std::uint64_t awaited) {
      const std::uint64_t otherwise_awaited = awaited - ++awaited_members[id];
      if (otherwise_awaited == 1) {
        awaits_analysis = awaits_analysis || is_soon_analysed(nodes_.at(id));
      } else if (otherwise_awaited == 0) {
        Member follower = member_for(nodes_.at(id), work_items(members.back().launches()));
        if (const char* reason = obstacle(follower, members.front())) {
          remark(*follower.node, reason);
          reason_to_stop = "that would hold up another command";
        } else {
          enabled.emplace(id, std::move(follower));
        }
      }
    });
    if (awaits_analysis) {
      return {};
    }
    if (enabled.size() > 1 && !has_one_device) {
      reason_to_stop = "it can run beside another kernel";
    } else if (members.size() == most_members || time >= longest_nanoseconds) {
      reason_to_stop = "that chain is long enough";
    }
    if (enabled.empty() || reason_to_stop != nullptr) {
      break;
    }
    Member next = std::move(enabled.extract(enabled.begin()).mapped());
    latest = next.node->id;
    if (!is_transparent(*next.node)) {
      time += predicted_time(members.emplace_back(std::move(next)));
    }
  }
  for (const auto& [id, left] : enabled) {
    remark(*left.node, reason_to_stop);
  }
  return members;
}

void Gatherer::learn(Node& node) const {
  if (is_kernel(node) && !node.failure && node.ended > node.started && is_worth_chaining(node) &&
      !node.launches().empty()) {
    node.launches()[0].kernel->time_per_item =
        static_cast<double>(node.ended - node.started) / work_items(node.launches());
  }
}

}  // namespace tandem::daemon

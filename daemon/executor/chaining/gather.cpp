#include "daemon/executor/chaining/gather.hpp"

#include <fmt/core.h>

#include <set>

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

double work_items(Node& node) {
  const Launches launches = node.launches();
  return launches.empty() ? 0 : daemon::work_items(launches[0].call);
}

double predicted_time(Node& node) {
  const std::optional<double> per_item = node.launches()[0].kernel->time_per_item;
  return per_item ? *per_item * work_items(node) : unmeasured_nanoseconds;
}

/// Whether its kernels are being analysed. One whose program is still building may take much longer.
bool is_soon_analysed(const Node& node) {
  const auto* work = std::get_if<KernelWork>(&node.work);
  return work != nullptr && work->awaited_kernels > 0 && work->launch.kernel &&
         work->launch.kernel->signature != nullptr;
}

/// A chain passes through it, and it ends when its turn comes. A timed one would then tell the wrong time.
bool is_transparent(const Node& node) {
  return std::holds_alternative<MarkerWork>(node.work) && node.footprint.empty() && !node.timed && !node.failure;
}

void remark(Node& node, const char* reason) {
  if (node.story && std::holds_alternative<KernelWork>(node.work)) {
    std::string text = fmt::format("not chained to the kernel before it: {}", reason);
    if (std::ranges::count(node.story->remarks, text) == 0) {
      node.story->remarks.push_back(std::move(text));
    }
  }
}

}  // namespace

bool Gatherer::may_lead(Node& node) const {
  return std::holds_alternative<KernelWork>(node.work) && !node.failure && is_worth_chaining(node) &&
         obstacle(node, node) == nullptr;
}

// Other devices gain from any chain, because its launches need no round trips between them.
bool Gatherer::is_worth_chaining(Node& node) const {
  if (fleet_.eager_plans() || (fleet_.size() > 1 && node.requested_device != cpu_device)) {
    return true;
  }
  std::uint64_t bytes = 0;
  for (const scheduler::Use& use : node.footprint) {
    bytes += use.range.size();
  }
  return bytes >= least_bytes && work_items(node) >= least_work_items;
}

const char* Gatherer::obstacle(Node& node, Node& first) const {
  const auto* work = std::get_if<KernelWork>(&node.work);
  if (work == nullptr || node.failure || dependencies_.follows_failure(node.id) ||
      poison_.cause_read_by(node.footprint) != scheduler::no_node) {
    return "it fails";
  }
  const Launches launches = node.launches();
  if (launches.empty()) {
    return "it has no work-items";
  }
  const KernelLaunch& leading = first.launches()[0].call;
  if (node.requested_device != first.requested_device || launches[0].call.first_unit != leading.first_unit ||
      launches[0].call.unit_count != leading.unit_count) {
    return "it was sent to another device";
  }
  if (work->reaches_anywhere()) {
    return "it follows pointers of unknown origin";
  }
  for (std::size_t index = 0; index < launches.size(); ++index) {
    const kernels::KernelFacts& facts = launches[index].call.kernel->facts();
    if (facts.checked()) {
      return "its accesses are being checked";
    }
    if (!facts.print_calls().empty()) {
      return "it prints";
    }
    // It could be waiting for the host, and the host for an earlier member.
    if (facts.communicates() && std::ranges::any_of(node.footprint, &scheduler::Use::in_place)) {
      return "it has atomics or volatile accesses, and uses shared or host memory";
    }
  }
  return is_worth_chaining(node) ? nullptr : "it is too small to gain";
}

std::vector<Node*> Gatherer::gather(Node& first) const {
  const bool has_one_device = fleet_.size() == 1 || first.requested_device.has_value();
  std::vector<Node*> members;
  // For each follower, how many of the members it waits for; and those that wait for nothing else.
  std::unordered_map<NodeId, std::uint64_t> awaited_members;
  std::set<NodeId> enabled{first.id};
  double time = 0;
  const char* reason_to_stop = nullptr;
  while (!enabled.empty() && reason_to_stop == nullptr) {
    Node& member = nodes_.at(enabled.extract(enabled.begin()).value());
    if (!is_transparent(member)) {
      members.push_back(&member);
      time += predicted_time(member);
    }
    bool awaits_analysis = false;
    dependencies_.visit_followers(member.id, [&](NodeId id, std::uint64_t awaited) {
      const std::uint64_t otherwise_awaited = awaited - ++awaited_members[id];
      if (otherwise_awaited == 1) {
        awaits_analysis = awaits_analysis || is_soon_analysed(nodes_.at(id));
      } else if (otherwise_awaited == 0) {
        Node& follower = nodes_.at(id);
        const bool passes = is_transparent(follower) && !dependencies_.follows_failure(id);
        if (const char* reason = passes ? nullptr : obstacle(follower, first)) {
          remark(follower, reason);
          reason_to_stop = "that would hold up another command";
        } else {
          enabled.insert(id);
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
  }
  for (const NodeId left : enabled) {
    remark(nodes_.at(left), reason_to_stop);
  }
  return members;
}

void Gatherer::learn(Node& node) const {
  if (std::holds_alternative<KernelWork>(node.work) && !node.failure && node.ended > node.started &&
      is_worth_chaining(node) && !node.launches().empty()) {
    node.launches()[0].kernel->time_per_item = static_cast<double>(node.ended - node.started) / work_items(node);
  }
}

}  // namespace tandem::daemon

#include "daemon/executor/balancing/balancer.hpp"

#include <fmt/format.h>

#include <bit>

#include "daemon/executor/balancing/routines.hpp"
#include "daemon/executor/balancing/stages.hpp"
#include "daemon/worker/test_devices.hpp"
#include "scheduler/queue.hpp"
#include "support/clock.hpp"

namespace tandem::daemon {
namespace {

using scheduler::DeviceId;
using scheduler::Fate;
using scheduler::NodeId;
using scheduler::Trouble;

/// A busy GPU has one thread that watches it, and while data moves some more that copy to and from pinned memory.
constexpr std::size_t cores_for_transfers = 3;

void describe_bytes(const Node& node, scheduler::Task& task) {
  task.footprint = node.footprint;
  task.allocations = node.allocations;
  if (const auto* chain = std::get_if<ChainWork>(&node.work)) {
    task.temporaries = chain->temporaries;
  }
}

double work_items_of(const Launches& launches) {
  double items = 0;
  for (const Launch& launch : launches) {
    items += work_items(launch.call);
  }
  return items;
}

/// 0 until its kernels have been analysed.
double instructions_of(Node& node) {
  double instructions = 0;
  for (const Launch& launch : node.launches()) {
    instructions += launch.call.kernel ? work_items(launch.call) * launch.kernel->costs.instructions : 0;
  }
  return instructions;
}

/// Whether any device could do it, and not only the CPU.
bool is_plain_copy_or_fill(const Node& node) {
  const auto* copy = std::get_if<CopyWork>(&node.work);
  const bool plain = copy != nullptr ? copy->source.contiguous() && copy->destination.contiguous()
                                     : std::holds_alternative<FillWork>(node.work);
  return plain && !std::ranges::all_of(node.footprint, &scheduler::Use::in_place);
}

}  // namespace

Balancer::Balancer(Nodes& nodes, const scheduler::Dependencies& dependencies, scheduler::Allocations& allocations,
                   Fleet& fleet, Monitor& monitor, Fuser& fuser, Runner& runner, StatusPage& status)
    : nodes_(nodes),
      dependencies_(dependencies),
      allocations_(allocations),
      fleet_(fleet),
      monitor_(monitor),
      fuser_(fuser),
      runner_(runner),
      status_(status),
      leases_(fleet, status),
      coordinator_(*this, fleet.models(), fleet.eager_plans()),
      speed_book_(fleet, monitor, coordinator_.forecast()),
      urgency_(dependencies, [&nodes](NodeId node) { return instructions_of(nodes.at(node)); }),
      members_(fleet.size()) {
  set_grant(fleet.first_grant());
}

void Balancer::set_grant(const Grant& grant) {
  for (std::uint32_t device = 1; device < fleet_.size(); ++device) {
    coordinator_.set_permit(DeviceId{device}, leases_.read(grant, DeviceId{device}));
  }
}

void Balancer::release(const scheduler::Allocation& allocation) {
  coordinator_.release(allocation);
  fleet_.release_views(allocation);
}

bool Balancer::advance() {
  if (coordinator_.advance()) {
    return true;
  }
  if (const auto arrived = scheduler::take_first(moved_)) {
    moved(*arrived);
  } else if (const auto informed = speed_book_.next_informed()) {
    start_launches(nodes_.at(*informed));
  } else {
    scheduler::visit_devices(coordinator_.take_changed_tenancies(),
                             [&](DeviceId device) { leases_.publish(device, coordinator_.tenancy(device)); });
    return false;
  }
  return true;
}

Node* Balancer::next_ended() { return scheduler::take_first(ended_).value_or(nullptr); }

double Balancer::now() { return static_cast<double>(support::monotonic_nanoseconds()); }

// ------------------------------------------------------------------------------------------------------------ Tasks

void Balancer::start(Node& node) {
  if (const Launches launches = node.launches(); !launches.empty()) {
    node.speeds = speed_book_.find(node, work_items_of(launches));
    if (node.speeds->waiting && !node.requested_device) {
      return node.speeds->waiting->push_back(node.id);
    }
    return start_launches(node);
  }
  const bool anywhere = is_plain_copy_or_fill(node);
  scheduler::Task task{.node = node.id, .device = anywhere ? node.requested_device : cpu_device, .divisible = anywhere};
  describe_bytes(node, task);
  coordinator_.start(task);
}

void Balancer::start_launches(Node& node) {
  const Launches launches = node.launches();
  const std::string_view reason = why_indivisible(node);
  scheduler::Task task{.node = node.id,
                       .device = node.requested_device,
                       .divisible = reason.empty(),
                       .speeds = node.speeds.get(),
                       .launches = launches.size(),
                       .work_items = work_items_of(launches),
                       .compiled = ~scheduler::DeviceSet{0},
                       .on_sub_device = launches[0].call.unit_count != 0};
  keep_to_capable_devices(launches[0].call, fleet_, task);
  describe_bytes(node, task);
  for (const Launch& launch : launches) {
    task.compiled &= launch.kernel->costs.compiled;
  }
  if (!reason.empty() && !node.requested_device) {
    note(node.id, Fate::not_split, {}, reason);
  }
  coordinator_.start(task);
}

void Balancer::open(DeviceId device) {
  fleet_.open(device, [this, device](const std::optional<std::string>& failure) {
    if (failure) {
      note_error(device, {v1::ERROR_CODE_DEVICE, *failure});
    }
    coordinator_.opened(device, !failure);
  });
}

void Balancer::warm(NodeId id, DeviceId device) {
  Node& node = nodes_.at(id);
  for (Launch& launch : node.launches()) {
    launch.call.mappings = node.host_mappings();
    if (launch.prints() || fleet_.device(device)->prepare(launch.call)) {
      launch.kernel->costs.compiled |= bit_of(device);
    }
  }
}

void Balancer::settle(scheduler::Task& task, scheduler::DeviceSet devices) {
  if (task.speeds == nullptr) {
    return;
  }
  Node& node = nodes_.at(task.node);
  for (const Launch& launch : node.launches()) {
    launch.kernel->costs.compiled |= devices;
  }
  if (std::holds_alternative<ChainWork>(node.work) && !std::exchange(node.settled, true)) {
    std::vector<Device*> chosen;
    scheduler::visit_devices(devices, [&](DeviceId device) { chosen.push_back(fleet_.device(device)); });
    fuser_.fuse(node, chosen);
    describe_bytes(node, task);
  }
}

std::vector<scheduler::TaskStage> Balancer::stages(NodeId node) {
  return stages_of(nodes_.at(node), fleet_.eager_plans());
}

double Balancer::urgency(NodeId node) { return urgency_.of(node); }

void Balancer::note(NodeId id, Fate fate, std::span<const scheduler::Share> shares, std::string_view reason) {
  const Node& node = nodes_.at(id);
  if (node.speeds && (fate == Fate::split || fate == Fate::streamed)) {
    ++(fate == Fate::split ? status_.nodes_split : status_.nodes_streamed);
  }
  if (!node.story) {
    return;
  }
  std::vector<std::string> parts;
  for (const scheduler::Share& share : shares) {
    parts.push_back(fmt::format("{:.1f}% on device {}", 100 * share.fraction, fleet_.client_index(share.device)));
  }
  std::vector<std::string>& remarks = node.story->remarks;
  switch (fate) {
    case Fate::split:
      return remarks.push_back(fmt::format("split: {}", fmt::join(parts, ", ")));
    case Fate::not_split:
      return remarks.push_back(fmt::format("not split: {}", reason));
    case Fate::tiled:
      return remarks.push_back("run in tiles, to overlap its transfers or keep each launch brief");
    case Fate::streamed:
      return remarks.push_back("streamed: its data does not fit in the device's memory");
  }
}

void Balancer::run(const scheduler::Part& part) {
  ++members_[number(part.device)].parts;
  Node& node = nodes_.at(part.node);
  if (part.device == cpu_device && node.speeds) {
    leave_cores_to_feeders();
  }
  runner_.run(node, part);
}

/// A GPU would starve if its threads had to wait for a core. Test devices have none of their own.
void Balancer::leave_cores_to_feeders() {
  std::size_t cores = 0;
  for (std::uint32_t index = 1; index < members_.size(); ++index) {
    const Member& member = members_[index];
    const bool busy = member.parts + member.moves + coordinator_.tenancy(DeviceId{index}).kernels > 0;
    if (busy && !is_test_device(fleet_.info(DeviceId{index}))) {
      cores += 1 + (member.moves > 0 ? cores_for_transfers : 0);
    }
  }
  cores = std::min(cores, (fleet_.pool().size() + cores_left_free_) / 2);
  if (std::exchange(cores_left_free_, cores) != cores) {
    fleet_.pool().leave_free(cores);
  }
}

void Balancer::ran(const Runner::Ran& ran) {
  const DeviceId device = ran.part.device;
  --members_[number(device)].parts;
  if (ran.result != scheduler::Result::done) {
    note_error(device, ran.outcome);
  }
  if (ran.result == scheduler::Result::failed || (ran.result == scheduler::Result::refused && device == cpu_device)) {
    ran.node->fail(ran.outcome.error, ran.outcome.message);
  }
  coordinator_.ran(ran.part.id, ran.result, static_cast<double>(ran.outcome.started),
                   static_cast<double>(ran.outcome.ended));
}

void Balancer::ended(NodeId id, DeviceId device, Trouble trouble) {
  Node& node = nodes_.at(id);
  node.device = device;
  if (trouble != Trouble::none) {
    fail(node, trouble);
  } else if (node.speeds) {
    speed_book_.note_run(*node.speeds, static_cast<double>(node.ended - node.started));
  }
  ended_.push_back(&node);
}

void Balancer::note_error(DeviceId device, const Outcome& outcome) {
  members_[number(device)].error = outcome;
  if (outcome.error == v1::ERROR_CODE_DEVICE && device != cpu_device) {
    leases_.count_fault(device);
  }
}

void Balancer::fail(Node& node, Trouble trouble) {
  const auto fail_on = [&](DeviceId device, v1::ErrorCode code, std::string_view message) {
    node.fail(code, fmt::format("{} (on device {})", message, fleet_.client_index(device)));
  };
  const Outcome& error = members_[number(node.device)].error;
  if (trouble == Trouble::transfer) {
    fail_on(failed_link_, v1::ERROR_CODE_DEVICE,
            "its data could not be moved: " + members_[number(failed_link_)].error.message);
  } else if (trouble == Trouble::no_room) {
    const std::string_view reason = why_indivisible(node);
    fail_on(node.device, v1::ERROR_CODE_OUT_OF_MEMORY,
            fmt::format("its data does not fit in the {} bytes that the job can have there, and it cannot be streamed, "
                        "since {}",
                        coordinator_.most_room(node.device),
                        reason.empty() ? "even its smallest part may touch more than that" : reason));
  } else if (const std::string& reason = leases_.why_out_of_service(node.device);
             trouble == Trouble::no_device && !reason.empty()) {
    fail_on(node.device, v1::ERROR_CODE_DEVICE, reason);
  } else {
    fail_on(node.device, error.error, error.message);
  }
}

// ----------------------------------------------------------------------------------------------------------- Memory

std::optional<std::uint64_t> Balancer::allocate(DeviceId device, std::uint64_t bytes) {
  try {
    return leases_.allocate(device, bytes);
  } catch (const OutOfDeviceMemory&) {
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    note_error(device, {v1::ERROR_CODE_DEVICE, error.what()});
    return std::nullopt;
  }
}

void Balancer::release(DeviceId device, std::uint64_t address, std::uint64_t bytes) {
  leases_.release(device, address, bytes);
}

void Balancer::move(const scheduler::Move& move) {
  ++members_[number(move.device)].moves;
  leases_.count_transfer(move);
  Completion done = [this, move](Outcome outcome) {
    monitor_.enter([&] { moved_.push_back({move, std::move(outcome)}); });
  };
  const scheduler::Allocation& allocation = *allocations_.touching(move.range);
  runner_.attach(allocation);
  fleet_.note_transfer(move.device, allocation, move.range.size());
  DeviceMemory& memory = *fleet_.device(move.device)->own_memory();
  void* host = reinterpret_cast<void*>(move.range.begin);
  if (move.to_device) {
    memory.upload(move.address, host, move.range.size(), std::move(done));
  } else {
    memory.download(host, move.address, move.range.size(), std::move(done));
  }
}

void Balancer::moved(const Moved& moved) {
  const auto& [move, outcome] = moved;
  --members_[number(move.device)].moves;
  if (!outcome.succeeded()) {
    failed_link_ = move.device;
    note_error(move.device, outcome);
  } else if (const auto found = nodes_.find(move.node); found != nodes_.end() && found->second.story) {
    found->second.story->spans.push_back(
        {move.to_device ? Story::Span::Kind::to_device : Story::Span::Kind::from_device, move.device, outcome.started,
         outcome.ended, fmt::format("{} bytes", move.range.size())});
  }
  coordinator_.moved(move, outcome.succeeded(), static_cast<double>(outcome.started),
                     static_cast<double>(outcome.ended));
}

bool Balancer::hold(std::uint64_t address) {
  scheduler::Allocation& allocation = *allocations_.touching({address, address});
  if (allocation.users == 0 && allocations_.released_after_users(allocation)) {
    return false;
  }
  scheduler::Allocations::use(allocation);
  return true;
}

void Balancer::let_go(std::uint64_t address) { allocations_.stop_using(*allocations_.touching({address, address})); }

}  // namespace tandem::daemon

#include "daemon/executor/fleet.hpp"

#include <algorithm>

#include "daemon/devices/probe.hpp"
#include "daemon/executor/host_memory.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {
namespace {

using scheduler::DeviceId;

/// Only the order of magnitude matters: measurements replace the rates, and the rest decides how long a move waits.
scheduler::DeviceModel first_guess(const v1::Device& info, scheduler::MemoryId memory) {
  constexpr double microsecond = 1e3;
  constexpr double millisecond = 1e6;
  const double units = std::max(info.compute_units(), 1U);
  const double gigahertz = std::max(info.clock_mhz() / 1000.0, 1.0);
  if (info.driver() == "hip" || info.driver() == "cuda") {
    return {.memory = memory,
            .instructions_per_nanosecond = units * gigahertz * 64,
            .work_items_at_once = units * 256,
            .launch_time = 15 * microsecond,
            .open_time = 400 * millisecond,
            .compile_time = 80 * millisecond,
            .link_bytes_per_nanosecond = 12,
            .link_latency = 15 * microsecond};
  }
  const double lanes = units * std::max(info.lanes(), 1U);
  return {.memory = memory,
          .instructions_per_nanosecond = lanes * gigahertz / 2,
          .work_items_at_once = lanes,
          .launch_time = microsecond,
          .compile_time = 50 * millisecond,
          .link_bytes_per_nanosecond = 10,
          .link_latency = 5 * microsecond};
}

void* start_of(const scheduler::Allocation& allocation) { return reinterpret_cast<void*>(allocation.range.begin); }

}  // namespace

Fleet::Fleet(const ExecutorSetup& setup, Compiler& compiler, Monitor& monitor)
    : compiler_(compiler),
      monitor_(monitor),
      eager_plans_(setup.options().eager_plans()),
      listed_(setup.job().devices().begin(), setup.job().devices().end()),
      first_member_(listed_.at(0).info().kind() == v1::DEVICE_KIND_NODE ? 1 : 0),
      pool_(granted_processors(listed_.at(first_member_), setup.job().grant())),
      cpu_(pool_, compiler, cpu_target(setup.options(), listed_.at(first_member_).info())),
      members_(listed_.size() - first_member_) {
  if (size() > 1) {
    opener_.emplace("tandem-open");
  }
}

std::vector<scheduler::DeviceModel> Fleet::models() const {
  std::vector<scheduler::DeviceModel> models;
  models.reserve(size());
  for (std::uint32_t member = 0; member < size(); ++member) {
    models.push_back(first_guess(info(DeviceId{member}), memory_of(DeviceId{member})));
  }
  return models;
}

void Fleet::set_processors(const Grant& grant) {
  pool_.set_processors(granted_processors(listed_[first_member_], grant));
}

std::optional<DeviceId> Fleet::from_client_index(std::uint32_t index) const {
  return index < first_member_ ? std::nullopt : std::optional(DeviceId{index - first_member_});
}

const v1::Device& Fleet::info(std::optional<DeviceId> device) const {
  return listed_[device ? client_index(*device) : 0].info();
}

bool Fleet::open(DeviceId device, scheduler::NodeId node) {
  Member& member = members_[number(device)];
  if (device == cpu_device || member.device || member.failure) {
    return true;
  }
  member.waiting.push_back(node);
  if (member.waiting.size() == 1) {
    opener_->post([this, device] { open_now(device); });
  }
  return false;
}

void Fleet::open_now(DeviceId device) {
  std::unique_ptr<Device> opened;
  std::optional<std::string> failure;
  try {
    opened = open_accelerator(listed_[client_index(device)], pool_, compiler_);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  monitor_.enter([&] {
    Member& member = members_[number(device)];
    member.device = std::move(opened);
    member.failure = std::move(failure);
    unblocked_.insert(unblocked_.end(), member.waiting.begin(), member.waiting.end());
    member.waiting = std::vector<scheduler::NodeId>();
  });
}

std::optional<scheduler::NodeId> Fleet::next_unblocked() { return scheduler::take_first(unblocked_); }

Device* Fleet::device(DeviceId device) { return device == cpu_device ? &cpu_ : members_[number(device)].device.get(); }

const std::string& Fleet::why_not_open(DeviceId device) const { return *members_[number(device)].failure; }

void Fleet::mirror(DeviceId device, const scheduler::Allocation& allocation) {
  Member& member = members_[number(device)];
  if (device == cpu_device || member.mirrors.contains(allocation.range.begin)) {
    return;
  }
  DeviceMemory& memory = *member.device->own_memory();
  const std::size_t bytes = pages_of(allocation.range).size();
  member.mirrors.emplace(allocation.range.begin, allocation.kind == scheduler::AllocationKind::shared_usm
                                                     ? memory.map_host(start_of(allocation), bytes)
                                                     : memory.allocate(bytes));
}

DeviceAddress Fleet::locate(DeviceId device, const scheduler::Allocation& allocation, std::uint64_t address) const {
  const std::uint64_t start = allocation.range.begin;
  return device == cpu_device ? address : members_[number(device)].mirrors.at(start) + (address - start);
}

void Fleet::release_mirrors(const scheduler::Allocation& allocation) {
  for (Member& member : members_) {
    const auto mirror = member.mirrors.extract(allocation.range.begin);
    if (!mirror) {
      continue;
    }
    if (allocation.kind == scheduler::AllocationKind::shared_usm) {
      member.device->own_memory()->unmap_host(start_of(allocation));
    } else {
      member.device->own_memory()->release(mirror.mapped());
    }
  }
}

}  // namespace tandem::daemon

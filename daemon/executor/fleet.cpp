#include "daemon/executor/fleet.hpp"

#include <algorithm>

#include "daemon/devices/probe.hpp"
#include "daemon/executor/host_memory.hpp"
#include "daemon/worker/test_devices.hpp"

namespace tandem::daemon {
namespace {

using scheduler::DeviceId;

/// Only the order of magnitude matters: measurements replace the rates, and the rest decides how long a move waits.
scheduler::DeviceModel first_guess(const v1::Device& info) {
  constexpr double microsecond = 1e3;
  constexpr double millisecond = 1e6;
  const double units = std::max(info.compute_units(), 1U);
  const double gigahertz = std::max(info.clock_mhz() / 1000.0, 1.0);
  if (info.kind() == v1::DEVICE_KIND_GPU && !is_test_device(info)) {
    return {// The driver, code and stacks need some of it.
            .memory_bytes = info.memory_bytes() / 16 * 15,
            .instructions_per_nanosecond = units * gigahertz * 64,
            .work_items_at_once = units * 256,
            .launch_time = 15 * microsecond,
            .open_time = 400 * millisecond,
            .compile_time = 80 * millisecond,
            .link_bytes_per_nanosecond = 20,
            .link_latency = 15 * microsecond};
  }
  const double lanes = units * std::max(info.lanes(), 1U);
  return {.memory_bytes = info.memory_bytes(),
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
      first_grant_(setup.job().grant()),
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
    models.push_back(first_guess(info(DeviceId{member})));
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

void Fleet::open(DeviceId device, std::function<void(std::optional<std::string>)> done) {
  opener_->post([this, device, done = std::move(done)] {
    std::unique_ptr<Device> opened;
    std::optional<std::string> failure;
    try {
      opened = open_accelerator(listed_[client_index(device)], pool_, compiler_);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    monitor_.enter([&] {
      members_[number(device)].device = std::move(opened);
      done(std::move(failure));
    });
  });
}

Device* Fleet::device(DeviceId device) { return device == cpu_device ? &cpu_ : members_[number(device)].device.get(); }

DeviceAddress Fleet::view(DeviceId device, const scheduler::Allocation& allocation) {
  Member& member = members_[number(device)];
  if (const auto found = member.views.find(allocation.range.begin); found != member.views.end()) {
    return found->second;
  }
  const DeviceAddress address =
      member.device->own_memory()->map_host(start_of(allocation), pages_of(allocation.range).size());
  return member.views[allocation.range.begin] = address;
}

void Fleet::note_transfer(DeviceId device, const scheduler::Allocation& allocation, std::uint64_t bytes) {
  constexpr std::uint64_t least_bytes = std::uint64_t{1} << 20;
  if (bytes < least_bytes) {
    return;
  }
  // A program that asks for host memory means to copy from it.
  const std::uint64_t crossings = allocation.kind == scheduler::AllocationKind::shared_usm ? 1 : 4;
  const std::uint64_t enough = crossings * allocation.range.size();
  std::uint64_t& transferred = members_[number(device)].transferred_bytes[allocation.range.begin];
  if (std::exchange(transferred, transferred + bytes) <= enough && transferred > enough) {
    try {
      view(device, allocation);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): transfers work all the same.
    }
  }
}

void Fleet::release_views(const scheduler::Allocation& allocation) {
  for (Member& member : members_) {
    member.transferred_bytes.erase(allocation.range.begin);
    if (member.views.erase(allocation.range.begin) > 0) {
      member.device->own_memory()->unmap_host(start_of(allocation));
    }
  }
}

}  // namespace tandem::daemon

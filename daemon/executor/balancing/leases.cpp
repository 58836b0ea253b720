#include "daemon/executor/balancing/leases.hpp"

#include <algorithm>

namespace tandem::daemon {
namespace {

using scheduler::DeviceId;

constexpr std::size_t most_spare_blocks = 1 << 12;

}  // namespace

Leases::Leases(Fleet& fleet, StatusPage& status) : fleet_(fleet), status_(status), leases_(fleet.size()) {}

scheduler::Permit Leases::read(const Grant& grant, DeviceId device) {
  std::optional<GpuGrant>& own = leases_[number(device)].grant;
  const auto listed = std::ranges::find(grant.gpus(), fleet_.client_index(device), &GpuGrant::device);
  own = listed != grant.gpus().end() ? std::optional(*listed) : std::nullopt;
  if (!own) {
    return {};
  }
  return {.in_service = own->out_of_service().empty(),
          .held = own->held(),
          .wait = static_cast<double>(own->wait_nanoseconds()),
          .longest_launch = static_cast<double>(own->longest_launch_nanoseconds()),
          .memory_bytes = own->memory_bytes(),
          .most_memory_bytes = std::max(own->most_memory_bytes(), own->memory_bytes())};
}

const std::string& Leases::why_out_of_service(DeviceId device) const {
  const std::optional<GpuGrant>& grant = leases_[number(device)].grant;
  return (grant ? *grant : GpuGrant::default_instance()).out_of_service();
}

void Leases::publish(DeviceId device, const scheduler::Tenancy& tenancy) {
  const Lease& lease = leases_[number(device)];
  trim_for(device, 0);
  StatusPage::Device& page = shown(device);
  // An idle device frees all its spare blocks once nothing is allocated.
  const std::uint64_t held_bytes = lease.allocated_bytes == 0 ? 0 : lease.allocated_bytes + lease.spare_bytes;
  const std::uint64_t held_before = page.memory_bytes.exchange(held_bytes);
  const bool wants_more = page.wanted_memory_bytes.exchange(tenancy.wanted_memory_bytes) != tenancy.wanted_memory_bytes;
  const bool was_wanted = page.wanted.exchange(tenancy.kernels > 0 ? 1 : 0) != 0;
  page.bytes_evicted.store(tenancy.evicted_bytes, std::memory_order_relaxed);
  if (!lease.grant) {
    return;
  }
  const GpuGrant& grant = *lease.grant;
  const bool ends_turn =
      !grant.held() && tenancy.running == 0 && page.turn_ended.exchange(grant.turn()) != grant.turn();
  if (ends_turn || (wants_more && tenancy.wanted_memory_bytes > 0) ||
      (!grant.held() && tenancy.kernels > 0 && !was_wanted) ||
      (held_before > grant.memory_bytes() && held_bytes <= grant.memory_bytes())) {
    status_.ring();
  }
}

void Leases::count_fault(DeviceId device) {
  ++shown(device).faults;
  status_.ring();
}

void Leases::count_transfer(const scheduler::Move& move) {
  StatusPage::Device& page = shown(move.device);
  (move.to_device ? page.bytes_to_device : page.bytes_from_device)
      .fetch_add(move.range.size(), std::memory_order_relaxed);
}

DeviceAddress Leases::allocate(DeviceId device, std::uint64_t bytes) {
  Lease& lease = leases_[number(device)];
  if (lease.spare.extract(bytes)) {
    lease.spare_bytes -= bytes;
  }
  trim_for(device, bytes);
  const DeviceAddress address = fleet_.device(device)->own_memory()->allocate(bytes);
  lease.allocated_bytes += bytes;
  return address;
}

void Leases::release(DeviceId device, DeviceAddress address, std::uint64_t bytes) {
  Lease& lease = leases_[number(device)];
  fleet_.device(device)->own_memory()->release(address);
  lease.allocated_bytes -= bytes;
  lease.spare.insert(bytes);
  lease.spare_bytes += bytes;
}

void Leases::trim_for(DeviceId device, std::uint64_t bytes) {
  Lease& lease = leases_[number(device)];
  const bool too_much = lease.grant && lease.allocated_bytes + lease.spare_bytes + bytes > lease.grant->memory_bytes();
  if (lease.spare.size() > (too_much ? 0 : most_spare_blocks)) {
    fleet_.device(device)->own_memory()->trim();
    lease.spare.clear();
    lease.spare_bytes = 0;
  }
}

}  // namespace tandem::daemon

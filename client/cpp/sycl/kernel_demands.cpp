#include "client/cpp/sycl/kernel_demands.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace sycl::detail {

const KernelDemands* demands_of(const KernelEntry& entry) {
  for (const KernelDemands& demands : std::span(entry.image->demands, entry.image->demand_count)) {
    if (std::strcmp(demands.kernel, entry.name) == 0) {
      return &demands;
    }
  }
  return nullptr;
}

const char* unmet_demand(const KernelDemands& demands, const device& target) {
  for (std::uint64_t left = demands.aspects; left != 0; left &= left - 1) {
    if (!target.has(static_cast<aspect>(std::countr_zero(left)))) {
      return "the device lacks an aspect that the kernel's device_has names";
    }
  }
  if (demands.sub_group_size != 0 &&
      std::ranges::count(target.get_info<info::device::sub_group_sizes>(), demands.sub_group_size) == 0) {
    return "the kernel's reqd_sub_group_size is not among the device's sub_group_sizes";
  }
  const size_t limit = target.get_info<info::device::max_work_group_size>();
  const auto& size = demands.group_size;
  if (std::ranges::max(size) > limit || size[0] * size[1] * size[2] > limit) {
    return "the kernel's reqd_work_group_size exceeds the device's limit";
  }
  return nullptr;
}

void check_demands(const KernelEntry& entry, const device& target, const LaunchShape& shape) {
  const KernelDemands* demands = demands_of(entry);
  if (demands == nullptr) {
    return;
  }
  if (const char* reason = unmet_demand(*demands, target)) {
    fail(errc::kernel_not_supported, reason);
  }
  if (shape.has_groups && demands->group_size[0] != 0 && !std::ranges::equal(demands->group_size, shape.group.values)) {
    fail(errc::nd_range, "the size of the work-groups is not the kernel's reqd_work_group_size");
  }
}

Extent default_group_size(const KernelEntry& entry) {
  Extent size;
  if (const KernelDemands* demands = demands_of(entry); demands != nullptr && demands->group_size[0] != 0) {
    std::ranges::copy(demands->group_size, size.values);
  }
  return size;
}

}  // namespace sycl::detail

// What a kernel object says of itself.
#include <fmt/core.h>

#include <algorithm>
#include <sycl/detail/work_item.hpp>

#include "client/cpp/sycl/bundle.hpp"
#include "wire/opencl_c.hpp"

namespace sycl {
namespace {

namespace specific = info::kernel_device_specific;

/// What the kernel's attributes ask for, in whichever language.
detail::KernelDemands demands_of(const kernel& owner) {
  const detail::KernelState& state = *owner.state();
  detail::KernelDemands demands = state.demands != nullptr ? *state.demands : detail::KernelDemands{};
  if (state.signature.required_group_size_size() == 3) {
    std::ranges::copy(state.signature.required_group_size(), demands.group_size);
  }
  return demands;
}

}  // namespace

context kernel::get_context() const { return state()->bundle->owner; }

kernel_bundle<bundle_state::executable> kernel::get_kernel_bundle() const {
  return {detail::Internal{}, state()->bundle};
}

std::uint32_t info::kernel::num_args::query(const sycl::kernel& owner) {
  if (!owner.state()->kernel) {
    detail::fail(errc::invalid, "a C++ kernel has captures, not arguments to count");
  }
  return owner.state()->signature.parameters_size();
}

std::string info::kernel::function_name::query(const sycl::kernel& owner) { return owner.state()->signature.name(); }

std::string info::kernel::attributes::query(const sycl::kernel& owner) {
  if (owner.state()->kernel) {
    return owner.state()->signature.attributes();
  }
  const detail::KernelDemands demands = demands_of(owner);
  const auto& size = demands.group_size;
  std::string text = size[0] == 0 ? "" : fmt::format("reqd_work_group_size({},{},{})", size[2], size[1], size[0]);
  if (demands.sub_group_size != 0) {
    text += fmt::format("{}reqd_sub_group_size({})", text.empty() ? "" : " ", demands.sub_group_size);
  }
  return text;
}

range<3> specific::global_work_size::query(const sycl::kernel& /*owner*/, const sycl::device& /*target*/) {
  detail::fail(errc::invalid, "global_work_size is only for built-in kernels and custom devices");
}

range<3> specific::compile_work_group_size::query(const sycl::kernel& owner, const sycl::device& target) {
  detail::check_member(owner.get_context(), target);
  const detail::KernelDemands demands = demands_of(owner);
  return {demands.group_size[2], demands.group_size[1], demands.group_size[0]};
}

size_t specific::work_group_size::query(const sycl::kernel& owner, const sycl::device& target) {
  const size_t required = compile_work_group_size::query(owner, target).size();
  const size_t limit = target.get_info<info::device::max_work_group_size>();
  return required == 0 ? limit : std::min(required, limit);
}

size_t specific::preferred_work_group_size_multiple::query(const sycl::kernel& owner, const sycl::device& target) {
  return std::clamp<size_t>(detail::describe(target).lanes(), 1, work_group_size::query(owner, target));
}

// Machine code is made for each launch, so nothing is known yet. The standard asks only for a lower bound.
size_t specific::private_mem_size::query(const sycl::kernel& owner, const sycl::device& target) {
  detail::check_member(owner.get_context(), target);
  return 0;
}

std::uint32_t specific::compile_sub_group_size::query(const sycl::kernel& owner, const sycl::device& target) {
  detail::check_member(owner.get_context(), target);
  return demands_of(owner).sub_group_size;
}

std::uint32_t specific::max_sub_group_size::query(const sycl::kernel& owner, const sycl::device& target) {
  const std::uint32_t required = compile_sub_group_size::query(owner, target);
  if (owner.state()->kernel) {
    return tandem::wire::sub_group_size;
  }
  return required != 0 ? required : detail::default_sub_group_size;
}

std::uint32_t specific::max_num_sub_groups::query(const sycl::kernel& owner, const sycl::device& target) {
  const size_t size = max_sub_group_size::query(owner, target);
  return (work_group_size::query(owner, target) + size - 1) / size;
}

std::uint32_t specific::compile_num_sub_groups::query(const sycl::kernel& owner, const sycl::device& target) {
  detail::check_member(owner.get_context(), target);
  return 0;
}

}  // namespace sycl

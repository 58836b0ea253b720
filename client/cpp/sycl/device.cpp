// The platform, its devices and contexts, and what they say of themselves.
#include <algorithm>
#include <ostream>
#include <sycl/detail/work_item.hpp>
#include <sycl/kernel_bundle.hpp>

#include "client/cpp/core/devices.hpp"
#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/sharing.hpp"
#include "client/cpp/sycl/runtime.hpp"
#include "wire/limits.hpp"

namespace sycl {

using detail::describe;
using detail::job;
namespace v1 = detail::v1;

namespace {

/// Opens the job, so that an unreachable server is reported where a device is first asked for.
const std::vector<device>& root_devices() {
  static const auto* const all = [] {
    const bool node_as_gpu = detail::client::environment_variable("TANDEM_NODE_AS_GPU") == "1";
    std::vector<device> devices;
    for (const auto& [listed, kind] : detail::client::offered_devices(job().node(), node_as_gpu)) {
      devices.emplace_back(detail::Internal{}, std::make_shared<const detail::DeviceState>(
                                                   detail::DeviceState{*listed, kind, {0, listed->compute_units()}}));
    }
    return new std::vector(std::move(devices));
  }();
  return *all;
}

/// Whatever the program takes it for.
bool runs_on_cpu(const device& owner) { return describe(owner).kind() == v1::DEVICE_KIND_CPU; }

std::vector<info::fp_config> arithmetic(bool is_present, std::vector<info::fp_config> more = {}) {
  using enum info::fp_config;
  more.insert(more.begin(), {denorm, inf_nan, round_to_nearest, fma});
  return is_present ? more : std::vector<info::fp_config>{};
}

/// The capabilities that every member of the context has.
template <typename Descriptor>
auto of_all_devices(const context& owner) {
  auto common = owner.get_devices().front().get_info<Descriptor>();
  for (const device& member : owner.get_devices()) {
    const auto own = member.get_info<Descriptor>();
    std::erase_if(common, [&](auto capability) { return std::ranges::count(own, capability) == 0; });
  }
  return common;
}

/// The system's scope takes in the host, so it needs memory that the host and a kernel can use at once.
std::vector<memory_scope> atomic_scopes(const device& owner) {
  using enum memory_scope;
  std::vector scopes{work_item, sub_group, work_group, device};
  if (owner.has(aspect::usm_atomic_shared_allocations)) {
    scopes.push_back(system);
  }
  return scopes;
}

[[noreturn]] void refuse_opencl_query() { detail::fail(errc::invalid, "the query is only for the OpenCL back end"); }

bool is_of_type(const device& candidate, info::device_type type) {
  if (type == info::device_type::automatic) {
    return candidate == root_devices().front();
  }
  return type == info::device_type::all || type == candidate.get_info<info::device::device_type>();
}

std::uint32_t native_width(const device& owner, size_t element_bytes) {
  return runs_on_cpu(owner) ? std::max<size_t>(describe(owner).lanes() * sizeof(float) / element_bytes, 1) : 1;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, backend /*which*/) { return stream << "ext_tandem"; }

int detail::TypeSelector::operator()(const device& candidate) const { return is_of_type(candidate, type) ? 1 : -1; }

int detail::AspectSelector::operator()(const device& candidate) const {
  const auto has = [&](aspect which) { return candidate.has(which); };
  return std::ranges::all_of(wanted, has) && std::ranges::none_of(denied, has) ? 1 : -1;
}

device detail::select_device(const std::function<int(const device&)>& score) {
  std::optional<device> best;
  int best_score = -1;
  std::string names;
  for (const device& candidate : device::get_devices()) {
    names += (names.empty() ? "" : ", ") + describe(candidate).name();
    if (const int points = score(candidate); points > best_score) {
      best = candidate;
      best_score = points;
    }
  }
  if (!best) {
    throw exception(errc::runtime, "the selector accepts no device; " + job().node().host_name() + " has " + names);
  }
  return *best;
}

device detail::physical_device(std::uint32_t index) {
  return *std::find_if(root_devices().rbegin(), root_devices().rend(),
                       [&](const device& candidate) { return candidate.index() == index; });
}

device::device() : device(root_devices().front()) {}

std::uint32_t device::index() const { return describe(*this).index(); }

std::vector<device> device::get_devices(info::device_type type) {
  std::vector<device> found;
  std::ranges::copy_if(root_devices(), std::back_inserter(found),
                       [&](const device& candidate) { return is_of_type(candidate, type); });
  return found;
}

bool device::has(aspect wanted) const {
  const v1::Device& self = describe(*this);
  switch (wanted) {
    case aspect::cpu:
      return state()->kind == v1::DEVICE_KIND_CPU;
    case aspect::gpu:
      return state()->kind == v1::DEVICE_KIND_GPU;
    case aspect::accelerator:
      return state()->kind == v1::DEVICE_KIND_NODE;
    case aspect::emulated:
      return self.driver() == "test";
    case aspect::fp64:
      return self.fp64();
    case aspect::atomic64:
      return self.atomic64();
    case aspect::fp16:
    case aspect::online_compiler:
    case aspect::online_linker:
    case aspect::queue_profiling:
    case aspect::usm_device_allocations:
    case aspect::usm_host_allocations:
    case aspect::usm_shared_allocations:
    case aspect::ext_oneapi_limited_graph:
    case aspect::ext_oneapi_graph:
      return true;
    case aspect::usm_atomic_host_allocations:
      return detail::client::is_coherent_with(job(), self) &&
             detail::client::kind_of_host_memory(job()) == v1::MEMORY_KIND_SHARED;
    case aspect::usm_atomic_shared_allocations:
      return detail::client::is_coherent_with(job(), self);
    default:
      return false;
  }
}

platform device::get_platform() const { return {}; }

std::vector<platform> platform::get_platforms() { return {device().get_platform()}; }

bool platform::has(aspect wanted) const {
  return std::ranges::all_of(get_devices(), [&](const device& member) { return member.has(wanted); });
}

context::context(const std::vector<device>& members, const async_handler& handler, const property_list& properties)
    : Handle(std::make_shared<detail::ContextState>(detail::ContextState{members, handler})),
      PropertyOwner(properties) {
  if (members.empty()) {
    detail::fail(errc::invalid, "a context needs at least one device");
  }
}

std::vector<device> context::get_devices() const { return state()->devices; }

void detail::check_member(const context& scope, const device& member) {
  const std::vector<device>& members = scope.state()->devices;
  for (const device* each = &member; std::ranges::find(members, *each) == members.end();) {
    const std::optional<device>& parent = each->state()->parent;
    if (!parent) {
      throw exception(scope, errc::invalid, "the device " + describe(member).name() + " is not in the context");
    }
    each = &*parent;
  }
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TANDEM_ANSWER(Owner, descriptor, ...) \
  auto info::Owner::descriptor::query([[maybe_unused]] const sycl::Owner& owner) -> return_type { return __VA_ARGS__; }

TANDEM_ANSWER(platform, name, "Tandem")
TANDEM_ANSWER(platform, vendor, "Tandem")
TANDEM_ANSWER(platform, version, job().node().tandem_version())
TANDEM_ANSWER(platform, profile, "FULL_PROFILE")
TANDEM_ANSWER(platform, extensions, {})

TANDEM_ANSWER(context, platform, owner.get_platform())
TANDEM_ANSWER(context, devices, owner.get_devices())
TANDEM_ANSWER(context, atomic_memory_order_capabilities,
              of_all_devices<info::device::atomic_memory_order_capabilities>(owner))
TANDEM_ANSWER(context, atomic_memory_scope_capabilities,
              of_all_devices<info::device::atomic_memory_scope_capabilities>(owner))
TANDEM_ANSWER(context, atomic_fence_order_capabilities,
              of_all_devices<info::device::atomic_fence_order_capabilities>(owner))
TANDEM_ANSWER(context, atomic_fence_scope_capabilities,
              of_all_devices<info::device::atomic_fence_scope_capabilities>(owner))

TANDEM_ANSWER(device, platform, owner.get_platform())
TANDEM_ANSWER(device, name, describe(owner).name())
TANDEM_ANSWER(device, vendor, describe(owner).vendor())
TANDEM_ANSWER(device, vendor_id, describe(owner).vendor_id())
TANDEM_ANSWER(device, driver_version, describe(owner).driver() + " " + describe(owner).driver_version())
TANDEM_ANSWER(device, version, describe(owner).architecture())
TANDEM_ANSWER(device, backend_version, job().node().tandem_version())
TANDEM_ANSWER(device, max_compute_units, owner.state()->units.count)
TANDEM_ANSWER(device, max_clock_frequency, describe(owner).clock_mhz())
TANDEM_ANSWER(device, max_work_group_size, std::min<size_t>(describe(owner).max_group_size(), detail::max_group_size))
TANDEM_ANSWER(device, max_num_sub_groups, max_work_group_size::query(owner))
TANDEM_ANSWER(device, max_parameter_size, describe(owner).max_argument_bytes())
TANDEM_ANSWER(device, max_mem_alloc_size, describe(owner).memory_bytes())
TANDEM_ANSWER(device, global_mem_size, describe(owner).memory_bytes())
TANDEM_ANSWER(device, global_mem_cache_size, describe(owner).cache_bytes())
TANDEM_ANSWER(device, local_mem_size, describe(owner).local_memory_bytes())
TANDEM_ANSWER(device, local_mem_type, runs_on_cpu(owner) ? return_type::global : return_type::local)
TANDEM_ANSWER(device, host_unified_memory, runs_on_cpu(owner) && job().shares_memory())
TANDEM_ANSWER(device, max_constant_buffer_size, max_mem_alloc_size::query(owner))
TANDEM_ANSWER(device, half_fp_config, arithmetic(owner.has(aspect::fp16)))
TANDEM_ANSWER(device, single_fp_config, arithmetic(true, {fp_config::correctly_rounded_divide_sqrt}))
TANDEM_ANSWER(device, double_fp_config,
              arithmetic(owner.has(aspect::fp64), {fp_config::round_to_zero, fp_config::round_to_inf}))
TANDEM_ANSWER(device, atomic_memory_scope_capabilities, atomic_scopes(owner))
TANDEM_ANSWER(device, printf_buffer_size, tandem::wire::print_buffer_bytes)
TANDEM_ANSWER(device, built_in_kernel_ids, {})
TANDEM_ANSWER(device, native_vector_width_char, native_width(owner, 1))
TANDEM_ANSWER(device, native_vector_width_short, native_width(owner, 2))
TANDEM_ANSWER(device, native_vector_width_int, native_width(owner, 4))
TANDEM_ANSWER(device, native_vector_width_long, native_width(owner, 8))
TANDEM_ANSWER(device, native_vector_width_float, native_width(owner, 4))
TANDEM_ANSWER(device, native_vector_width_double, owner.has(aspect::fp64) ? native_width(owner, 8) : 0)

#undef TANDEM_ANSWER

auto info::device::execution_capabilities::query(const sycl::device& /*owner*/) -> return_type {
  refuse_opencl_query();
}

bool info::device::preferred_interop_user_sync::query(const sycl::device& /*owner*/) { refuse_opencl_query(); }

info::device_type info::device::device_type::query(const sycl::device& owner) {
  return owner.is_cpu() ? return_type::cpu : owner.is_gpu() ? return_type::gpu : return_type::accelerator;
}

std::vector<aspect> info::device::aspects::query(const sycl::device& owner) {
  std::vector<aspect> present;
  for (int value = 0; value <= static_cast<int>(aspect::ext_oneapi_graph); ++value) {
    if (owner.has(static_cast<aspect>(value))) {
      present.push_back(static_cast<aspect>(value));
    }
  }
  return present;
}

template <int Dimensions>
range<Dimensions> info::device::max_work_item_sizes<Dimensions>::query(const sycl::device& owner) {
  return detail::generate<range<Dimensions>, Dimensions>([&](size_t i) {
    return std::min<size_t>(describe(owner).max_group_extent(Dimensions - 1 - i), detail::max_group_size);
  });
}

template struct info::device::max_work_item_sizes<1>;
template struct info::device::max_work_item_sizes<2>;
template struct info::device::max_work_item_sizes<3>;

}  // namespace sycl

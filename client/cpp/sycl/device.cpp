// The platform, its devices and contexts, and what they say of themselves.
#include <algorithm>
#include <ostream>
#include <sycl/detail/work_item.hpp>

#include "client/cpp/sycl/runtime.hpp"

namespace sycl {

using detail::describe;
using detail::job;
namespace v1 = detail::v1;

namespace {

bool is_of_type(const device& candidate, info::device_type type) {
  if (type == info::device_type::automatic) {
    return candidate.index() == 0;
  }
  return type == info::device_type::all || type == candidate.get_info<info::device::device_type>();
}

std::uint32_t native_width(const device& owner, size_t element_bytes) {
  return owner.is_cpu() ? std::max<size_t>(describe(owner).lanes() * sizeof(float) / element_bytes, 1) : 1;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, backend /*which*/) { return stream << "ext_tandem"; }

int detail::TypeSelector::operator()(const device& candidate) const { return is_of_type(candidate, type) ? 1 : -1; }

int detail::AspectSelector::operator()(const device& candidate) const {
  const auto has = [&](aspect which) { return candidate.has(which); };
  return std::ranges::all_of(wanted, has) && std::ranges::none_of(denied, has) ? 1 : -1;
}

device detail::select_device(int (*score)(const void* selector, const device&), const void* selector) {
  std::optional<device> best;
  int best_score = -1;
  std::string names;
  for (const device& candidate : device::get_devices()) {
    names += (names.empty() ? "" : ", ") + describe(candidate).name();
    if (const int points = score(selector, candidate); points > best_score) {
      best = candidate;
      best_score = points;
    }
  }
  if (!best) {
    throw exception(errc::runtime, "the selector accepts no device; " + job().node().host_name() + " has " + names);
  }
  return *best;
}

// Opens the job, so that an unreachable server is reported where a device is first asked for.
device::device() { job(); }

std::vector<device> device::get_devices(info::device_type type) {
  std::vector<device> found;
  for (const v1::Device& listed : job().node().devices()) {
    if (const device candidate(detail::Internal{}, listed.index()); is_of_type(candidate, type)) {
      found.push_back(candidate);
    }
  }
  return found;
}

bool device::has(aspect wanted) const {
  const v1::Device& self = describe(*this);
  switch (wanted) {
    case aspect::cpu:
      return self.kind() == v1::DEVICE_KIND_CPU;
    case aspect::gpu:
      return self.kind() == v1::DEVICE_KIND_GPU;
    case aspect::accelerator:
      return self.kind() == v1::DEVICE_KIND_NODE;
    case aspect::emulated:
      return self.driver() == "test";
    case aspect::fp64:
      return self.fp64();
    case aspect::atomic64:
      return self.atomic64();
    case aspect::fp16:
    case aspect::queue_profiling:
    case aspect::usm_device_allocations:
    case aspect::ext_oneapi_limited_graph:
    case aspect::ext_oneapi_graph:
      return true;
    case aspect::usm_host_allocations:
    case aspect::usm_shared_allocations:
      return job().shares_memory();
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

TANDEM_ANSWER(device, platform, owner.get_platform())
TANDEM_ANSWER(device, name, describe(owner).name())
TANDEM_ANSWER(device, vendor, describe(owner).vendor())
TANDEM_ANSWER(device, vendor_id, describe(owner).vendor_id())
TANDEM_ANSWER(device, driver_version, describe(owner).driver() + " " + describe(owner).driver_version())
TANDEM_ANSWER(device, version, describe(owner).architecture())
TANDEM_ANSWER(device, backend_version, job().node().tandem_version())
TANDEM_ANSWER(device, max_compute_units, describe(owner).compute_units())
TANDEM_ANSWER(device, max_clock_frequency, describe(owner).clock_mhz())
TANDEM_ANSWER(device, max_work_group_size, std::min<size_t>(describe(owner).max_group_size(), detail::max_group_size))
TANDEM_ANSWER(device, max_num_sub_groups, max_work_group_size::query(owner))
TANDEM_ANSWER(device, max_parameter_size, describe(owner).max_argument_bytes())
TANDEM_ANSWER(device, max_mem_alloc_size, describe(owner).memory_bytes())
TANDEM_ANSWER(device, global_mem_size, describe(owner).memory_bytes())
TANDEM_ANSWER(device, global_mem_cache_size, describe(owner).cache_bytes())
TANDEM_ANSWER(device, local_mem_size, describe(owner).local_memory_bytes())
TANDEM_ANSWER(device, local_mem_type, owner.is_cpu() ? return_type::global : return_type::local)
TANDEM_ANSWER(device, host_unified_memory, owner.is_cpu() && job().shares_memory())
TANDEM_ANSWER(device, native_vector_width_char, native_width(owner, 1))
TANDEM_ANSWER(device, native_vector_width_short, native_width(owner, 2))
TANDEM_ANSWER(device, native_vector_width_int, native_width(owner, 4))
TANDEM_ANSWER(device, native_vector_width_long, native_width(owner, 8))
TANDEM_ANSWER(device, native_vector_width_float, native_width(owner, 4))
TANDEM_ANSWER(device, native_vector_width_double, owner.has(aspect::fp64) ? native_width(owner, 8) : 0)

#undef TANDEM_ANSWER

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

// Aspects, and the descriptors of get_info. Each descriptor's `query` gives its answer.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <sycl/access.hpp>
#include <sycl/range.hpp>
#include <vector>

namespace sycl {

class context;
class device;
class event;
class kernel;
class platform;
class queue;

enum class backend { ext_tandem };
std::ostream& operator<<(std::ostream& stream, backend which);

enum class aspect {
  cpu,
  gpu,
  accelerator,
  custom,
  emulated,
  host_debuggable,
  fp16,
  fp64,
  atomic64,
  image,
  online_compiler,
  online_linker,
  queue_profiling,
  usm_device_allocations,
  usm_host_allocations,
  usm_atomic_host_allocations,
  usm_shared_allocations,
  usm_atomic_shared_allocations,
  usm_system_allocations,
  ext_oneapi_limited_graph,
  ext_oneapi_graph,
};

#define TANDEM_INFO(Owner, descriptor, Type)            \
  struct descriptor {                                   \
    using return_type = Type;                           \
    static return_type query(const sycl::Owner& owner); \
  }

// An answer that is the same for every device.
#define TANDEM_FIXED_INFO(descriptor, Type, ...)                                    \
  struct descriptor {                                                               \
    using return_type = Type;                                                       \
    static return_type query(const sycl::device& /*owner*/) { return __VA_ARGS__; } \
  }

namespace info {

enum class device_type { cpu, gpu, accelerator, custom, automatic, host, all };
enum class local_mem_type { none, local, global };
enum class global_mem_cache_type { none, read_only, read_write };
enum class partition_property { no_partition, partition_equally, partition_by_counts, partition_by_affinity_domain };
enum class event_command_status { submitted, running, complete };

namespace platform {
TANDEM_INFO(platform, name, std::string);
TANDEM_INFO(platform, vendor, std::string);
TANDEM_INFO(platform, version, std::string);
TANDEM_INFO(platform, profile, std::string);
TANDEM_INFO(platform, extensions, std::vector<std::string>);
}  // namespace platform

namespace context {
TANDEM_INFO(context, platform, sycl::platform);
TANDEM_INFO(context, devices, std::vector<sycl::device>);
}  // namespace context

namespace device {
TANDEM_INFO(device, device_type, info::device_type);
TANDEM_INFO(device, platform, sycl::platform);
TANDEM_INFO(device, name, std::string);
TANDEM_INFO(device, vendor, std::string);
TANDEM_INFO(device, vendor_id, std::uint32_t);
TANDEM_INFO(device, driver_version, std::string);
TANDEM_INFO(device, version, std::string);
TANDEM_INFO(device, backend_version, std::string);
TANDEM_INFO(device, aspects, std::vector<aspect>);
TANDEM_INFO(device, max_compute_units, std::uint32_t);
TANDEM_INFO(device, max_clock_frequency, std::uint32_t);
TANDEM_INFO(device, max_work_group_size, size_t);
TANDEM_INFO(device, max_num_sub_groups, std::uint32_t);
TANDEM_INFO(device, max_parameter_size, size_t);
TANDEM_INFO(device, max_mem_alloc_size, std::uint64_t);
TANDEM_INFO(device, global_mem_size, std::uint64_t);
TANDEM_INFO(device, global_mem_cache_size, std::uint64_t);
TANDEM_INFO(device, local_mem_size, std::uint64_t);
TANDEM_INFO(device, local_mem_type, info::local_mem_type);
TANDEM_INFO(device, host_unified_memory, bool);

template <int Dimensions = 3>
struct max_work_item_sizes {
  using return_type = range<Dimensions>;
  static return_type query(const sycl::device& owner);
};

TANDEM_FIXED_INFO(max_work_item_dimensions, std::uint32_t, 3);
TANDEM_FIXED_INFO(sub_group_sizes, std::vector<size_t>, {1});
TANDEM_FIXED_INFO(address_bits, std::uint32_t, 64);
// In bits. A sub-buffer may in fact start at any element.
TANDEM_FIXED_INFO(mem_base_addr_align, std::uint32_t, 1024);
TANDEM_FIXED_INFO(global_mem_cache_type, info::global_mem_cache_type, info::global_mem_cache_type::read_write);
TANDEM_FIXED_INFO(global_mem_cache_line_size, std::uint32_t, 64);
TANDEM_FIXED_INFO(profiling_timer_resolution, size_t, 1);
TANDEM_FIXED_INFO(profile, std::string, "FULL_PROFILE");
TANDEM_FIXED_INFO(extensions, std::vector<std::string>, {});
TANDEM_FIXED_INFO(is_available, bool, true);
TANDEM_FIXED_INFO(is_compiler_available, bool, true);
TANDEM_FIXED_INFO(is_linker_available, bool, false);
TANDEM_FIXED_INFO(is_endian_little, bool, true);
TANDEM_FIXED_INFO(image_support, bool, false);
TANDEM_FIXED_INFO(queue_profiling, bool, true);
TANDEM_FIXED_INFO(partition_max_sub_devices, std::uint32_t, 0);
TANDEM_FIXED_INFO(partition_properties, std::vector<partition_property>, {});
TANDEM_FIXED_INFO(partition_type_property, partition_property, partition_property::no_partition);
TANDEM_FIXED_INFO(atomic_memory_order_capabilities, std::vector<memory_order>,
                  {memory_order::relaxed, memory_order::acquire, memory_order::release, memory_order::acq_rel,
                   memory_order::seq_cst});
TANDEM_FIXED_INFO(atomic_memory_scope_capabilities, std::vector<memory_scope>,
                  {memory_scope::work_item, memory_scope::sub_group, memory_scope::work_group, memory_scope::device});
struct atomic_fence_order_capabilities : atomic_memory_order_capabilities {};
struct atomic_fence_scope_capabilities : atomic_memory_scope_capabilities {};

// Kernels are vectorised across work-items, so scalar code is what every device prefers.
TANDEM_FIXED_INFO(preferred_vector_width_char, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_short, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_int, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_long, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_float, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_double, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_half, std::uint32_t, 0);
TANDEM_FIXED_INFO(native_vector_width_half, std::uint32_t, 0);
TANDEM_INFO(device, native_vector_width_char, std::uint32_t);
TANDEM_INFO(device, native_vector_width_short, std::uint32_t);
TANDEM_INFO(device, native_vector_width_int, std::uint32_t);
TANDEM_INFO(device, native_vector_width_long, std::uint32_t);
TANDEM_INFO(device, native_vector_width_float, std::uint32_t);
TANDEM_INFO(device, native_vector_width_double, std::uint32_t);
}  // namespace device

namespace queue {
TANDEM_INFO(queue, context, sycl::context);
TANDEM_INFO(queue, device, sycl::device);
}  // namespace queue

namespace event {
TANDEM_INFO(event, command_execution_status, event_command_status);
}

namespace event_profiling {
TANDEM_INFO(event, command_submit, std::uint64_t);
TANDEM_INFO(event, command_start, std::uint64_t);
TANDEM_INFO(event, command_end, std::uint64_t);
}  // namespace event_profiling

namespace kernel {
TANDEM_INFO(kernel, num_args, std::uint32_t);
TANDEM_INFO(kernel, function_name, std::string);
}  // namespace kernel

}  // namespace info

#define SYCL_EXT_TANDEM_EVENT_DEVICE 1

namespace ext::tandem::info::event_profiling {
/// The physical device that ran the command.
TANDEM_INFO(event, device, sycl::device);
}  // namespace ext::tandem::info::event_profiling

#undef TANDEM_FIXED_INFO
#undef TANDEM_INFO

}  // namespace sycl

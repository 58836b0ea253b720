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
class kernel_id;
class platform;
class queue;

#define SYCL_BACKEND_EXT_TANDEM 1

enum class backend { ext_tandem };
std::ostream& operator<<(std::ostream& stream, backend which);

/// Never defined: the objects behind Tandem's are the server's, so there are no native types.
template <backend Backend>
class backend_traits;
template <backend Backend, typename T>
using backend_input_t = typename backend_traits<Backend>::template input_type<T>;
template <backend Backend, typename T>
using backend_return_t = typename backend_traits<Backend>::template return_type<T>;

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

// The devices are the server's, so these say what holds for any server.
template <aspect Aspect>
struct any_device_has : std::bool_constant<Aspect != aspect::custom && Aspect != aspect::host_debuggable &&
                                           Aspect != aspect::image && Aspect != aspect::usm_system_allocations> {};
template <aspect Aspect>
struct all_devices_have
    : std::bool_constant<Aspect == aspect::fp16 || Aspect == aspect::online_compiler ||
                         Aspect == aspect::online_linker || Aspect == aspect::queue_profiling ||
                         Aspect == aspect::usm_device_allocations || Aspect == aspect::ext_oneapi_limited_graph ||
                         Aspect == aspect::ext_oneapi_graph> {};
template <aspect Aspect>
inline constexpr bool any_device_has_v = any_device_has<Aspect>::value;
template <aspect Aspect>
inline constexpr bool all_devices_have_v = all_devices_have<Aspect>::value;

namespace detail {

/// The base of the classes that answer queries.
template <typename Derived>
class Described {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  backend get_backend() const noexcept { return backend::ext_tandem; }
  template <typename Descriptor>
  typename Descriptor::return_type get_info() const {
    return Descriptor::query(static_cast<const Derived&>(*this));
  }
  template <typename Descriptor>
  typename Descriptor::return_type get_backend_info() const {
    return get_info<Descriptor>();
  }
};

}  // namespace detail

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

#define TANDEM_KERNEL_INFO(descriptor, Type)                                         \
  struct descriptor {                                                                \
    using return_type = Type;                                                        \
    static return_type query(const sycl::kernel& owner, const sycl::device& target); \
  }

namespace info {

enum class device_type { cpu, gpu, accelerator, custom, automatic, host, all };
enum class local_mem_type { none, local, global };
enum class global_mem_cache_type { none, read_only, read_write };
enum class partition_property { no_partition, partition_equally, partition_by_counts, partition_by_affinity_domain };
enum class partition_affinity_domain {
  not_applicable,
  numa,
  L4_cache,
  L3_cache,
  L2_cache,
  L1_cache,
  next_partitionable,
};
enum class fp_config {
  denorm,
  inf_nan,
  round_to_nearest,
  round_to_zero,
  round_to_inf,
  fma,
  correctly_rounded_divide_sqrt,
  soft_float,
};
enum class execution_capability { exec_kernel, exec_native_kernel };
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
TANDEM_INFO(context, atomic_memory_order_capabilities, std::vector<memory_order>);
TANDEM_INFO(context, atomic_fence_order_capabilities, std::vector<memory_order>);
TANDEM_INFO(context, atomic_memory_scope_capabilities, std::vector<memory_scope>);
TANDEM_INFO(context, atomic_fence_scope_capabilities, std::vector<memory_scope>);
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
TANDEM_INFO(device, max_constant_buffer_size, std::uint64_t);
TANDEM_INFO(device, half_fp_config, std::vector<fp_config>);
TANDEM_INFO(device, single_fp_config, std::vector<fp_config>);
TANDEM_INFO(device, double_fp_config, std::vector<fp_config>);
TANDEM_INFO(device, printf_buffer_size, size_t);
TANDEM_INFO(device, built_in_kernel_ids, std::vector<kernel_id>);
TANDEM_INFO(device, parent_device, sycl::device);
TANDEM_INFO(device, partition_max_sub_devices, std::uint32_t);
TANDEM_INFO(device, partition_properties, std::vector<partition_property>);
TANDEM_INFO(device, partition_affinity_domains, std::vector<partition_affinity_domain>);
TANDEM_INFO(device, partition_type_property, partition_property);
TANDEM_INFO(device, partition_type_affinity_domain, partition_affinity_domain);
// The standard has these two throw errc::invalid unless the back end is OpenCL.
TANDEM_INFO(device, execution_capabilities, std::vector<execution_capability>);
TANDEM_INFO(device, preferred_interop_user_sync, bool);

template <int Dimensions = 3>
struct max_work_item_sizes {
  using return_type = range<Dimensions>;
  static return_type query(const sycl::device& owner);
};

TANDEM_FIXED_INFO(max_work_item_dimensions, std::uint32_t, 3);
// Many programs take the greatest for the size that a kernel gets by default.
TANDEM_FIXED_INFO(sub_group_sizes, std::vector<size_t>, {1, 2, 4, 8, 16, 32});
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
TANDEM_FIXED_INFO(is_linker_available, bool, true);
TANDEM_FIXED_INFO(is_endian_little, bool, true);
TANDEM_FIXED_INFO(error_correction_support, bool, false);
TANDEM_FIXED_INFO(built_in_kernels, std::vector<std::string>, {});
TANDEM_FIXED_INFO(max_constant_args, std::uint32_t, 8);
TANDEM_FIXED_INFO(image_support, bool, false);
TANDEM_FIXED_INFO(max_read_image_args, std::uint32_t, 0);
TANDEM_FIXED_INFO(max_write_image_args, std::uint32_t, 0);
TANDEM_FIXED_INFO(max_samplers, std::uint32_t, 0);
TANDEM_FIXED_INFO(image2d_max_width, size_t, 0);
TANDEM_FIXED_INFO(image2d_max_height, size_t, 0);
TANDEM_FIXED_INFO(image3d_max_width, size_t, 0);
TANDEM_FIXED_INFO(image3d_max_height, size_t, 0);
TANDEM_FIXED_INFO(image3d_max_depth, size_t, 0);
TANDEM_FIXED_INFO(image_max_buffer_size, size_t, 0);
TANDEM_FIXED_INFO(queue_profiling, bool, true);
TANDEM_FIXED_INFO(atomic_memory_order_capabilities, std::vector<memory_order>,
                  {memory_order::relaxed, memory_order::acquire, memory_order::release, memory_order::acq_rel,
                   memory_order::seq_cst});
TANDEM_INFO(device, atomic_memory_scope_capabilities, std::vector<memory_scope>);
struct atomic_fence_order_capabilities : atomic_memory_order_capabilities {};
struct atomic_fence_scope_capabilities : atomic_memory_scope_capabilities {};

// Kernels are vectorised across work-items, so scalar code is what every device prefers.
TANDEM_FIXED_INFO(preferred_vector_width_char, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_short, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_int, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_long, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_float, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_double, std::uint32_t, 1);
TANDEM_FIXED_INFO(preferred_vector_width_half, std::uint32_t, 1);
TANDEM_FIXED_INFO(native_vector_width_half, std::uint32_t, 1);
TANDEM_INFO(device, native_vector_width_char, std::uint32_t);
TANDEM_INFO(device, native_vector_width_short, std::uint32_t);
TANDEM_INFO(device, native_vector_width_int, std::uint32_t);
TANDEM_INFO(device, native_vector_width_long, std::uint32_t);
TANDEM_INFO(device, native_vector_width_float, std::uint32_t);
TANDEM_INFO(device, native_vector_width_double, std::uint32_t);
struct preferred_vector_width_long_long : preferred_vector_width_long {};
struct native_vector_width_long_long : native_vector_width_long {};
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
TANDEM_INFO(kernel, attributes, std::string);
}  // namespace kernel

namespace kernel_device_specific {
TANDEM_KERNEL_INFO(global_work_size, range<3>);
TANDEM_KERNEL_INFO(work_group_size, size_t);
TANDEM_KERNEL_INFO(compile_work_group_size, range<3>);
TANDEM_KERNEL_INFO(preferred_work_group_size_multiple, size_t);
TANDEM_KERNEL_INFO(private_mem_size, size_t);
TANDEM_KERNEL_INFO(max_num_sub_groups, std::uint32_t);
TANDEM_KERNEL_INFO(compile_num_sub_groups, std::uint32_t);
TANDEM_KERNEL_INFO(max_sub_group_size, std::uint32_t);
TANDEM_KERNEL_INFO(compile_sub_group_size, std::uint32_t);
}  // namespace kernel_device_specific

}  // namespace info

#define SYCL_EXT_TANDEM_EVENT_DEVICE 1

namespace ext::tandem::info::event_profiling {
/// The physical device that ran the command.
TANDEM_INFO(event, device, sycl::device);
}  // namespace ext::tandem::info::event_profiling

#undef TANDEM_KERNEL_INFO
#undef TANDEM_FIXED_INFO
#undef TANDEM_INFO

}  // namespace sycl

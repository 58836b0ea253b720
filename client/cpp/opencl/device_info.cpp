// What devices say of themselves.
#include <fmt/core.h>

#include <optional>

#include "client/cpp/opencl/command_buffer.hpp"
#include "client/cpp/opencl/device.hpp"
#include "client/cpp/opencl/svm.hpp"
#include "wire/limits.hpp"
#include "wire/opencl_c.hpp"

namespace tandem::opencl {
namespace {

using MaybeAnswer = std::optional<Answer>;

// Constant memory is global memory, so nothing enforces these. Programs tend to size their data by them.
constexpr cl_ulong constant_buffer_bytes = cl_ulong{64} << 20;
constexpr cl_uint constant_arguments = 64;
constexpr cl_uint cache_line_bytes = 64;

constexpr cl_device_fp_config ieee_arithmetic = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
constexpr cl_device_atomic_capabilities atomics = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |
                                                  CL_DEVICE_ATOMIC_ORDER_SEQ_CST | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP |
                                                  CL_DEVICE_ATOMIC_SCOPE_DEVICE | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

Answer truth(bool value) { return Answer::of<cl_bool>(value ? CL_TRUE : CL_FALSE); }

/// Leaves out what the device lacks.
std::vector<cl_name_version> supported(const v1::Device& device, std::span<const std::string_view> names,
                                       cl_version version) {
  std::vector<cl_name_version> entries;
  for (const std::string_view name : names) {
    if ((device.fp64() || !name.ends_with("_fp64")) && (device.atomic64() || !name.starts_with("cl_khr_int64_"))) {
      entries.push_back(name_version(name, version));
    }
  }
  return entries;
}

std::vector<cl_name_version> extensions(const v1::Device& device) {
  std::vector<cl_name_version> entries = supported(device, wire::opencl_c_extensions, CL_MAKE_VERSION(1, 0, 0));
  std::ranges::copy(platform_extensions(), std::back_inserter(entries));
  return entries;
}

Answer versions_of(std::string_view name, std::span<const wire::Version> versions) {
  std::vector<cl_name_version> entries;
  for (const wire::Version version : versions) {
    entries.push_back(name_version(name, CL_MAKE_VERSION(version.major, version.minor, 0)));
  }
  return Answer::list(entries);
}

Answer versions_as_text(std::string_view prefix, std::span<const wire::Version> versions) {
  std::string text;
  for (const wire::Version version : versions) {
    text += fmt::format("{}{}{}.{}", text.empty() ? "" : " ", prefix, version.major, version.minor);
  }
  return Answer::text(text);
}

MaybeAnswer identity(const Device& device, cl_device_info name) {
  switch (name) {
    case CL_DEVICE_TYPE:
      return Answer::of<cl_device_type>(device.type);
    case CL_DEVICE_PLATFORM:
      return Answer::of<cl_platform_id>(platform().handle());
    case CL_DEVICE_NAME:
      return Answer::text(device.listed.name());
    case CL_DEVICE_VENDOR:
      return Answer::text(device.listed.vendor());
    case CL_DEVICE_VENDOR_ID:
      return Answer::of<cl_uint>(device.listed.vendor_id());
    case CL_DRIVER_VERSION:
      return Answer::text(job().node().tandem_version());
    case CL_DEVICE_PROFILE:
      return Answer::text("FULL_PROFILE");
    case CL_DEVICE_VERSION:
      return Answer::text(version_text);
    case CL_DEVICE_NUMERIC_VERSION:
      return Answer::of<cl_version>(version_number);
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED:
      // None, in the form that the standard asks for.
      return Answer::text("v0000-01-01-00");
    case CL_DEVICE_EXTENSIONS:
      return Answer::text(joined_names(extensions(device.listed)));
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
      return Answer::list(extensions(device.listed));
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_LINKER_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_PREFERRED_INTEROP_USER_SYNC:
      return truth(true);
    case CL_DEVICE_EXECUTION_CAPABILITIES:
      return Answer::of<cl_device_exec_capabilities>(CL_EXEC_KERNEL);
    case CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR:
      return Answer::of<cl_bitfield>(CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR);
    case CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR:
      return Answer::of<cl_command_queue_properties>(0);
    case command_buffer_supported_queue_properties:
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
      return Answer::of<cl_command_queue_properties>(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE |
                                                     CL_QUEUE_PROFILING_ENABLE);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION:
      return Answer::of<std::size_t>(1);
    default:
      return std::nullopt;
  }
}

MaybeAnswer limits(const Device& device, cl_device_info name) {
  const v1::Device& listed = device.listed;
  const bool is_cpu = listed.kind() == v1::DEVICE_KIND_CPU;
  switch (name) {
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return Answer::of<cl_uint>(device.units.count);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
      return Answer::of<cl_uint>(listed.clock_mhz());
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS:
      return Answer::of<cl_uint>(listed.max_group_extent_size());
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return Answer::list(std::vector<std::size_t>(listed.max_group_extent().begin(), listed.max_group_extent().end()));
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
      return Answer::of<std::size_t>(listed.max_group_size());
    case CL_DEVICE_MAX_NUM_SUB_GROUPS:
      return Answer::of<cl_uint>(listed.max_group_size() / wire::sub_group_size);
    case CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
      return Answer::of<std::size_t>(listed.lanes());
    case CL_DEVICE_MAX_PARAMETER_SIZE:
      return Answer::of<std::size_t>(listed.max_argument_bytes());
    case CL_DEVICE_ADDRESS_BITS:
      return Answer::of<cl_uint>(64);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return Answer::of<cl_ulong>(device.memory_bytes());
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN:
      return Answer::of<cl_uint>(base_alignment * CHAR_BIT);
    case CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE:
      return Answer::of<cl_uint>(base_alignment);
    case CL_DEVICE_GLOBAL_MEM_CACHE_TYPE:
      return Answer::of<cl_device_mem_cache_type>(listed.cache_bytes() > 0 ? CL_READ_WRITE_CACHE : CL_NONE);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE:
      return Answer::of<cl_ulong>(listed.cache_bytes());
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE:
      return Answer::of<cl_uint>(cache_line_bytes);
    case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE:
      return Answer::of<cl_ulong>(std::min(constant_buffer_bytes, device.memory_bytes()));
    case CL_DEVICE_MAX_CONSTANT_ARGS:
      return Answer::of<cl_uint>(constant_arguments);
    case CL_DEVICE_LOCAL_MEM_TYPE:
      return Answer::of<cl_device_local_mem_type>(is_cpu ? CL_GLOBAL : CL_LOCAL);
    case CL_DEVICE_LOCAL_MEM_SIZE:
      return Answer::of<cl_ulong>(listed.local_memory_bytes());
    case CL_DEVICE_PRINTF_BUFFER_SIZE:
      return Answer::of<std::size_t>(wire::print_buffer_bytes);
    // Programs that see unified memory turn to CL_MEM_USE_HOST_PTR to save copies, which here it does not.
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_ERROR_CORRECTION_SUPPORT:
      return truth(false);
    // Atomics need only their natural alignment.
    case CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT:
      return Answer::of<cl_uint>(0);
    default:
      return std::nullopt;
  }
}

MaybeAnswer vector_widths(const Device& device, cl_device_info name) {
  const v1::Device& listed = device.listed;
  const auto native = [&](std::size_t element_bytes) {
    return Answer::of<cl_uint>(listed.kind() == v1::DEVICE_KIND_CPU ? listed.lanes() * sizeof(float) / element_bytes
                                                                    : 1);
  };
  switch (name) {
    // The compiler fills vectors with work-items, so scalar kernels do best.
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT:
      return Answer::of<cl_uint>(1);
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
      return Answer::of<cl_uint>(listed.fp64() ? 1 : 0);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR:
      return native(sizeof(cl_char));
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT:
      return native(sizeof(cl_short));
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_INT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
      return native(sizeof(cl_int));
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG:
      return native(sizeof(cl_long));
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE:
      return listed.fp64() ? native(sizeof(cl_double)) : Answer::of<cl_uint>(0);
    default:
      return std::nullopt;
  }
}

MaybeAnswer language(const Device& device, cl_device_info name) {
  switch (name) {
    case CL_DEVICE_OPENCL_C_VERSION:
      return Answer::text("OpenCL C 1.2 Tandem");
    case CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR:
      return Answer::of<cl_version>(CL_MAKE_VERSION(1, 2, 0));
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
      return versions_of("OpenCL C", wire::opencl_c_versions);
    case CL_DEVICE_OPENCL_C_FEATURES:
      return Answer::list(supported(device.listed, wire::opencl_c_features, version_number));
    case CL_DEVICE_IL_VERSION:
      return versions_as_text("SPIR-V_", wire::spirv_versions);
    case CL_DEVICE_ILS_WITH_VERSION:
      return versions_of("SPIR-V", wire::spirv_versions);
    case CL_DEVICE_SPIR_VERSIONS:
      return versions_as_text("", {&wire::spir_version, 1});
    case CL_DEVICE_SINGLE_FP_CONFIG:
      return Answer::of<cl_device_fp_config>(ieee_arithmetic | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    case CL_DEVICE_DOUBLE_FP_CONFIG:
      return Answer::of<cl_device_fp_config>(
          device.listed.fp64() ? ieee_arithmetic | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF : 0);
    case CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES:
      return Answer::of<cl_device_atomic_capabilities>(atomics);
    case CL_DEVICE_SVM_CAPABILITIES:
      return Answer::of<cl_device_svm_capabilities>(svm_capabilities(device));
    case CL_DEVICE_ATOMIC_FENCE_CAPABILITIES:
      return Answer::of<cl_device_atomic_capabilities>(atomics | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM);
    case CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT:
    case CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT:
    case CL_DEVICE_PIPE_SUPPORT:
      return truth(true);
    // Neither has a limit of its own.
    case CL_DEVICE_MAX_PIPE_ARGS:
    case CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS:
      return Answer::of<cl_uint>(64);
    case CL_DEVICE_PIPE_MAX_PACKET_SIZE:
      return Answer::of<cl_uint>(wire::max_pipe_packet_bytes);
    default:
      return std::nullopt;
  }
}

MaybeAnswer partitioning(const Device& device, cl_device_info name) {
  using Properties = std::vector<cl_device_partition_property>;
  switch (name) {
    case CL_DEVICE_PARENT_DEVICE:
      return Answer::of<cl_device_id>(device.parent.handle());
    case CL_DEVICE_REFERENCE_COUNT:
      return Answer::of<cl_uint>(device.parent ? device.references() : 1);
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
      return Answer::of<cl_uint>(device.can_partition() ? device.units.count : 0);
    case CL_DEVICE_PARTITION_PROPERTIES:
      return Answer::list(device.can_partition()
                              ? Properties{CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS,
                                           CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN}
                              : Properties{0});
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
      return Answer::of<cl_device_affinity_domain>(device.can_partition() ? affinity_domains : 0);
    case CL_DEVICE_PARTITION_TYPE:
      return Answer::list(device.partition);
    default:
      return std::nullopt;
  }
}

MaybeAnswer absent_features(const Device& /*device*/, cl_device_info name) {
  switch (name) {
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT:
    case CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
      return truth(false);
    case CL_DEVICE_MAX_READ_IMAGE_ARGS:
    case CL_DEVICE_MAX_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_SAMPLERS:
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
    case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
    case CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE:
    case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
    case CL_DEVICE_MAX_ON_DEVICE_EVENTS:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF:
      return Answer::of<cl_uint>(0);
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_WIDTH:
    case CL_DEVICE_IMAGE3D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_DEPTH:
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE:
    case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE:
    case CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE:
    case CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE:
      return Answer::of<std::size_t>(0);
    case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES:
    case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
    case CL_DEVICE_HALF_FP_CONFIG:
      return Answer::of<cl_bitfield>(0);
    case CL_DEVICE_BUILT_IN_KERNELS:
      return Answer::text("");
    case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
      return Answer::nothing();
    default:
      return std::nullopt;
  }
}

Answer device_info(cl_device_id handle, cl_device_info name) {
  const Device& device = Device::from(handle);
  for (const auto topic : {limits, identity, vector_widths, language, partitioning, absent_features}) {
    if (MaybeAnswer answer = topic(device, name)) {
      return std::move(*answer);
    }
  }
  throw Refusal(CL_INVALID_VALUE);
}

}  // namespace

void add_device_info_calls(cl_icd_dispatch& table) { table.clGetDeviceInfo = entry<device_info>; }

}  // namespace tandem::opencl

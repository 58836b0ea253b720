// The OpenCL C that every device runs. The compiler enables exactly this, and the OpenCL driver advertises it.
#pragma once

#include <array>
#include <string_view>

namespace tandem::wire {

/// Each is at version 1.0.0, and is a macro in kernels.
inline constexpr auto opencl_c_extensions = std::to_array<std::string_view>({
    "cl_khr_byte_addressable_store",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_il_program",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_spir",
});

/// The optional parts of OpenCL C 3.0. Each is at version 3.0.0.
inline constexpr auto opencl_c_features = std::to_array<std::string_view>({
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_int64",
    "__opencl_c_pipes",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
});

struct Version {
  unsigned major;
  unsigned minor;
};

/// -cl-std=CL2.0 is taken too, but that version is not listed, since it has more than these features.
inline constexpr auto opencl_c_versions = std::to_array<Version>({{1, 0}, {1, 1}, {1, 2}, {3, 0}});
inline constexpr auto spirv_versions = std::to_array<Version>({{1, 0}, {1, 1}, {1, 2}, {1, 3}});
inline constexpr Version spir_version{1, 2};

inline constexpr unsigned max_pipe_packet_bytes = 4096;

inline constexpr std::string_view no_device_enqueue =
    "Tandem has no enqueue_kernel and no device queues. Kernels can pass work on through pipes: see docs/pipes.md. "
    "Only SYCL and job files have while and if nodes, which let kernels decide what runs next: see docs/graphs.md.";

/// Each work-item is a sub-group of its own. They make no progress independently, which cl_khr_subgroups would promise.
inline constexpr unsigned sub_group_size = 1;

}  // namespace tandem::wire

// The one table of entry points behind which HIP and the CUDA driver stand.
//
// HIP's module API mirrors CUDA's driver API in signatures, flags and error numbers, so most entries differ only in
// their names. The rest of the differences are the virtual functions of Driver.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

#include "daemon/devices/device.hpp"
#include "tandem/v1/device.pb.h"

namespace tandem::daemon::gpu {

using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using NodeHandle = struct OpaqueNode*;
/// A graph that is ready to be launched.
using ReplayHandle = struct OpaqueReplay*;

struct GridShape {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> block;
  unsigned local_bytes;

  bool operator==(const GridShape&) const = default;
};

/// Room for either vendor's description of a graph's kernel node.
using KernelNode = std::array<std::uint64_t, 8>;

// ENTRY(member, HIP's name, CUDA's name, parameters...). Each returns a status.
#define TANDEM_GPU_ENTRY_POINTS(ENTRY)                                                                              \
  ENTRY(initialise, hipInit, cuInit, unsigned)                                                                      \
  ENTRY(count_devices, hipGetDeviceCount, cuDeviceGetCount, int*)                                                   \
  ENTRY(get_device, hipDeviceGet, cuDeviceGet, int*, int)                                                           \
  ENTRY(get_name, hipDeviceGetName, cuDeviceGetName, char*, int, int)                                               \
  ENTRY(get_memory, hipDeviceTotalMem, cuDeviceTotalMem_v2, std::size_t*, int)                                      \
  ENTRY(get_attribute, hipDeviceGetAttribute, cuDeviceGetAttribute, int*, int, int)                                 \
  ENTRY(get_pci_address, hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, char*, int, int)                                \
  ENTRY(get_version, hipRuntimeGetVersion, cuDriverGetVersion, int*)                                                \
  ENTRY(allocate, hipMalloc, cuMemAlloc_v2, DeviceAddress*, std::size_t)                                            \
  ENTRY(free, hipFree, cuMemFree_v2, DeviceAddress)                                                                 \
  ENTRY(allocate_pinned, hipHostMalloc, cuMemHostAlloc, void**, std::size_t, unsigned)                              \
  ENTRY(free_pinned, hipHostFree, cuMemFreeHost, void*)                                                             \
  ENTRY(register_host, hipHostRegister, cuMemHostRegister_v2, void*, std::size_t, unsigned)                         \
  ENTRY(unregister_host, hipHostUnregister, cuMemHostUnregister, void*)                                             \
  ENTRY(get_host_address, hipHostGetDevicePointer, cuMemHostGetDevicePointer_v2, DeviceAddress*, void*, unsigned)   \
  ENTRY(copy_to_device, hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, DeviceAddress, void*, std::size_t, StreamHandle)  \
  ENTRY(copy_to_host, hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, void*, DeviceAddress, std::size_t, StreamHandle)    \
  ENTRY(copy, hipMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, DeviceAddress, DeviceAddress, std::size_t, StreamHandle)    \
  ENTRY(fill_8, hipMemsetD8Async, cuMemsetD8Async, DeviceAddress, std::uint8_t, std::size_t, StreamHandle)          \
  ENTRY(fill_16, hipMemsetD16Async, cuMemsetD16Async, DeviceAddress, std::uint16_t, std::size_t, StreamHandle)      \
  ENTRY(fill_32, hipMemsetD32Async, cuMemsetD32Async, DeviceAddress, std::uint32_t, std::size_t, StreamHandle)      \
  ENTRY(create_stream, hipStreamCreateWithFlags, cuStreamCreate, StreamHandle*, unsigned)                           \
  ENTRY(destroy_stream, hipStreamDestroy, cuStreamDestroy_v2, StreamHandle)                                         \
  ENTRY(wait_for_event, hipStreamWaitEvent, cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                 \
  ENTRY(create_event, hipEventCreateWithFlags, cuEventCreate, EventHandle*, unsigned)                               \
  ENTRY(destroy_event, hipEventDestroy, cuEventDestroy_v2, EventHandle)                                             \
  ENTRY(record_event, hipEventRecord, cuEventRecord, EventHandle, StreamHandle)                                     \
  ENTRY(query_event, hipEventQuery, cuEventQuery, EventHandle)                                                      \
  ENTRY(get_elapsed_time, hipEventElapsedTime, cuEventElapsedTime, float*, EventHandle, EventHandle)                \
  ENTRY(load_module, hipModuleLoadData, cuModuleLoadData, ModuleHandle*, const void*)                               \
  ENTRY(unload_module, hipModuleUnload, cuModuleUnload, ModuleHandle)                                               \
  ENTRY(get_function, hipModuleGetFunction, cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)        \
  ENTRY(create_graph, hipGraphCreate, cuGraphCreate, GraphHandle*, unsigned)                                        \
  ENTRY(destroy_graph, hipGraphDestroy, cuGraphDestroy, GraphHandle)                                                \
  ENTRY(add_kernel_node, hipGraphAddKernelNode, cuGraphAddKernelNode, NodeHandle*, GraphHandle, const NodeHandle*,  \
        std::size_t, const void*)                                                                                   \
  ENTRY(instantiate_graph, hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, ReplayHandle*, GraphHandle,   \
        unsigned long long)                                                                                         \
  ENTRY(destroy_replay, hipGraphExecDestroy, cuGraphExecDestroy, ReplayHandle)                                      \
  ENTRY(set_kernel_node, hipGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams, ReplayHandle, NodeHandle, \
        const void*)                                                                                                \
  ENTRY(launch_graph, hipGraphLaunch, cuGraphLaunch, ReplayHandle, StreamHandle)                                    \
  ENTRY(launch, hipModuleLaunchKernel, cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned,      \
        unsigned, unsigned, unsigned, StreamHandle, void**, void**)

struct EntryPoints {
#define TANDEM_DECLARE(member, hip, cuda, ...) int (*member)(__VA_ARGS__) = nullptr;
  TANDEM_GPU_ENTRY_POINTS(TANDEM_DECLARE)
#undef TANDEM_DECLARE
};

namespace status {
inline constexpr int success = 0;
inline constexpr int out_of_memory = 2;
inline constexpr int not_ready = 600;
}  // namespace status

class DriverError : public std::runtime_error {
 public:
  DriverError(int status, std::string_view action);

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

/// `action` completes "could not ...".
inline void check(int result, std::string_view action) {
  if (result != status::success) {
    throw DriverError(result, action);
  }
}

/// The status in words, with its number.
std::string explain(int status);

/// The vendor's numbers for device attributes.
struct Attributes {
  int compute_units;
  int clock_khz;
  int cache_bytes;
  int local_memory_bytes;
  int max_group_size;
  /// Followed by y and z.
  int max_group_extent_x;
  int lanes;
};

/// A vendor's library, initialised. Thread-safe. It is never unloaded, since its threads would outlive it.
class Driver {
 public:
  /// `kind` is "hip" or "cuda". Every caller gets the same object for a library. Throws LibraryAbsent if there is no
  /// such file, and another exception if it is unusable.
  static Driver& load(std::string_view kind, const std::string& library);

  virtual ~Driver() = default;

  const EntryPoints* operator->() const { return &calls_; }

  /// Throws for a GPU that Tandem cannot use.
  [[nodiscard]] v1::Device describe(int ordinal) const;
  /// As sysfs spells it.
  [[nodiscard]] std::string pci_address(int ordinal) const;
  /// Processes that are shown different GPUs number them differently. Throws if this one does not see it.
  [[nodiscard]] int ordinal_at(const std::string& pci_address) const;

  /// What code for one of its GPUs is compiled for.
  [[nodiscard]] virtual kernels::Target target(const v1::Device& device) const = 0;
  /// Streams for kernels that, with two more for transfers, get a hardware queue each.
  [[nodiscard]] virtual std::size_t compute_streams() const = 0;
  /// Whether launching a graph costs less than launching its kernels.
  [[nodiscard]] virtual bool has_quick_graphs() const = 0;
  [[nodiscard]] virtual KernelNode kernel_node(FunctionHandle function, const GridShape& shape,
                                               void** parameters) const = 0;
  /// What `load_module` takes for the compiler's output. A GPU must be current. It may take long, but unlike loading it
  /// holds up no other thread.
  [[nodiscard]] virtual std::string image_of(const std::string& binary) const = 0;
  /// Has the stream store a word in pinned memory when it gets there, which is seen sooner than an event. False if the
  /// driver does not do that.
  virtual bool enqueue_signal(StreamHandle stream, void* word, std::uint32_t value) const = 0;

  /// Readies a GPU for work, and returns what `make_current` takes.
  virtual std::intptr_t open(int ordinal) = 0;
  virtual void close(int ordinal) = 0;
  /// Directs the calling thread's further calls to an open GPU. If that GPU has failed, they say so.
  virtual void make_current(std::intptr_t opened) const = 0;

  /// A range of host memory is registered once for all GPUs, so these count its users.
  void register_host(void* host, std::size_t bytes);
  void unregister_host(void* host);

 protected:
  Driver(void* library, bool hip, const Attributes& attributes);

  /// Null if the library has no such function.
  template <typename Function>
  void find(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name, false));
  }
  template <typename Function>
  void require(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name, true));
  }

  [[nodiscard]] int device_handle(int ordinal) const;
  [[nodiscard]] int attribute(int number, int ordinal) const;
  /// Sets the vendor, the driver, its version and the architecture.
  virtual void identify(int ordinal, v1::Device& device) const = 0;

  /// In the vendor's own encoding.
  int version_ = 0;

 private:
  void* symbol(const char* name, bool required) const;

  void* library_;
  Attributes attributes_;
  EntryPoints calls_;
  std::mutex mutex_;
  std::map<void*, std::size_t> registrations_;
};

class LibraryAbsent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A handle from dlopen. Throws LibraryAbsent if there is no such file.
void* open_library(const std::string& library);

/// Each takes a handle from dlopen.
std::unique_ptr<Driver> bind_hip(void* library);
std::unique_ptr<Driver> bind_cuda(void* library);

}  // namespace tandem::daemon::gpu

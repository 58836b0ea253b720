#include "client/cpp/opencl/svm.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "client/cpp/core/sharing.hpp"
#include "client/cpp/opencl/checked_work.hpp"

namespace tandem::opencl {
namespace {

using std::size_t;

/// The live SVM allocations. Thread-safe, and never destroyed.
class Allocations {
 public:
  struct Rest {
    size_t bytes;
    /// Not retained, and only compared.
    const Context* context;
  };

  static Allocations& live() {
    static auto& all = *new Allocations();
    return all;
  }

  void add(void* start, size_t bytes, const Context& context) {
    const std::scoped_lock lock(mutex_);
    by_start_.emplace(reinterpret_cast<std::uintptr_t>(start), Rest{bytes, &context});
  }

  /// Does nothing unless an allocation starts there.
  void free(void* start) {
    std::unique_lock lock(mutex_);
    if (by_start_.erase(reinterpret_cast<std::uintptr_t>(start)) > 0) {
      lock.unlock();
      job().release(start);
    }
  }

  std::optional<Rest> from(const void* pointer) {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    const std::scoped_lock lock(mutex_);
    const auto next = by_start_.upper_bound(address);
    if (next == by_start_.begin()) {
      return std::nullopt;
    }
    const auto& [start, whole] = *std::prev(next);
    return address - start < whole.bytes ? std::optional(Rest{whole.bytes - (address - start), whole.context})
                                         : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<std::uintptr_t, Rest> by_start_;
};

/// False for the program's ordinary memory. Refuses null, and SVM that is too short or another context's.
bool is_svm(const Context& context, const void* pointer, size_t bytes) {
  require(pointer != nullptr, CL_INVALID_VALUE);
  const auto rest = Allocations::live().from(pointer);
  if (rest) {
    require(rest->context == &context, CL_INVALID_CONTEXT);
    require(bytes <= rest->bytes, CL_INVALID_VALUE);
  }
  return rest.has_value();
}

void require_svm(const Context& context, const void* pointer, size_t bytes) {
  require(is_svm(context, pointer, bytes), CL_INVALID_VALUE);
}

bool has_fine_grain(const Reference<Device>& device) { return client::is_coherent_with(job(), device->listed); }

// ------------------------------------------------------------------------------------------------------- Allocating

v1::MemoryKind kind_for(const Context& context, cl_svm_mem_flags flags) {
  constexpr cl_svm_mem_flags access = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
  require((flags & ~(access | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)) == 0 &&
              std::popcount(flags & access) <= 1,
          CL_INVALID_VALUE);
  if ((flags & ~access) != 0) {
    require((flags & CL_MEM_SVM_FINE_GRAIN_BUFFER) != 0 && std::ranges::any_of(context.devices, has_fine_grain),
            CL_INVALID_VALUE);
    return v1::MEMORY_KIND_SHARED;
  }
  const auto takes_it_in_place = [](const Reference<Device>& device) {
    return client::kind_of_shared_memory(job(), device->listed) == v1::MEMORY_KIND_SHARED;
  };
  return std::ranges::all_of(context.devices, takes_it_in_place) ? v1::MEMORY_KIND_SHARED : v1::MEMORY_KIND_MIRRORED;
}

void* allocate(cl_context owner, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) noexcept {
  void* start = nullptr;
  status_of([&] {
    const Context& context = Context::from(owner);
    require(bytes > 0 && context.devices.any_has_room_for(bytes) && std::popcount(alignment) <= 1, CL_INVALID_VALUE);
    start = job().allocate(bytes, kind_for(context, flags), alignment);
    Allocations::live().add(start, bytes, context);
  });
  return start;
}

void free_now(cl_context owner, void* start) noexcept {
  status_of([&] {
    Context::from(owner);
    Allocations::live().free(start);
  });
}

using FreeCallback = void (*)(cl_command_queue, cl_uint, void**, void*);

void enqueue_free(cl_command_queue queue, cl_uint count, void** pointers, FreeCallback callback, void* data,
                  cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_SVM_FREE, wait_count, wait_list, event);
  require((count == 0) == (pointers == nullptr), CL_INVALID_VALUE);
  auto free_all = [=, starts = std::vector(pointers, pointers + count), kept = Reference(command.queue())]() mutable {
    if (callback != nullptr) {
      return callback(kept.handle(), count, starts.data(), data);
    }
    for (void* start : starts) {
      Allocations::live().free(start);
    }
  };
  command.conclude(job().host_task(command.placement(), std::move(free_all)));
}

// --------------------------------------------------------------------------------------------------------- Commands

void copy(cl_command_queue queue, cl_bool blocking, void* destination, const void* source, size_t bytes,
          cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_SVM_MEMCPY, wait_count, wait_list, event);
  const client::Copy checked = checked_svm_copy(*command.queue().context, destination, source, bytes);
  command.conclude(job().copy(command.placement(), checked), blocking);
}

void fill(cl_command_queue queue, void* start, const void* pattern, size_t pattern_bytes, size_t bytes,
          cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_SVM_MEMFILL, wait_count, wait_list, event);
  const std::span checked = checked_svm_fill(*command.queue().context, start, pattern, pattern_bytes, bytes);
  command.conclude(job().fill(command.placement(), start, bytes, checked));
}

void map(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void* start, size_t bytes, cl_uint wait_count,
         const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_SVM_MAP, wait_count, wait_list, event);
  const bool discards = map_discards(flags);
  require(bytes > 0, CL_INVALID_VALUE);
  require_svm(*command.queue().context, start, bytes);
  // The access makes it fail if the bytes are poisoned.
  const client::Access access{start, discards ? 0 : bytes, v1::ACCESS_MODE_READ};
  client::Placement placement = command.placement();
  placement.accesses = {&access, 1};
  command.conclude(job().marker(placement), blocking);
}

void unmap(cl_command_queue queue, void* start, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_SVM_UNMAP, wait_count, wait_list, event);
  require_svm(*command.queue().context, start, 0);
  command.conclude(job().marker(command.placement()));
}

void migrate(cl_command_queue queue, cl_uint count, const void** pointers, const size_t* sizes,
             cl_mem_migration_flags flags, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const Command command(queue, CL_COMMAND_SVM_MIGRATE_MEM, wait_count, wait_list, event);
  check_migration(count, static_cast<const void*>(pointers), flags);
  for (cl_uint index = 0; index < count; ++index) {
    require_svm(*command.queue().context, pointers[index], sizes != nullptr ? sizes[index] : 0);
  }
  command.conclude(job().marker(command.placement()));
}

// ---------------------------------------------------------------------------------------------------------- Kernels

void set_argument(cl_kernel handle, cl_uint index, const void* pointer) {
  Kernel::from(handle).arguments().set_pointer(index, pointer);
}

/// A kernel that follows stored pointers is given all SVM, so a list of them needs only to be checked.
void set_execution_info(cl_kernel handle, cl_kernel_exec_info name, size_t bytes, const void* value) {
  Kernel::from(handle);
  if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS) {
    require(bytes % sizeof(void*) == 0 && (value != nullptr || bytes == 0), CL_INVALID_VALUE);
    return;
  }
  require(name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM && bytes == sizeof(cl_bool) && value != nullptr,
          CL_INVALID_VALUE);
  require(*static_cast<const cl_bool*>(value) == CL_FALSE, CL_INVALID_OPERATION);
}

}  // namespace

cl_device_svm_capabilities svm_capabilities(const Device& device) {
  return CL_DEVICE_SVM_COARSE_GRAIN_BUFFER |
         (client::is_coherent_with(job(), device.listed) ? CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS : 0);
}

std::optional<size_t> svm_bytes_from(const void* pointer) {
  const auto rest = Allocations::live().from(pointer);
  return rest ? std::optional(rest->bytes) : std::nullopt;
}

client::Copy checked_svm_copy(const Context& context, void* destination, const void* source, size_t bytes) {
  if (bytes > 0) {
    is_svm(context, destination, bytes);
    is_svm(context, source, bytes);
  }
  return without_overlap({.destination = destination, .source = source, .row_bytes = bytes});
}

std::span<const std::byte> checked_svm_fill(const Context& context, void* start, const void* pattern,
                                            size_t pattern_bytes, size_t bytes) {
  if (bytes > 0) {
    require_svm(context, start, bytes);
  }
  return checked_pattern(pattern, pattern_bytes, reinterpret_cast<std::uintptr_t>(start), bytes);
}

void add_svm_calls(cl_icd_dispatch& table) {
  table.clSVMAlloc = allocate;
  table.clSVMFree = free_now;
  table.clEnqueueSVMFree = entry<enqueue_free>;
  table.clEnqueueSVMMemcpy = entry<copy>;
  table.clEnqueueSVMMemFill = entry<fill>;
  table.clEnqueueSVMMap = entry<map>;
  table.clEnqueueSVMUnmap = entry<unmap>;
  table.clEnqueueSVMMigrateMem = entry<migrate>;
  table.clSetKernelArgSVMPointer = entry<set_argument>;
  table.clSetKernelExecInfo = entry<set_execution_info>;
}

}  // namespace tandem::opencl

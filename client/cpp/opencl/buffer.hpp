#pragma once

#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/cpp/opencl/context.hpp"
#include "client/cpp/opencl/host_mirror.hpp"

namespace tandem::opencl {

/// One of the job's allocations, or for a sub-buffer a part of its parent's. A pipe is one too.
class Buffer : public Object<Buffer, cl_mem, CL_INVALID_MEM_OBJECT> {
 public:
  struct Mapping {
    std::size_t offset;
    std::size_t bytes;
    bool writable;
  };

  struct PipeShape {
    cl_uint packet_bytes;
    cl_uint capacity;
  };

  Buffer(Context& context, cl_mem_flags flags, std::size_t size, void* host_pointer,
         std::vector<cl_mem_properties> properties, std::optional<PipeShape> pipe = {});
  Buffer(Buffer& parent, cl_mem_flags flags, cl_buffer_region region);
  /// The memory is freed, and the callbacks are called, once the commands that use it have ended.
  ~Buffer();

  /// As `from`, but refuses a pipe.
  static Buffer& plain(cl_mem handle) {
    Buffer& buffer = from(handle);
    require(!buffer.pipe, CL_INVALID_MEM_OBJECT);
    return buffer;
  }

  /// What every command that uses a pipe declares, so that they take turns.
  [[nodiscard]] client::Access whole_access() const { return {address, size, v1::ACCESS_MODE_READ_WRITE}; }
  /// Refuses bytes that are not all inside.
  [[nodiscard]] std::byte* at(std::size_t offset, std::size_t bytes) const {
    require(offset <= size && bytes <= size - offset, CL_INVALID_VALUE);
    return address + offset;
  }
  /// Whether it was made from shared virtual memory, which it then uses in place.
  [[nodiscard]] bool uses_svm() const { return address == host_pointer; }
  /// Where maps show its first byte. That is `address` itself if the program shares the memory with the server.
  std::byte* view();

  void add_mapping(Mapping mapping);
  /// Forgets a mapping that starts at `pointer`, and refuses if there is none.
  Mapping take_mapping(const void* pointer);
  [[nodiscard]] std::size_t mapping_count() const;

  const Reference<Context> context;
  const Reference<Buffer> parent;
  const cl_mem_flags flags;
  const std::size_t origin = 0;
  const std::size_t size;
  const std::vector<cl_mem_properties> properties;
  const std::optional<PipeShape> pipe;
  std::byte* const address;
  /// These two are set for CL_MEM_USE_HOST_PTR only, and the mirror not if that is shared virtual memory.
  std::byte* const host_pointer;
  const std::shared_ptr<HostMirror> mirror;
  DestructorCallbacks destructor_callbacks;

 private:
  mutable std::mutex mutex_;
  std::vector<Mapping> mappings_;
  /// Made by the first map, and kept so that later ones find its pages ready.
  std::shared_ptr<void> staging_;
};

/// Copies outside any queue, and waits. Returns the failure, if any.
std::optional<client::Error> copy_now(void* destination, const void* source, std::size_t bytes);

}  // namespace tandem::opencl

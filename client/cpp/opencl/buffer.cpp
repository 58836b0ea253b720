// The life of buffers and sub-buffers.
#include "client/cpp/opencl/buffer.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "client/cpp/opencl/svm.hpp"
#include "wire/limits.hpp"

namespace tandem::opencl {
namespace {

constexpr cl_mem_flags kernel_access = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags host_access = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_memory = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

void check_flags(cl_mem_flags flags, cl_mem_flags allowed) {
  require((flags & ~allowed) == 0 && std::popcount(flags & kernel_access) <= 1 &&
              std::popcount(flags & host_access) <= 1 &&
              ((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & host_memory) == CL_MEM_USE_HOST_PTR),
          CL_INVALID_VALUE);
}

/// Shared memory is mapped without a copy. A GPU would reach it across the bus, so it is for contexts that have none.
std::byte* allocate(const Context& context, cl_mem_flags flags, std::size_t size) try {
  const bool shared = (flags & CL_MEM_ALLOC_HOST_PTR) != 0 && job().shares_memory() &&
                      std::ranges::all_of(context.devices, [](const Reference<Device>& device) {
                        return device->listed.kind() == v1::DEVICE_KIND_CPU;
                      });
  return static_cast<std::byte*>(job().allocate(size, shared ? v1::MEMORY_KIND_SHARED : v1::MEMORY_KIND_BUFFER));
} catch (const client::Error& error) {
  context.notify(error);
  throw Refusal(CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

cl_mem create_buffer_with_properties(cl_context owner, const cl_mem_properties* list, cl_mem_flags flags,
                                     std::size_t size, void* host_pointer) {
  Context& context = Context::from(owner);
  require(list == nullptr || list[0] == 0, CL_INVALID_PROPERTY);
  check_flags(flags, kernel_access | host_access | host_memory);
  require(size > 0 && context.devices.any_has_room_for(size), CL_INVALID_BUFFER_SIZE);
  require((host_pointer != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0),
          CL_INVALID_HOST_PTR);
  require(size <= svm_bytes_from(host_pointer).value_or(size), CL_INVALID_BUFFER_SIZE);

  auto buffer =
      std::make_unique<Buffer>(context, flags, size, (flags & CL_MEM_USE_HOST_PTR) != 0 ? host_pointer : nullptr,
                               std::vector<cl_mem_properties>(list != nullptr ? 1 : 0));
  if ((flags & CL_MEM_COPY_HOST_PTR) != 0) {
    if (const auto failure = copy_now(buffer->address, host_pointer, size)) {
      context.notify(*failure);
      throw Refusal(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    }
  }
  if (buffer->mirror && (flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)) != 0) {
    buffer->mirror->leave_to_program();
  }
  return buffer.release()->handle();
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host_pointer) {
  return create_buffer_with_properties(context, nullptr, flags, size, host_pointer);
}

/// A sub-buffer's access of one kind: what it asks for, which may only narrow its parent's, or else the parent's.
cl_mem_flags narrow(cl_mem_flags inherited, cl_mem_flags asked) {
  require(asked == 0 || asked == inherited || asked == CL_MEM_HOST_NO_ACCESS || inherited == 0 ||
              inherited == CL_MEM_READ_WRITE,
          CL_INVALID_VALUE);
  return asked != 0 ? asked : inherited;
}

cl_mem create_sub_buffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* details) {
  Buffer& parent = Buffer::plain(handle);
  require(!parent.parent, CL_INVALID_MEM_OBJECT);
  check_flags(flags, kernel_access | host_access);
  flags = narrow(parent.flags & kernel_access, flags & kernel_access) |
          narrow(parent.flags & host_access, flags & host_access) | (parent.flags & host_memory);
  require(type == CL_BUFFER_CREATE_TYPE_REGION && details != nullptr, CL_INVALID_VALUE);
  const auto region = *static_cast<const cl_buffer_region*>(details);
  require(region.size > 0, CL_INVALID_BUFFER_SIZE);
  std::ignore = parent.at(region.origin, region.size);
  require(region.origin % base_alignment == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET);
  return (new Buffer(parent, flags, region))->handle();
}

Answer buffer_info(cl_mem handle, cl_mem_info name) {
  const Buffer& buffer = Buffer::from(handle);
  switch (name) {
    case CL_MEM_TYPE:
      return Answer::of<cl_mem_object_type>(buffer.pipe ? CL_MEM_OBJECT_PIPE : CL_MEM_OBJECT_BUFFER);
    case CL_MEM_FLAGS:
      return Answer::of<cl_mem_flags>(buffer.flags);
    case CL_MEM_SIZE:
      return Answer::of<std::size_t>(buffer.pipe ? std::size_t{buffer.pipe->capacity} * buffer.pipe->packet_bytes
                                                 : buffer.size);
    case CL_MEM_HOST_PTR:
      return Answer::of<void*>(buffer.host_pointer);
    case CL_MEM_MAP_COUNT:
      return Answer::of<cl_uint>(buffer.mapping_count());
    case CL_MEM_REFERENCE_COUNT:
      return Answer::of<cl_uint>(buffer.references());
    case CL_MEM_CONTEXT:
      return Answer::of<cl_context>(buffer.context.handle());
    case CL_MEM_ASSOCIATED_MEMOBJECT:
      return Answer::of<cl_mem>(buffer.parent.handle());
    case CL_MEM_OFFSET:
      return Answer::of<std::size_t>(buffer.origin);
    case CL_MEM_USES_SVM_POINTER:
      return Answer::of<cl_bool>(buffer.uses_svm() ? CL_TRUE : CL_FALSE);
    case CL_MEM_PROPERTIES:
      return Answer::list(buffer.properties);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

void add_destructor_callback(cl_mem handle, void (*callback)(cl_mem, void*), void* data) {
  Buffer::from(handle).destructor_callbacks.add(callback, handle, data);
}

}  // namespace

Buffer::Buffer(Context& context, cl_mem_flags flags, std::size_t size, void* host_pointer,
               std::vector<cl_mem_properties> properties, std::optional<PipeShape> pipe)
    : context(context),
      flags(flags),
      size(size),
      properties(std::move(properties)),
      pipe(pipe),
      address(svm_bytes_from(host_pointer) ? static_cast<std::byte*>(host_pointer) : allocate(context, flags, size)),
      host_pointer(static_cast<std::byte*>(host_pointer)),
      mirror(host_pointer != nullptr && !uses_svm() ? std::make_shared<HostMirror>(host_pointer, address, size)
                                                    : nullptr) {}

Buffer::Buffer(Buffer& parent, cl_mem_flags flags, cl_buffer_region region)
    : context(parent.context),
      parent(parent),
      flags(flags),
      origin(region.origin),
      size(region.size),
      address(parent.address + origin),
      host_pointer(parent.host_pointer != nullptr ? parent.host_pointer + origin : nullptr),
      mirror(parent.mirror) {}

Buffer::~Buffer() {
  const std::function<void()> callbacks = destructor_callbacks.take();
  if (parent || uses_svm()) {
    if (callbacks) {
      callbacks();
    }
    return;
  }
  if (mirror) {
    mirror->detach();
  }
  const client::EventPtr freed = job().release(address);
  if (callbacks) {
    job().when_ended(freed, [callbacks, outlasting = context] { callbacks(); });
  }
  if (staging_) {
    job().when_ended(freed, [outlasting = std::move(staging_)] {});
  }
}

std::byte* Buffer::view() {
  if (parent) {
    return parent->view() + origin;
  }
  if (host_pointer != nullptr) {
    return host_pointer;
  }
  if (job().find_allocation(address)->kind == v1::MEMORY_KIND_SHARED) {
    return address;
  }
  const std::scoped_lock lock(mutex_);
  if (!staging_) {
    constexpr std::align_val_t alignment{wire::page_bytes};
    staging_.reset(operator new(size, alignment), [](void* memory) { operator delete(memory, alignment); });
  }
  return static_cast<std::byte*>(staging_.get());
}

void Buffer::add_mapping(Mapping mapping) {
  const std::scoped_lock lock(mutex_);
  mappings_.push_back(mapping);
}

Buffer::Mapping Buffer::take_mapping(const void* pointer) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(view());
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(mappings_, offset, &Mapping::offset);
  require(found != mappings_.end(), CL_INVALID_VALUE);
  const Mapping mapping = *found;
  mappings_.erase(found);
  return mapping;
}

std::size_t Buffer::mapping_count() const {
  const std::scoped_lock lock(mutex_);
  return mappings_.size();
}

std::optional<client::Error> copy_now(void* destination, const void* source, std::size_t bytes) {
  const client::EventPtr node = job().copy({}, {.destination = destination, .source = source, .row_bytes = bytes});
  job().wait(*node);
  return node->failure();
}

void add_buffer_calls(cl_icd_dispatch& table) {
  table.clCreateBuffer = entry<create_buffer>;
  table.clCreateBufferWithProperties = entry<create_buffer_with_properties>;
  table.clCreateSubBuffer = entry<create_sub_buffer>;
  table.clRetainMemObject = entry<Buffer::retain_handle>;
  table.clReleaseMemObject = entry<Buffer::release_handle>;
  table.clGetMemObjectInfo = entry<buffer_info>;
  table.clSetMemObjectDestructorCallback = entry<add_destructor_callback>;
}

}  // namespace tandem::opencl

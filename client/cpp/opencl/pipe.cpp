// Pipes, which are buffers that only kernels can use.
#include "wire/pipe.h"

#include "client/cpp/opencl/buffer.hpp"
#include "wire/opencl_c.hpp"

namespace tandem::opencl {
namespace {

constexpr cl_mem_flags pipe_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

cl_mem create_pipe(cl_context owner, cl_mem_flags flags, cl_uint packet_bytes, cl_uint capacity,
                   const cl_pipe_properties* properties) {
  Context& context = Context::from(owner);
  require((flags & ~pipe_flags) == 0 && properties == nullptr, CL_INVALID_VALUE);
  require(packet_bytes > 0 && packet_bytes <= wire::max_pipe_packet_bytes && capacity > 0, CL_INVALID_PIPE_SIZE);
  require(capacity <= wire::most_pipe_packets, CL_MEM_OBJECT_ALLOCATION_FAILURE);
  const PipeHeader header = wire::empty_pipe(packet_bytes, capacity);
  auto pipe =
      std::make_unique<Buffer>(context, flags != 0 ? flags : pipe_flags, wire::allocation_bytes(header), nullptr,
                               std::vector<cl_mem_properties>(), Buffer::PipeShape{packet_bytes, capacity});
  const client::Access access = pipe->whole_access();
  job().fill({.accesses = {&access, 1}}, pipe->address, sizeof header, std::as_bytes(std::span(&header, 1)));
  return pipe.release()->handle();
}

Answer pipe_info(cl_mem handle, cl_pipe_info name) {
  const Buffer& memory = Buffer::from(handle);
  require(memory.pipe.has_value(), CL_INVALID_MEM_OBJECT);
  switch (name) {
    case CL_PIPE_PACKET_SIZE:
      return Answer::of<cl_uint>(memory.pipe->packet_bytes);
    case CL_PIPE_MAX_PACKETS:
      return Answer::of<cl_uint>(memory.pipe->capacity);
    case CL_PIPE_PROPERTIES:
      return Answer::nothing();
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

}  // namespace

void add_pipe_calls(cl_icd_dispatch& table) {
  table.clCreatePipe = entry<create_pipe>;
  table.clGetPipeInfo = entry<pipe_info>;
}

}  // namespace tandem::opencl

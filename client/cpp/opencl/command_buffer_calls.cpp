// The entry points of cl_khr_command_buffer.

#include "client/cpp/opencl/checked_work.hpp"
#include "client/cpp/opencl/command_buffer.hpp"
#include "client/cpp/opencl/svm.hpp"

namespace tandem::opencl {
namespace {

using std::size_t;
using Handle = cl_command_buffer_khr;

constexpr cl_command_buffer_info_khr context_query = 0x1299;
/// Those of cl_khr_command_buffer_mutable_dispatch and cl_khr_command_buffer_multi_device.
constexpr cl_bitfield flags_of_other_extensions = 0b111;

Handle create(cl_uint count, const cl_command_queue* queues, const cl_command_buffer_properties_khr* list) {
  require(count == 1 && queues != nullptr, CL_INVALID_VALUE);
  Queue& queue = Queue::from(queues[0]);
  cl_bitfield flags = 0;
  auto properties = read_properties(list, CL_INVALID_VALUE, [&](cl_properties name, cl_properties value) {
    require(name == CL_COMMAND_BUFFER_FLAGS_KHR && (value & ~flags_of_other_extensions) == 0, CL_INVALID_VALUE);
    flags = value;
  });
  require(flags == 0, CL_INVALID_PROPERTY);
  return (new CommandBuffer(queue, std::move(properties)))->handle();
}

void finalise(Handle handle) { CommandBuffer::from(handle).finalise(); }

void enqueue(cl_uint count, cl_command_queue* queues, Handle handle, cl_uint wait_count, const cl_event* wait_list,
             cl_event* event) {
  CommandBuffer& commands = CommandBuffer::from(handle);
  require(commands.is_finalised(), CL_INVALID_OPERATION);
  require(count == (queues != nullptr ? 1 : 0), CL_INVALID_VALUE);
  const Command command(queues != nullptr ? queues[0] : commands.queue.handle(), CL_COMMAND_COMMAND_BUFFER_KHR,
                        wait_count, wait_list, event);
  command.require_context(*commands.queue->context);
  require(&*command.queue().device == &*commands.queue->device, CL_INVALID_DEVICE);
  commands.replay(command);
}

Answer info(Handle handle, cl_command_buffer_info_khr name) {
  const CommandBuffer& commands = CommandBuffer::from(handle);
  switch (name) {
    case CL_COMMAND_BUFFER_QUEUES_KHR:
      return Answer::of<cl_command_queue>(commands.queue.handle());
    case CL_COMMAND_BUFFER_NUM_QUEUES_KHR:
      return Answer::of<cl_uint>(1);
    case CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR:
      return Answer::of<cl_uint>(commands.references());
    case CL_COMMAND_BUFFER_STATE_KHR:
      return Answer::of<cl_command_buffer_state_khr>(commands.is_finalised() ? CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR
                                                                             : CL_COMMAND_BUFFER_STATE_RECORDING_KHR);
    case CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR:
      return Answer::list(commands.properties);
    case context_query:
      return Answer::of<cl_context>(commands.queue->context.handle());
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

// ------------------------------------------------------------------------------------------------------- Recording

using Step = CommandBuffer::Step;

Buffer& buffer_for(const CommandBuffer& commands, cl_mem handle) {
  Buffer& buffer = Buffer::plain(handle);
  require(&*buffer.context == &*commands.queue->context, CL_INVALID_CONTEXT);
  return buffer;
}

Step barrier(const CommandBuffer& commands) { return {.node = commands.recorder().marker(), .is_barrier = true}; }

template <typename... Shape>
Step copy(const CommandBuffer& commands, cl_mem from, cl_mem to, Shape... shape) {
  Buffer& source = buffer_for(commands, from);
  Buffer& destination = buffer_for(commands, to);
  const client::Copy checked = checked_copy(source, destination, shape...);
  return {checked.row_bytes > 0 ? *commands.recorder().copy(checked) : commands.recorder().marker(),
          {{&source, false}, {&destination, true}}};
}

Step fill(const CommandBuffer& commands, cl_mem handle, const void* pattern, size_t pattern_bytes, size_t offset,
          size_t bytes) {
  Buffer& buffer = buffer_for(commands, handle);
  const std::span checked = checked_pattern(pattern, pattern_bytes, offset, bytes);
  std::byte* const start = buffer.at(offset, bytes);
  return {bytes > 0 ? commands.recorder().fill(start, bytes, checked) : commands.recorder().marker(),
          {{&buffer, true}}};
}

Step copy_svm(const CommandBuffer& commands, void* destination, const void* source, size_t bytes) {
  const client::Copy checked = checked_svm_copy(*commands.queue->context, destination, source, bytes);
  std::optional<v1::GraphNode> node = bytes > 0 ? commands.recorder().copy(checked) : commands.recorder().marker();
  if (!node) {
    commands.queue->context->notify(
        {v1::ERROR_CODE_UNSUPPORTED, "a command buffer runs in the server, so both ends of its copies must be SVM"});
    throw Refusal(CL_INVALID_VALUE);
  }
  return {std::move(*node)};
}

Step fill_svm(const CommandBuffer& commands, void* start, const void* pattern, size_t pattern_bytes, size_t bytes) {
  const std::span checked = checked_svm_fill(*commands.queue->context, start, pattern, pattern_bytes, bytes);
  return {bytes > 0 ? commands.recorder().fill(start, bytes, checked) : commands.recorder().marker()};
}

Step launch(const CommandBuffer& commands, cl_kernel handle, cl_uint dimensions, const size_t* offset,
            const size_t* global_size, const size_t* group_size) try {
  Kernel& kernel = Kernel::from(handle);
  const client::Launch checked = checked_launch(*commands.queue, kernel, dimensions, offset, global_size, group_size);
  if (checked.is_empty()) {
    return {commands.recorder().marker()};
  }
  Step step{commands.recorder().launch(checked), kernel.arguments().buffers(), kernel};
  const client::ComputeUnits units = commands.queue->device->own_units();
  step.node.mutable_kernel()->set_first_unit(units.first);
  step.node.mutable_kernel()->set_unit_count(units.count);
  return step;
} catch (const client::Error& error) {
  refuse_launch(*commands.queue, error);
}

/// Puts the parameters that all clCommand calls have around those of `make_step`.
template <auto make_step>
struct Recording;

template <typename... Parameters, Step (*make_step)(const CommandBuffer&, Parameters...)>
struct Recording<make_step> {
  static void call(Handle handle, cl_command_queue queue, const cl_properties* properties, Parameters... arguments,
                   cl_uint wait_count, const cl_sync_point_khr* wait_list, cl_sync_point_khr* sync_point,
                   cl_mutable_command_khr* mutable_handle) {
    CommandBuffer& commands = CommandBuffer::from(handle);
    require(queue == nullptr, CL_INVALID_COMMAND_QUEUE);
    require((properties == nullptr || properties[0] == 0) && mutable_handle == nullptr, CL_INVALID_VALUE);
    require((wait_count == 0) == (wait_list == nullptr), CL_INVALID_SYNC_POINT_WAIT_LIST_KHR);
    const cl_sync_point_khr own = commands.record(make_step(commands, arguments...), {wait_list, wait_count});
    if (sync_point != nullptr) {
      *sync_point = own;
    }
  }
};

/// For images. The other arguments are never looked at.
void record_absent_feature(Handle handle) {
  CommandBuffer::from(handle);
  throw Refusal(CL_INVALID_OPERATION);
}

template <auto function>
void* address_of() {
  return reinterpret_cast<void*>(entry<function>);
}

}  // namespace

void* find_command_buffer_call(std::string_view name) {
  using Sizes = const size_t*;
  static const std::map<std::string_view, void*> calls{
      {"clCreateCommandBufferKHR", address_of<create>()},
      {"clFinalizeCommandBufferKHR", address_of<finalise>()},
      {"clRetainCommandBufferKHR", address_of<CommandBuffer::retain_handle>()},
      {"clReleaseCommandBufferKHR", address_of<CommandBuffer::release_handle>()},
      {"clEnqueueCommandBufferKHR", address_of<enqueue>()},
      {"clGetCommandBufferInfoKHR", address_of<info>()},
      {"clCommandBarrierWithWaitListKHR", address_of<Recording<barrier>::call>()},
      {"clCommandCopyBufferKHR", address_of<Recording<copy<size_t, size_t, size_t>>::call>()},
      {"clCommandCopyBufferRectKHR",
       address_of<Recording<copy<Sizes, Sizes, Sizes, size_t, size_t, size_t, size_t>>::call>()},
      {"clCommandFillBufferKHR", address_of<Recording<fill>::call>()},
      {"clCommandNDRangeKernelKHR", address_of<Recording<launch>::call>()},
      {"clCommandCopyBufferToImageKHR", address_of<record_absent_feature>()},
      {"clCommandCopyImageKHR", address_of<record_absent_feature>()},
      {"clCommandCopyImageToBufferKHR", address_of<record_absent_feature>()},
      {"clCommandFillImageKHR", address_of<record_absent_feature>()},
      {"clCommandSVMMemcpyKHR", address_of<Recording<copy_svm>::call>()},
      {"clCommandSVMMemFillKHR", address_of<Recording<fill_svm>::call>()},
  };
  const auto found = calls.find(name);
  return found != calls.end() ? found->second : nullptr;
}

}  // namespace tandem::opencl

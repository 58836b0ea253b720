// The commands that run kernels.
#include <algorithm>

#include "client/cpp/opencl/checked_work.hpp"

namespace tandem::opencl {
namespace {

using std::size_t;

/// The core checks the rest: whatever it finds wrong with the range is then the group's size.
void set_range(client::Launch& launch, const v1::Device& device, const size_t* offset, const size_t* global_size,
               const size_t* group_size) {
  if (group_size != nullptr) {
    launch.group_size = {1, 1, 1};
  } else if (const auto& required = launch.kernel->signature()->required_group_size(); !required.empty()) {
    launch.group_size = {required[0], required[1], required[2]};
  }
  size_t items = 1;
  for (unsigned dimension = 0; dimension < launch.dimensions; ++dimension) {
    const size_t size = launch.global_size[dimension] = global_size != nullptr ? global_size[dimension] : 0;
    require(!__builtin_mul_overflow(items, size, &items), CL_INVALID_GLOBAL_WORK_SIZE);
    if (offset != nullptr) {
      require(offset[dimension] <= SIZE_MAX - size, CL_INVALID_GLOBAL_OFFSET);
      launch.global_offset[dimension] = offset[dimension];
    }
    if (group_size != nullptr) {
      require(group_size[dimension] <= device.max_group_extent(static_cast<int>(dimension)), CL_INVALID_WORK_ITEM_SIZE);
      (*launch.group_size)[dimension] = group_size[dimension];
    }
  }
}

client::EventPtr submit(const Command& command, const client::Launch& launch,
                        std::span<const client::Access> pipes) try {
  client::Placement placement = command.placement();
  placement.accesses = pipes;
  return launch.is_empty() ? job().marker(placement) : job().launch(placement, launch);
} catch (const client::Error& error) {
  refuse_launch(command.queue(), error);
}

void run(const Command& command, cl_kernel handle, cl_uint dimensions, const size_t* offset, const size_t* global_size,
         const size_t* group_size) {
  Kernel& kernel = Kernel::from(handle);
  const client::Launch launch = checked_launch(command.queue(), kernel, dimensions, offset, global_size, group_size);
  const Arguments& arguments = kernel.arguments();
  arguments.visit_mirrors([](HostMirror& mirror, bool /*may_write*/) { mirror.before_use(); });
  client::EventPtr node = submit(command, launch, arguments.pipe_accesses());
  arguments.visit_mirrors([&](HostMirror& mirror, bool may_write) {
    if (may_write) {
      mirror.written_by(node);
    }
  });
  command.conclude(std::move(node));
}

void enqueue_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                   const size_t* global_size, const size_t* group_size, cl_uint wait_count, const cl_event* wait_list,
                   cl_event* event) {
  run(Command(queue, CL_COMMAND_NDRANGE_KERNEL, wait_count, wait_list, event), kernel, dimensions, offset, global_size,
      group_size);
}

void enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count, const cl_event* wait_list,
                  cl_event* event) {
  const size_t one = 1;
  run(Command(queue, CL_COMMAND_TASK, wait_count, wait_list, event), kernel, 1, nullptr, &one, &one);
}

}  // namespace

client::Launch checked_launch(const Queue& queue, Kernel& kernel, cl_uint dimensions, const size_t* offset,
                              const size_t* global_size, const size_t* group_size) {
  require(&*kernel.program().context == &*queue.context, CL_INVALID_CONTEXT);
  const Arguments& arguments = kernel.arguments();
  client::Launch launch{.kernel = &kernel.on(*queue.device, CL_INVALID_PROGRAM_EXECUTABLE),
                        .arguments = arguments.block(),
                        .dimensions = dimensions,
                        .local_bytes = arguments.local_bytes()};
  arguments.check();
  require(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION);
  set_range(launch, queue.device->listed, offset, global_size, group_size);
  return launch;
}

void refuse_launch(const Queue& queue, const client::Error& error) {
  // Tuners try sizes until one is refused, so a wrong size is not worth a message.
  require(error.code() != v1::ERROR_CODE_INVALID_RANGE, CL_INVALID_WORK_GROUP_SIZE);
  queue.context->notify(error);
  throw Refusal(CL_OUT_OF_RESOURCES);
}

void add_launch_calls(cl_icd_dispatch& table) {
  table.clEnqueueNDRangeKernel = entry<enqueue_range>;
  table.clEnqueueTask = entry<enqueue_task>;
}

}  // namespace tandem::opencl

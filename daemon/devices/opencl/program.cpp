#include "daemon/devices/opencl/program.hpp"

#include <fmt/core.h>

#include <cstring>

#include "daemon/devices/gpu/grid.hpp"
#include "daemon/devices/gpu/translated_arguments.hpp"

namespace tandem::daemon::opencl {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

std::string build_log(cl_program program, cl_device_id device) {
  std::size_t bytes = 0;
  api(device).clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
  std::vector<char> log(bytes + 1);
  api(device).clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
  return log.data();
}

/// All that a kernel could take, as kernels/gpu/arguments.hpp numbers it.
struct Arguments {
  std::vector<cl_mem> buffers;
  std::vector<std::uint64_t> words;
  std::size_t first_slice_word;

  Arguments(const KernelLaunch& launch, const kernels::AddressTranslation& layout, Buffers& places) {
    const std::string block = translated_arguments(launch, layout, {});
    first_slice_word = block.size() / word_bytes;
    words.resize(first_slice_word + sizeof(kernels::GpuSlice) / word_bytes);
    std::memcpy(words.data(), block.data(), block.size());
    for (std::uint64_t& address : std::span(words).first(first_slice_word).last(layout.pointers_size())) {
      const auto [buffer, offset] = places.find(address);
      buffers.push_back(buffer);
      address = offset;
    }
    if (!layout.uses_table()) {
      return;
    }
    std::vector<kernels::TableEntry> table = translation_table(launch.mappings);
    table.resize(kernels::opencl_table_entries);
    for (const kernels::TableEntry& entry : table) {
      const auto [buffer, offset] = places.find(entry.begin + entry.displacement);
      buffers.push_back(buffer);
      words.insert(words.end(), {entry.begin, entry.end, offset - entry.begin});
    }
  }
};

}  // namespace

Program::Program(cl_context context, cl_device_id device, const kernels::MachineCode& code) : code_(code) {
  const cl_icd_dispatch& cl = api(device);
  const std::size_t needed = (code.buffers_size() + code.words_size() + 1) * word_bytes;
  if (const auto most = property<std::size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE); needed > most) {
    throw std::runtime_error(
        fmt::format("it needs {} bytes of arguments, and the OpenCL driver takes {}", needed, most));
  }
  program_ = make("load the kernel", cl.clCreateProgramWithIL, cl.clReleaseProgram, context, code.binary().data(),
                  code.binary().size());
  const bool can_round =
      (property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const char* options = can_round ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
  if (cl.clBuildProgram(program_.get(), 1, &device, options, nullptr, nullptr) != CL_SUCCESS) {
    throw std::runtime_error("the OpenCL driver cannot build it: " + build_log(program_.get(), device));
  }
  kernel_ = make("find the kernel", cl.clCreateKernel, cl.clReleaseKernel, program_.get(), kernels::entry_name);
  check(cl.clGetKernelWorkGroupInfo(kernel_.get(), device, CL_KERNEL_WORK_GROUP_SIZE, sizeof max_group_size_,
                                    &max_group_size_, nullptr),
        "query the kernel");
  check(cl.clGetKernelInfo(kernel_.get(), CL_KERNEL_NUM_ARGS, sizeof parameters_, &parameters_, nullptr),
        "query the kernel");
  code_.clear_binary();
}

std::string Program::obstacle(const KernelLaunch& launch) const {
  if (code_.translation().uses_table() && launch.mappings.size() > kernels::opencl_table_entries) {
    return fmt::format("it follows pointers that may lead into {} allocations, and through OpenCL it can reach {}",
                       launch.mappings.size(), kernels::opencl_table_entries);
  }
  const kernels::Extent& group = launch.geometry.group_size;
  if (launch.kernel->facts().observes_groups() && group[0] * group[1] * group[2] > max_group_size_) {
    return fmt::format("the OpenCL driver runs it in groups of at most {} work-items", max_group_size_);
  }
  return {};
}

void Program::enqueue(cl_command_queue queue, const KernelLaunch& launch, Buffers& buffers, v1::Device limits) const {
  const cl_icd_dispatch& cl = api(queue);
  Arguments arguments(launch, code_.translation(), buffers);
  const bool in_groups = launch.kernel->facts().observes_groups();
  limits.set_max_group_size(std::min<std::size_t>(limits.max_group_size(), max_group_size_));
  const kernels::Extent block = in_groups ? launch.geometry.group_size : gpu::choose_block(launch.box, limits);
  gpu::for_each_grid(launch.geometry, launch.box, block, in_groups, [&](auto& slice, const kernels::Extent& blocks) {
    std::memcpy(&arguments.words[arguments.first_slice_word], &slice, sizeof slice);
    cl_uint position = 0;
    const auto pass = [&](std::size_t bytes, const void* value) {
      check(cl.clSetKernelArg(kernel_.get(), position++, bytes, value), "pass an argument");
    };
    for (const std::uint32_t number : code_.buffers()) {
      pass(word_bytes, static_cast<const void*>(&arguments.buffers.at(number)));
    }
    for (const std::uint32_t number : code_.words()) {
      pass(word_bytes, &arguments.words.at(number));
    }
    if (position < parameters_) {
      pass(std::max<std::size_t>(launch.local_bytes, word_bytes), nullptr);
    }
    const kernels::Extent items{blocks[0] * block[0], blocks[1] * block[1], blocks[2] * block[2]};
    check(cl.clEnqueueNDRangeKernel(queue, kernel_.get(), 3, nullptr, items.data(), block.data(), 0, nullptr, nullptr),
          "launch the kernel");
  });
}

}  // namespace tandem::daemon::opencl

// Creating and querying kernels.
#include "client/cpp/opencl/kernel.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "wire/opencl_c.hpp"

namespace tandem::opencl {
namespace {

using std::size_t;

bool is_same_parameter(const v1::Parameter& one, const v1::Parameter& other) {
  return one.kind() == other.kind() && one.offset() == other.offset() && one.bytes() == other.bytes() &&
         one.type_name() == other.type_name();
}

cl_kernel create_kernel(cl_program program, const char* name) {
  Program& owner = Program::from(program);
  require(name != nullptr, CL_INVALID_VALUE);
  return (new Kernel(owner, name))->handle();
}

void create_all_kernels(cl_program handle, cl_uint room, cl_kernel* out, cl_uint* count) {
  Program& program = Program::from(handle);
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (const std::string& name : kernel_names(program.builds())) {
    try {
      kernels.push_back(std::make_unique<Kernel>(program, name));
    } catch (const Refusal& refusal) {
      // The standard has kernels left out that differ from device to device.
      require(refusal.status == CL_INVALID_KERNEL_DEFINITION, refusal.status);
    }
  }
  if (out != nullptr) {
    require(room >= kernels.size(), CL_INVALID_VALUE);
    std::ranges::transform(kernels, out, [](auto& kernel) { return kernel.release()->handle(); });
  }
  if (count != nullptr) {
    *count = kernels.size();
  }
}

cl_kernel clone_kernel(cl_kernel handle) {
  Kernel& original = Kernel::from(handle);
  auto clone = std::make_unique<Kernel>(original.program(), original.signature().name());
  clone->arguments() = original.arguments();
  return clone.release()->handle();
}

void set_argument(cl_kernel handle, cl_uint index, size_t size, const void* value) {
  Kernel::from(handle).arguments().set(index, size, value);
}

Answer kernel_info(cl_kernel handle, cl_kernel_info name) {
  const Kernel& kernel = Kernel::from(handle);
  switch (name) {
    case CL_KERNEL_FUNCTION_NAME:
      return Answer::text(kernel.signature().name());
    case CL_KERNEL_NUM_ARGS:
      return Answer::of<cl_uint>(kernel.signature().parameters_size());
    case CL_KERNEL_REFERENCE_COUNT:
      return Answer::of<cl_uint>(kernel.references());
    case CL_KERNEL_CONTEXT:
      return Answer::of<cl_context>(kernel.program().context.handle());
    case CL_KERNEL_PROGRAM:
      return Answer::of<cl_program>(kernel.program().handle());
    case CL_KERNEL_ATTRIBUTES:
      return Answer::text(kernel.signature().attributes());
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

cl_kernel_arg_address_qualifier address_space_of(const v1::Parameter& parameter) {
  switch (parameter.kind()) {
    case v1::PARAMETER_KIND_GLOBAL_POINTER:
      return CL_KERNEL_ARG_ADDRESS_GLOBAL;
    case v1::PARAMETER_KIND_CONSTANT_POINTER:
      return CL_KERNEL_ARG_ADDRESS_CONSTANT;
    case v1::PARAMETER_KIND_LOCAL_POINTER:
      return CL_KERNEL_ARG_ADDRESS_LOCAL;
    default:
      return CL_KERNEL_ARG_ADDRESS_PRIVATE;
  }
}

Answer argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info name) {
  const v1::KernelSignature& signature = Kernel::from(handle).signature();
  require(std::cmp_less(index, signature.parameters_size()), CL_INVALID_ARG_INDEX);
  const v1::Parameter& parameter = signature.parameters(static_cast<int>(index));
  require(!parameter.type_name().empty(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
  const auto flag_if = [&](const char* word, cl_kernel_arg_type_qualifier flag) {
    return parameter.type_qualifiers().find(word) != std::string::npos ? flag : 0;
  };
  switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
      return Answer::of<cl_kernel_arg_address_qualifier>(address_space_of(parameter));
    case CL_KERNEL_ARG_ACCESS_QUALIFIER:
      return Answer::of<cl_kernel_arg_access_qualifier>(pipe_access(parameter));
    case CL_KERNEL_ARG_TYPE_NAME:
      return Answer::text(parameter.type_name());
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
      return Answer::of<cl_kernel_arg_type_qualifier>(
          flag_if("const", CL_KERNEL_ARG_TYPE_CONST) | flag_if("pipe", CL_KERNEL_ARG_TYPE_PIPE) |
          flag_if("restrict", CL_KERNEL_ARG_TYPE_RESTRICT) | flag_if("volatile", CL_KERNEL_ARG_TYPE_VOLATILE));
    case CL_KERNEL_ARG_NAME:
      return Answer::text(parameter.name());
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

/// A kernel on the device that a query names, which may be left out if there is only one.
struct KernelOnDevice {
  KernelOnDevice(cl_kernel handle, cl_device_id named)
      : kernel(Kernel::from(handle)),
        device(Device::from(named == nullptr && kernel.program().devices.size() == 1
                                ? kernel.program().devices.handles().front()
                                : named)),
        signature(*kernel.on(device, CL_INVALID_DEVICE).signature()) {
    std::ranges::copy(signature.required_group_size(), required.begin());
    const size_t required_items = required[0] * required[1] * required[2];
    largest_group = device.listed.max_group_size();
    largest_group = required_items > 0 ? std::min(required_items, largest_group) : largest_group;
  }

  Kernel& kernel;
  const Device& device;
  const v1::KernelSignature& signature;
  /// Zeros if any size will do.
  std::array<size_t, 3> required{};
  size_t largest_group;
};

Answer work_group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name) {
  const KernelOnDevice subject(handle, device);
  switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
      return Answer::of<size_t>(subject.largest_group);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
      return Answer::list(subject.required);
    case CL_KERNEL_LOCAL_MEM_SIZE:
      return Answer::of<cl_ulong>(subject.signature.static_local_bytes() + subject.kernel.arguments().local_bytes());
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
      return Answer::of<size_t>(subject.device.listed.lanes());
    case CL_KERNEL_PRIVATE_MEM_SIZE:
      // A lower bound is asked for, and machine code is made only at launch.
      return Answer::of<cl_ulong>(0);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

void get_sub_group_info(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info name, size_t input_bytes,
                        const void* input, size_t room, void* value, size_t* size) {
  static_assert(wire::sub_group_size == 1, "a group is taken to have as many sub-groups as work-items");
  const KernelOnDevice subject(handle, device);
  const auto given_sizes = [&](size_t most) {
    require(input != nullptr && input_bytes > 0 && input_bytes % sizeof(size_t) == 0 &&
                input_bytes <= most * sizeof(size_t),
            CL_INVALID_VALUE);
    return std::span(static_cast<const size_t*>(input), input_bytes / sizeof(size_t));
  };
  std::vector<size_t> result;
  switch (name) {
    case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE:
      given_sizes(3);
      result = {wire::sub_group_size};
      break;
    case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE: {
      const auto group = given_sizes(3);
      result = {std::reduce(group.begin(), group.end(), size_t{1}, std::multiplies())};
      break;
    }
    case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: {
      const size_t count = given_sizes(1)[0];
      const bool possible = count > 0 && count <= subject.largest_group;
      result.assign(std::clamp<size_t>(room / sizeof(size_t), 1, 3), possible ? 1 : 0);
      result[0] *= count;
      break;
    }
    case CL_KERNEL_MAX_NUM_SUB_GROUPS:
      result = {subject.largest_group};
      break;
    case CL_KERNEL_COMPILE_NUM_SUB_GROUPS:
      result = {0};
      break;
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
  Answer::list(result).give(room, value, size);
}

}  // namespace

Kernel::Kernel(Program& program, const std::string& name)
    : attachment_(program), signature_(define(name)), arguments_(signature_) {}

const v1::KernelSignature& Kernel::define(const std::string& name) {
  std::vector<const v1::KernelSignature*> signatures;
  for (const Build& build : attachment_.builds) {
    cores_.push_back(build.is_executable() ? job().kernel(build.core, name) : nullptr);
    if (cores_.back()) {
      signatures.push_back(cores_.back()->signature());
    }
  }
  require(std::ranges::any_of(signatures, std::identity()), CL_INVALID_KERNEL_NAME);
  for (const v1::KernelSignature* signature : signatures) {
    require(signature != nullptr &&
                std::ranges::equal(signature->parameters(), signatures[0]->parameters(), is_same_parameter),
            CL_INVALID_KERNEL_DEFINITION);
  }
  return *signatures[0];
}

const client::Kernel& Kernel::on(const Device& device, cl_int status) const {
  const auto index = program().devices.nearest(device);
  require(index && cores_[*index], status);
  return *cores_[*index];
}

void add_kernel_calls(cl_icd_dispatch& table) {
  table.clCreateKernel = entry<create_kernel>;
  table.clCreateKernelsInProgram = entry<create_all_kernels>;
  table.clCloneKernel = entry<clone_kernel>;
  table.clRetainKernel = entry<Kernel::retain_handle>;
  table.clReleaseKernel = entry<Kernel::release_handle>;
  table.clSetKernelArg = entry<set_argument>;
  table.clGetKernelInfo = entry<kernel_info>;
  table.clGetKernelArgInfo = entry<argument_info>;
  table.clGetKernelWorkGroupInfo = entry<work_group_info>;
  table.clGetKernelSubGroupInfo = entry<get_sub_group_info>;
  table.clGetKernelSubGroupInfoKHR = entry<get_sub_group_info>;
}

}  // namespace tandem::opencl

// Creating, building, compiling, linking and querying programs.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "client/cpp/core/program_source.hpp"
#include "client/cpp/opencl/program.hpp"
#include "wire/program_binary.hpp"

namespace tandem::opencl {
namespace {

using std::size_t;
using Notify = void (*)(cl_program, void*);

// -------------------------------------------------------------------------------------------------------- Creating

cl_program create_with_source(cl_context owner, cl_uint count, const char** strings, const size_t* lengths) {
  Context& context = Context::from(owner);
  require(count > 0 && strings != nullptr, CL_INVALID_VALUE);
  std::string source;
  for (cl_uint index = 0; index < count; ++index) {
    require(strings[index] != nullptr, CL_INVALID_VALUE);
    // Programs often count the closing zero in a length.
    const size_t limit = lengths != nullptr && lengths[index] > 0 ? lengths[index] : SIZE_MAX;
    source.append(strings[index], strnlen(strings[index], limit));
  }
  return (new Program(context, context.devices, v1::PROGRAM_FORMAT_OPENCL_C, std::move(source)))->handle();
}

/// The size of each specialisation constant. Refuses what is no SPIR-V module.
std::map<std::uint32_t, size_t> constants_of(const Context& context, std::string_view module) try {
  return client::specialisation_constants(module);
} catch (const client::Error& error) {
  context.notify(error);
  throw Refusal(CL_INVALID_VALUE);
}

cl_program create_with_il(cl_context owner, const void* bytes, size_t size) {
  Context& context = Context::from(owner);
  require(bytes != nullptr && size > 0, CL_INVALID_VALUE);
  std::string module(static_cast<const char*>(bytes), size);
  constants_of(context, module);
  return (new Program(context, context.devices, v1::PROGRAM_FORMAT_SPIRV, std::move(module)))->handle();
}

void set_constant(cl_program handle, cl_uint id, size_t size, const void* value) {
  Program& program = Program::from(handle);
  require(program.format == v1::PROGRAM_FORMAT_SPIRV, CL_INVALID_PROGRAM);
  const auto sizes = constants_of(*program.context, program.content);
  require(sizes.contains(id), CL_INVALID_SPEC_ID);
  require(value != nullptr && size == sizes.at(id), CL_INVALID_VALUE);
  program.set_constant(id, {static_cast<const char*>(value), size});
}

cl_int load_binary(Program& program, cl_device_id device, const unsigned char* bytes, size_t size) try {
  if (bytes == nullptr || size == 0) {
    return CL_INVALID_VALUE;
  }
  const std::string_view binary(reinterpret_cast<const char*>(bytes), size);
  const wire::ProgramBinary unpacked = wire::unpack_binary(binary);
  program.give_binary(device, binary,
                      unpacked.is_spir ? CL_PROGRAM_BINARY_TYPE_INTERMEDIATE : binary_type_of(unpacked.product));
  return CL_SUCCESS;
} catch (const std::runtime_error& error) {
  program.context->notify({v1::ERROR_CODE_BUILD, error.what()});
  return CL_INVALID_BINARY;
}

cl_program create_with_binary(cl_context owner, cl_uint count, const cl_device_id* devices, const size_t* sizes,
                              const unsigned char** binaries, cl_int* statuses) {
  Context& context = Context::from(owner);
  require(count > 0 && sizes != nullptr && binaries != nullptr, CL_INVALID_VALUE);
  auto program =
      std::make_unique<Program>(context, context.devices.select(count, devices), v1::PROGRAM_FORMAT_BINARY, "");
  cl_int first_failure = CL_SUCCESS;
  for (cl_uint index = 0; index < count; ++index) {
    const cl_int status = load_binary(*program, devices[index], binaries[index], sizes[index]);
    give_status(status, statuses != nullptr ? &statuses[index] : nullptr);
    first_failure = first_failure == CL_SUCCESS ? status : first_failure;
  }
  require(first_failure == CL_SUCCESS, first_failure);
  return program.release()->handle();
}

// -------------------------------------------------------------------------------------------------------- Building

void conclude(Program& program, Program::Outcome outcome, cl_int failed, cl_int invalid_options, Notify notify,
              void* data) {
  if (notify != nullptr) {
    notify(program.handle(), data);
  }
  require(outcome == Program::Outcome::succeeded, outcome == Program::Outcome::failed ? failed : invalid_options);
}

/// For a program that was created with binaries, adds the device's.
Program::Describe with_given_binary(const Program& program) {
  return [&program, builds = program.builds()](cl_device_id device, v1::ProgramSource& source) {
    if (const auto& binary = builds[program.devices.index_of(device)].given_binary) {
      source.set_content(*binary);
    }
  };
}

void build(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options, Notify notify,
           void* data) {
  Program& program = Program::from(handle);
  const DeviceList targets = program.devices.select(count, devices);
  require(notify != nullptr || data == nullptr, CL_INVALID_VALUE);
  require(program.format != v1::PROGRAM_FORMAT_LINK, CL_INVALID_OPERATION);
  conclude(program, program.build(targets, options, v1::PRODUCT_EXECUTABLE, with_given_binary(program)),
           CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS, notify, data);
}

void compile(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options, cl_uint header_count,
             const cl_program* headers, const char** header_names, Notify notify, void* data) {
  Program& program = Program::from(handle);
  const DeviceList targets = program.devices.select(count, devices);
  require((header_count == 0) == (headers == nullptr) && (header_count == 0) == (header_names == nullptr) &&
              (notify != nullptr || data == nullptr),
          CL_INVALID_VALUE);
  const auto is_spir = [](const Build& build) {
    return build.given_binary && wire::unpack_binary(*build.given_binary).is_spir;
  };
  require(program.format == v1::PROGRAM_FORMAT_OPENCL_C || program.format == v1::PROGRAM_FORMAT_SPIRV ||
              std::ranges::all_of(program.builds(), is_spir),
          CL_INVALID_OPERATION);

  // Of headers with the same name, the first counts.
  std::map<std::string, std::string_view> includes;
  for (cl_uint index = 0; index < header_count; ++index) {
    require(header_names[index] != nullptr, CL_INVALID_VALUE);
    includes.emplace(header_names[index], Program::from(headers[index]).content);
  }
  const auto describe = [&, add_binary = with_given_binary(program)](cl_device_id device, v1::ProgramSource& source) {
    add_binary(device, source);
    for (const auto& [name, content] : includes) {
      v1::SourceFile& file = *source.add_includes();
      file.set_name(name);
      file.set_content(std::string(content));
    }
  };
  conclude(program, program.build(targets, options, v1::PRODUCT_OBJECT, describe), CL_COMPILE_PROGRAM_FAILURE,
           CL_INVALID_COMPILER_OPTIONS, notify, data);
}

/// The inputs' binaries for each device that has any. A device has all of them or none.
std::map<cl_device_id, std::vector<std::string>> gather_inputs(const DeviceList& devices,
                                                               std::span<const cl_program> inputs) {
  std::map<cl_device_id, std::vector<std::string>> binaries;
  for (cl_program handle : inputs) {
    const Program& input = Program::from(handle);
    const std::vector<Build> builds = input.builds();
    for (size_t index = 0; index < builds.size(); ++index) {
      const Build& build = builds[index];
      cl_device_id device = input.devices.handles()[index];
      if (std::ranges::count(devices.handles(), device) > 0 && build.type != CL_PROGRAM_BINARY_TYPE_NONE &&
          build.type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE && build.status != CL_BUILD_IN_PROGRESS) {
        binaries[device].emplace_back(build.binary());
      }
    }
  }
  const auto is_complete = [&](const auto& entry) { return entry.second.size() == inputs.size(); };
  require(!binaries.empty() && std::ranges::all_of(binaries, is_complete), CL_INVALID_OPERATION);
  return binaries;
}

v1::Product product_of_link(const char* options) {
  v1::ProgramSource parsed;
  client::add_options(parsed, options != nullptr ? options : "");
  return std::ranges::count(parsed.options(), "-create-library") > 0 ? v1::PRODUCT_LIBRARY : v1::PRODUCT_EXECUTABLE;
}

/// A link that fails still returns its program, for the log.
cl_program link(cl_context owner, cl_uint count, const cl_device_id* devices, const char* options, cl_uint input_count,
                const cl_program* inputs, Notify notify, void* data, cl_int* status) noexcept {
  cl_program linked = nullptr;
  const auto attempt = [&] {
    Context& context = Context::from(owner);
    const DeviceList listed = context.devices.select(count, devices);
    require(input_count > 0 && inputs != nullptr && (notify != nullptr || data == nullptr), CL_INVALID_VALUE);
    const auto binaries = gather_inputs(listed, {inputs, input_count});
    std::vector<cl_device_id> targets;
    std::ranges::transform(binaries, std::back_inserter(targets), [](const auto& entry) { return entry.first; });

    auto program = std::make_unique<Program>(context, listed, v1::PROGRAM_FORMAT_LINK, "");
    const auto describe = [&](cl_device_id device, v1::ProgramSource& source) {
      source.mutable_inputs()->Assign(binaries.at(device).begin(), binaries.at(device).end());
    };
    const Program::Outcome outcome = program->build(DeviceList(targets), options, product_of_link(options), describe);
    require(outcome != Program::Outcome::invalid_options, CL_INVALID_LINKER_OPTIONS);
    linked = program.release()->handle();
    conclude(Program::from(linked), outcome, CL_LINK_PROGRAM_FAILURE, CL_INVALID_LINKER_OPTIONS, notify, data);
  };
  give_status(status_of(attempt), status);
  return linked;
}

// --------------------------------------------------------------------------------------------------------- Queries

Answer program_value(const Program& program, cl_program_info name) {
  switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT:
      return Answer::of<cl_uint>(program.references());
    case CL_PROGRAM_CONTEXT:
      return Answer::of<cl_context>(program.context.handle());
    case CL_PROGRAM_NUM_DEVICES:
      return Answer::of<cl_uint>(program.devices.size());
    case CL_PROGRAM_DEVICES:
      return Answer::list(program.devices.handles());
    case CL_PROGRAM_SOURCE:
      return Answer::text(program.format == v1::PROGRAM_FORMAT_OPENCL_C ? program.content : "");
    case CL_PROGRAM_IL:
      return program.format == v1::PROGRAM_FORMAT_SPIRV ? Answer::list(program.content) : Answer::nothing();
    case CL_PROGRAM_BINARY_SIZES: {
      std::vector<size_t> sizes;
      for (const Build& build : program.builds()) {
        sizes.push_back(build.binary().size());
      }
      return Answer::list(sizes);
    }
    case CL_PROGRAM_NUM_KERNELS:
      return Answer::of<size_t>(kernel_names(program.builds()).size());
    case CL_PROGRAM_KERNEL_NAMES:
      return Answer::text(fmt::to_string(fmt::join(kernel_names(program.builds()), ";")));
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
      return Answer::of<cl_bool>(CL_FALSE);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

void get_program_info(cl_program handle, cl_program_info name, size_t room, void* value, size_t* size) {
  const Program& program = Program::from(handle);
  if (name != CL_PROGRAM_BINARIES) {
    return program_value(program, name).give(room, value, size);
  }
  // Here the value is a list of the program's own, which says where each binary goes.
  const std::vector<Build> builds = program.builds();
  const size_t list_bytes = builds.size() * sizeof(char*);
  require(value == nullptr || room >= list_bytes, CL_INVALID_VALUE);
  for (size_t index = 0; value != nullptr && index < builds.size(); ++index) {
    if (char* destination = static_cast<char**>(value)[index]) {
      std::ranges::copy(builds[index].binary(), destination);
    }
  }
  if (size != nullptr) {
    *size = list_bytes;
  }
}

Answer build_info(cl_program handle, cl_device_id device, cl_program_build_info name) {
  const Program& program = Program::from(handle);
  const Build build = program.builds()[program.devices.index_of(device)];
  switch (name) {
    case CL_PROGRAM_BUILD_STATUS:
      return Answer::of<cl_build_status>(build.status);
    case CL_PROGRAM_BUILD_OPTIONS:
      return Answer::text(build.options);
    case CL_PROGRAM_BUILD_LOG:
      return Answer::text(build.log);
    case CL_PROGRAM_BINARY_TYPE:
      return Answer::of<cl_program_binary_type>(build.type);
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
      return Answer::of<size_t>(0);
    default:
      throw Refusal(CL_INVALID_VALUE);
  }
}

}  // namespace

void add_program_calls(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = entry<create_with_source>;
  table.clCreateProgramWithIL = entry<create_with_il>;
  table.clCreateProgramWithBinary = entry<create_with_binary>;
  table.clSetProgramSpecializationConstant = entry<set_constant>;
  table.clRetainProgram = entry<Program::retain_handle>;
  table.clReleaseProgram = entry<Program::release_handle>;
  table.clBuildProgram = entry<build>;
  table.clCompileProgram = entry<compile>;
  table.clLinkProgram = link;
  table.clGetProgramInfo = entry<get_program_info>;
  table.clGetProgramBuildInfo = entry<build_info>;
}

}  // namespace tandem::opencl

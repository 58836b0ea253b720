#include "client/cpp/opencl/program.hpp"

#include <algorithm>

#include "client/cpp/core/program_source.hpp"

namespace tandem::opencl {
namespace {

bool has_same_code(const v1::ProgramSource& one, const v1::ProgramSource& other) {
  return one.content() == other.content() && std::ranges::equal(one.inputs(), other.inputs());
}

/// Sets the build's status, log and program.
Program::Outcome run_build(const v1::ProgramSource& source, Build& build) {
  build.status = CL_BUILD_ERROR;
  try {
    const std::shared_ptr<client::Program> core = job().build_with_files(source);
    const v1::ProgramBuilt& built = core->built();
    build.log = built.log();
    if (!built.succeeded()) {
      return built.invalid_options() ? Program::Outcome::invalid_options : Program::Outcome::failed;
    }
    build.status = CL_BUILD_SUCCESS;
    build.core = core;
    return Program::Outcome::succeeded;
  } catch (const std::exception& error) {
    build.log = error.what();
    return Program::Outcome::failed;
  }
}

const Build& first_executable(const std::vector<Build>& builds) {
  const auto found = std::ranges::find_if(builds, &Build::is_executable);
  require(found != builds.end(), CL_INVALID_PROGRAM_EXECUTABLE);
  return *found;
}

}  // namespace

cl_program_binary_type binary_type_of(v1::Product product) {
  switch (product) {
    case v1::PRODUCT_OBJECT:
      return CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
    case v1::PRODUCT_LIBRARY:
      return CL_PROGRAM_BINARY_TYPE_LIBRARY;
    default:
      return CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
  }
}

std::string_view Build::binary() const {
  if (core) {
    return core->built().binary();
  }
  return given_binary ? *given_binary : std::string_view();
}

Program::Program(Context& context, DeviceList devices, v1::ProgramFormat format, std::string content)
    : context(context),
      devices(std::move(devices)),
      format(format),
      content(std::move(content)),
      builds_(this->devices.size()) {}

std::vector<Build> Program::builds() const {
  const std::scoped_lock lock(mutex_);
  return builds_in_effect();
}

const Build& Program::build_in_effect(std::size_t index) const {
  const Build& own = builds_[index];
  const Reference<Device>& parent = Device::from(devices.handles()[index]).parent;
  const auto above =
      parent && own.status == CL_BUILD_NONE && !own.given_binary ? devices.nearest(*parent) : std::nullopt;
  return above ? build_in_effect(*above) : own;
}

std::vector<Build> Program::builds_in_effect() const {
  std::vector<Build> builds(devices.size());
  for (std::size_t index = 0; index < builds.size(); ++index) {
    builds[index] = build_in_effect(index);
  }
  return builds;
}

void Program::give_binary(cl_device_id device, std::string_view binary, cl_program_binary_type type) {
  const std::scoped_lock lock(mutex_);
  Build& build = builds_[devices.index_of(device)];
  build.given_binary = std::make_shared<const std::string>(binary);
  build.type = type;
}

void Program::set_constant(cl_uint id, std::string_view value) {
  const std::scoped_lock lock(mutex_);
  constants_[id] = value;
}

/// Marks the targets' builds as in progress, and returns what their requests have in common.
v1::ProgramSource Program::begin_build(const DeviceList& targets, const char* options) {
  v1::ProgramSource source;
  source.set_format(format);
  source.set_content(content);
  client::add_options(source, options);

  const std::scoped_lock lock(mutex_);
  for (const auto& [id, value] : constants_) {
    v1::SpecialisationConstant& constant = *source.add_constants();
    constant.set_id(id);
    constant.set_value(value);
  }
  for (cl_device_id device : targets.handles()) {
    require(kernels_ == 0 && builds_[devices.index_of(device)].status != CL_BUILD_IN_PROGRESS, CL_INVALID_OPERATION);
  }
  for (cl_device_id device : targets.handles()) {
    Build& build = builds_[devices.index_of(device)];
    build.status = CL_BUILD_IN_PROGRESS;
    build.options = options;
  }
  return source;
}

Program::Outcome Program::build(const DeviceList& targets, const char* options, v1::Product product,
                                const Describe& describe) {
  v1::ProgramSource common = begin_build(targets, options != nullptr ? options : "");
  common.set_product(product);
  Outcome worst = Outcome::succeeded;
  v1::ProgramSource latest;
  Build result;
  for (cl_device_id device : targets.handles()) {
    v1::ProgramSource source = common;
    describe(device, source);
    if (result.status == CL_BUILD_NONE || !has_same_code(source, latest)) {
      latest = std::move(source);
      result = {};
      worst = std::max(worst, run_build(latest, result));
    }
    const std::scoped_lock lock(mutex_);
    Build& build = builds_[devices.index_of(device)];
    build.status = result.status;
    build.log = result.log;
    build.core = result.core;
    if (result.core || !build.given_binary) {
      build.type = result.core ? binary_type_of(product) : CL_PROGRAM_BINARY_TYPE_NONE;
    }
  }
  return worst;
}

std::vector<Build> Program::attach_kernel() {
  const std::scoped_lock lock(mutex_);
  first_executable(builds_);
  ++kernels_;
  return builds_in_effect();
}

void Program::detach_kernel() {
  const std::scoped_lock lock(mutex_);
  --kernels_;
}

std::vector<std::string> kernel_names(const std::vector<Build>& builds) {
  std::vector<std::string> names;
  for (const v1::KernelSignature& kernel : first_executable(builds).core->built().kernels()) {
    names.push_back(kernel.name());
  }
  return names;
}

}  // namespace tandem::opencl

#include "client/cpp/core/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/session.hpp"
#include "client/cpp/core/text.hpp"
#include "wire/limits.hpp"

namespace tandem::client {
namespace {

/// The display name is known once the program has been built.
const std::string& name_in_messages(const Kernel& kernel) {
  const v1::KernelSignature* signature = kernel.signature();
  return signature != nullptr ? signature->display_name() : kernel.name();
}

void check_global_size(const Launch& launch) {
  std::uint64_t items = 1;
  for (unsigned dimension = 0; dimension < launch.dimensions; ++dimension) {
    std::uint64_t end = 0;
    if (__builtin_mul_overflow(items, launch.global_size[dimension], &items) ||
        __builtin_add_overflow(launch.global_offset[dimension], launch.global_size[dimension], &end)) {
      refuse(v1::ERROR_CODE_INVALID_RANGE, "kernel {}: the work-items' ids do not fit in 64 bits",
             name_in_messages(*launch.kernel));
    }
  }
}

void check_group_size(const Launch& launch, const v1::Device& device, const v1::KernelSignature* signature) {
  const std::string& name = name_in_messages(*launch.kernel);
  std::array<std::uint64_t, 3> group{1, 1, 1};
  std::uint64_t items = 1;
  for (unsigned dimension = 0; dimension < launch.dimensions; ++dimension) {
    const std::uint64_t extent = group[dimension] = (*launch.group_size)[dimension];
    if (extent == 0 || launch.global_size[dimension] % extent != 0) {
      refuse(v1::ERROR_CODE_INVALID_RANGE, "kernel {}: a group size of {} does not divide the global size of {}", name,
             extent, launch.global_size[dimension]);
    }
    const int index = static_cast<int>(dimension);
    const std::uint64_t limit =
        index < device.max_group_extent_size() ? device.max_group_extent(index) : device.max_group_size();
    if (extent > limit) {
      refuse(v1::ERROR_CODE_INVALID_RANGE, "kernel {}: a group extent of {} exceeds the limit of {} on {}", name,
             extent, limit, device.name());
    }
    items *= extent;
  }
  if (items > device.max_group_size()) {
    refuse(v1::ERROR_CODE_INVALID_RANGE, "kernel {}: a group of {} work-items exceeds the limit of {} on {}", name,
           items, device.max_group_size(), device.name());
  }
  if (signature != nullptr && !signature->required_group_size().empty() &&
      !std::ranges::equal(group, signature->required_group_size())) {
    refuse(v1::ERROR_CODE_INVALID_RANGE, "kernel {} requires groups of {}, not {} (the fastest dimension first)", name,
           fmt::join(signature->required_group_size(), " x "), fmt::join(group, " x "));
  }
}

}  // namespace

Program::Program(std::shared_ptr<Session> session, v1::ProgramSource source)
    : session_(std::move(session)), id_(session_->new_id()), build_(std::make_shared<Build>()) {
  for (std::string& option : *source.mutable_options()) {
    option = as_utf8(std::move(option));
  }
  for (v1::SourceFile& include : *source.mutable_includes()) {
    include.set_name(as_utf8(include.name()));
  }
  v1::Command command;
  command.mutable_build_program()->set_program(id_);
  *command.mutable_build_program()->mutable_source() = std::move(source);
  if (const std::size_t bytes = command.ByteSizeLong(); bytes > wire::max_message_bytes) {
    refuse(v1::ERROR_CODE_BUILD, "a program of {} bytes exceeds the limit of {}", bytes, wire::max_message_bytes);
  }
  if (!session_->ledger().inherited()) {
    session_->ledger().enter_build(id_, build_);
    session_->send(command);
  }
  source_.reset(command.mutable_build_program()->release_source());
}

Program::~Program() { session_->release_program(id_, kernel_ids_); }

const v1::ProgramBuilt& Program::built() {
  if (!build_->done) {
    session_->ledger().wait(*build_);
  }
  return build_->result;
}

const v1::KernelSignature* find_signature(const v1::ProgramBuilt& built, const std::string& name) {
  const auto found = std::ranges::find(built.kernels(), name, &v1::KernelSignature::name);
  return found == built.kernels().end() ? nullptr : &*found;
}

Kernel::Kernel(std::shared_ptr<Program> program, std::string name)
    : program_(std::move(program)),
      name_(std::move(name)),
      id_(program_->session_->define_kernel(program_->id_, {program_->source_, name_}, program_->kernel_ids_)) {}

const v1::KernelSignature* Kernel::signature() const {
  if (signature_ == nullptr && program_->build_->done) {
    signature_ = find_signature(program_->build_->result, name_);
  }
  return signature_;
}

const std::string& Kernel::display_name() const {
  program_->built();
  return name_in_messages(*this);
}

void check_launch(const Launch& launch, const v1::Device& device) {
  if (launch.kernel == nullptr) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "a launch has no kernel");
  }
  const std::string& name = name_in_messages(*launch.kernel);
  if (launch.dimensions < 1 || launch.dimensions > 3) {
    refuse(v1::ERROR_CODE_INVALID_RANGE, "kernel {}: a launch has 1 to 3 dimensions, not {}", name, launch.dimensions);
  }
  const v1::KernelSignature* signature = launch.kernel->signature();
  check_global_size(launch);
  if (launch.group_size) {
    check_group_size(launch, device, signature);
  }
  if (launch.arguments.size() > device.max_argument_bytes()) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "kernel {}: {} bytes of arguments exceed the limit of {} on {}", name,
           launch.arguments.size(), device.max_argument_bytes(), device.name());
  }
  if (signature != nullptr && launch.arguments.size() != signature->argument_bytes()) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "kernel {} takes {} bytes of arguments, not {}", name,
           signature->argument_bytes(), launch.arguments.size());
  }
  const std::uint64_t static_bytes = signature != nullptr ? signature->static_local_bytes() : 0;
  if (launch.local_bytes > device.local_memory_bytes() ||
      static_bytes > device.local_memory_bytes() - launch.local_bytes) {
    refuse(v1::ERROR_CODE_OUT_OF_MEMORY, "kernel {}: {} bytes of local memory exceed the limit of {} on {}", name,
           launch.local_bytes + static_bytes, device.local_memory_bytes(), device.name());
  }
}

}  // namespace tandem::client

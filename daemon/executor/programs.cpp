#include "daemon/executor/programs.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "daemon/executor/broken_stream.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {
namespace {

/// A SYCL kernel's symbol is "_ZTS" and then a mangled type. This serves until the compiler has given a shorter name.
std::string demangled(const std::string& symbol) {
  constexpr std::string_view prefix = "_ZTS";
  const std::unique_ptr<char, decltype(&std::free)> type(
      symbol.starts_with(prefix) ? abi::__cxa_demangle(&symbol[prefix.size()], nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return type ? type.get() : symbol;
}

}  // namespace

struct Program {
  /// Set once the build has ended.
  std::optional<kernels::CompileResponse> response;
  std::vector<std::shared_ptr<Kernel>> to_extract;
};

void Kernel::adopt(kernels::PortableKernel extracted) {
  costs.instructions = std::max(1.0, static_cast<double>(extracted.facts().instructions()));
  portable = std::make_shared<kernels::PortableKernel>(std::move(extracted));
}

std::shared_ptr<Kernel> make_own_kernel(kernels::PortableKernel portable) {
  auto kernel = std::make_shared<Kernel>();
  kernel->name = kernel->display_name = portable.facts().display_name();
  kernel->signature = &v1::KernelSignature::default_instance();
  kernel->analysed = kernel->prepared = true;
  kernel->adopt(std::move(portable));
  return kernel;
}

void Programs::build(v1::BuildProgram& command) {
  const std::uint64_t number = command.program();
  if (programs_.contains(number)) {
    broken_stream("program {} is built twice", number);
  }
  if (programs_.size() == most_programs) {
    broken_stream("a job may hold at most {} programs", most_programs);
  }
  const auto program = programs_[number].program = std::make_shared<Program>();
  kernels::CompileRequest request;
  *request.mutable_build() = std::move(*command.mutable_source());
  compiler_.request(std::move(request), [this, number, program](kernels::CompileResponse response) {
    monitor_.enter([&] { built(number, *program, response); });
  });
}

void Programs::built(std::uint64_t number, Program& program, kernels::CompileResponse& response) {
  v1::Reply reply;
  v1::ProgramBuilt& built = *reply.mutable_program_built();
  built.set_program(number);
  built.set_succeeded(response.has_program());
  built.set_log(response.has_program() ? response.program().log() : response.failure());
  *built.mutable_kernels() = response.program().kernels();
  if (response.has_program()) {
    built.mutable_binary()->swap(*response.mutable_program()->mutable_binary());
  }
  built.set_invalid_options(response.invalid_options());
  built.mutable_missing_files()->Swap(response.mutable_missing_files());
  replies_.send(reply);

  program.response = std::move(response);
  for (const auto& kernel : std::exchange(program.to_extract, {})) {
    extract(kernel);
  }
}

Programs::Entry& Programs::entry(std::uint64_t program) {
  const auto found = programs_.find(program);
  if (found == programs_.end()) {
    broken_stream("there is no program {}", program);
  }
  return found->second;
}

void Programs::define(const v1::DefineKernel& command) {
  if (kernels_.contains(command.kernel())) {
    broken_stream("kernel {} is defined twice", command.kernel());
  }
  if (kernels_.size() == most_kernels) {
    broken_stream("a job may hold at most {} kernels", most_kernels);
  }
  Entry& owner = entry(command.program());
  std::shared_ptr<Kernel>& kernel = owner.kernels[command.name()];
  if (!kernel) {
    kernel = std::make_shared<Kernel>();
    kernel->name = command.name();
    kernel->display_name = demangled(command.name());
    kernel->program = owner.program;
  }
  kernels_.emplace(command.kernel(), kernel);
  owner.kernel_numbers.push_back(command.kernel());
}

void Programs::release(std::uint64_t program) {
  for (const std::uint64_t kernel : entry(program).kernel_numbers) {
    kernels_.erase(kernel);
  }
  programs_.erase(program);
}

std::shared_ptr<Kernel> Programs::find(std::uint64_t kernel) const {
  const auto found = kernels_.find(kernel);
  return found != kernels_.end() ? found->second : nullptr;
}

void Programs::await(const std::shared_ptr<Kernel>& kernel, scheduler::NodeId node) {
  kernel->waiting.push_back(node);
  if (kernel->waiting.size() > 1) {
    return;
  }
  if (kernel->program->response) {
    extract(kernel);
  } else {
    kernel->program->to_extract.push_back(kernel);
  }
}

void Programs::extract(const std::shared_ptr<Kernel>& kernel) {
  const kernels::CompileResponse& build = *kernel->program->response;
  if (!build.has_program()) {
    settle(*kernel, v1::ERROR_CODE_BUILD, "its program did not build: " + build.failure());
    return;
  }
  const auto& signatures = build.program().kernels();
  const auto signature = std::ranges::find(signatures, kernel->name, &v1::KernelSignature::name);
  if (signature == signatures.end()) {
    settle(*kernel, v1::ERROR_CODE_INVALID_ARGUMENT, "its program has no such kernel");
    return;
  }
  kernel->signature = &*signature;
  kernel->display_name = signature->display_name();

  kernels::CompileRequest request;
  request.mutable_extract()->set_program_bitcode(build.program().bitcode());
  request.mutable_extract()->set_kernel(kernel->name);
  compiler_.request(std::move(request), [this, kernel](kernels::CompileResponse response) {
    monitor_.enter([&] {
      if (!response.has_kernel()) {
        settle(*kernel, v1::ERROR_CODE_BUILD, response.failure());
        return;
      }
      kernel->adopt(std::move(*response.mutable_kernel()));
      settle(*kernel, v1::ERROR_CODE_UNSPECIFIED, {});
    });
  });
}

void Programs::settle(Kernel& kernel, v1::ErrorCode error, std::string failure) {
  kernel.analysed = true;
  kernel.error = error;
  kernel.failure = std::move(failure);
  informed_.insert(informed_.end(), kernel.waiting.begin(), kernel.waiting.end());
  kernel.waiting = std::vector<scheduler::NodeId>();
}

std::optional<scheduler::NodeId> Programs::next_informed() { return scheduler::take_first(informed_); }

}  // namespace tandem::daemon

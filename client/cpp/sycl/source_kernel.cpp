#include "client/cpp/sycl/source_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cpp/core/program_source.hpp"

namespace sycl::detail {
namespace {

void add_settings(v1::ProgramSource& source, const BuildSettings& settings) {
  for (const std::string& options : settings.options) {
    client::add_options(source, options);
  }
  for (const auto& [name, content] : settings.includes) {
    v1::SourceFile& file = *source.add_includes();
    file.set_name(name);
    file.set_content(content);
  }
}

}  // namespace

std::shared_ptr<BundleState> make_bundle(const context& owner, ext::oneapi::experimental::source_language language,
                                         const std::string& source, BuildSettings settings) {
  const auto format = language == ext::oneapi::experimental::source_language::spirv ? v1::PROGRAM_FORMAT_SPIRV
                                                                                    : v1::PROGRAM_FORMAT_OPENCL_C;
  return std::make_shared<BundleState>(BundleState{.owner = owner,
                                                   .devices = owner.get_devices(),
                                                   .format = format,
                                                   .source = source,
                                                   .settings = std::move(settings)});
}

std::shared_ptr<BundleState> build_bundle(const BundleState& source, const BuildSettings& settings) {
  v1::ProgramSource request;
  request.set_format(source.format);
  request.set_content(source.source);
  add_settings(request, source.settings);
  add_settings(request, settings);
  return translate_errors([&] {
    const auto program = job().build_with_files(std::move(request));
    if (settings.log != nullptr) {
      *settings.log = program->built().log();
    }
    wait_for_build(*program, source.owner);
    return std::make_shared<BundleState>(
        BundleState{.owner = source.owner, .devices = source.devices, .format = source.format, .program = program});
  });
}

bool Bundle::has_source_kernel(const std::string& name) const {
  return state_->program && client::find_signature(state_->program->built(), name) != nullptr;
}

kernel Bundle::source_kernel(const std::string& name) const {
  if (!has_source_kernel(name)) {
    throw exception(errc::invalid, "the bundle has no kernel named " + name);
  }
  const auto defined = translate_errors([&] { return job().kernel(state_->program, name); });
  return {Internal{}, std::make_shared<KernelState>(
                          KernelState{state_, *client::find_signature(state_->program->built(), name), defined})};
}

void SourceArguments::set(int index, std::span<const std::byte> value, bool is_local) {
  std::erase_if(arguments_, [&](const Argument& earlier) { return earlier.index == index; });
  arguments_.push_back({index, values_.size(), value.size(), is_local});
  values_.insert(values_.end(), value.begin(), value.end());
}

void SourceArguments::lay_out(const v1::KernelSignature& signature, std::vector<std::byte>& block) const {
  const auto refuse = [&](int index, const std::string& problem) {
    throw exception(errc::kernel_argument,
                    fmt::format("argument {} of kernel {} {}", index, signature.name(), problem));
  };
  block.assign(signature.argument_bytes(), {});
  for (const Argument& argument : arguments_) {
    if (argument.index < 0 || argument.index >= signature.parameters_size()) {
      refuse(argument.index, fmt::format("does not exist: there are {}", signature.parameters_size()));
    }
    const v1::Parameter& parameter = signature.parameters(argument.index);
    if (argument.is_local != (parameter.kind() == v1::PARAMETER_KIND_LOCAL_POINTER)) {
      refuse(argument.index, argument.is_local ? "is no local pointer" : "needs a local_accessor");
    }
    if (argument.bytes != parameter.bytes()) {
      refuse(argument.index, fmt::format("({} {}) has {} bytes, but {} were given", parameter.type_name(),
                                         parameter.name(), parameter.bytes(), argument.bytes));
    }
    std::ranges::copy(std::span(values_).subspan(argument.offset, argument.bytes), &block.at(parameter.offset()));
  }
  if (std::cmp_less(arguments_.size(), signature.parameters_size())) {
    int missing = 0;
    while (std::ranges::find(arguments_, missing, &Argument::index) != arguments_.end()) {
      ++missing;
    }
    refuse(missing, fmt::format("({}) was not set", signature.parameters(missing).name()));
  }
}

void SourceArguments::clear() {
  arguments_.clear();
  values_.clear();
}

}  // namespace sycl::detail

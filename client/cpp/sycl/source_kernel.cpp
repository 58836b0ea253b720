#include "client/cpp/sycl/source_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cpp/core/program_source.hpp"

namespace sycl {
namespace detail {

/// Has a program once it is built.
struct BundleState {
  context owner;
  v1::ProgramFormat format;
  std::string source;
  BuildSettings settings;
  std::shared_ptr<client::Program> program;
};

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

const v1::KernelSignature* find_signature(const BundleState& bundle, const std::string& name) {
  const auto& kernels = bundle.program->built().kernels();
  const auto found =
      std::find_if(kernels.begin(), kernels.end(), [&](const auto& each) { return each.name() == name; });
  return found == kernels.end() ? nullptr : &*found;
}

}  // namespace

std::shared_ptr<BundleState> make_bundle(const context& owner, ext::oneapi::experimental::source_language language,
                                         const std::string& source, BuildSettings settings) {
  const auto format = language == ext::oneapi::experimental::source_language::spirv ? v1::PROGRAM_FORMAT_SPIRV
                                                                                    : v1::PROGRAM_FORMAT_OPENCL_C;
  return std::make_shared<BundleState>(BundleState{owner, format, source, std::move(settings), nullptr});
}

std::shared_ptr<BundleState> build_bundle(const BundleState& source, const BuildSettings& settings) {
  v1::ProgramSource request;
  request.set_format(source.format);
  request.set_content(source.source);
  add_settings(request, source.settings);
  add_settings(request, settings);
  return translate_errors([&] {
    const auto program = job().build_with_files(std::move(request));
    const v1::ProgramBuilt& built = program->built();
    if (settings.log != nullptr) {
      *settings.log = built.log();
    }
    if (!built.succeeded()) {
      throw exception(source.owner, errc::build, built.log());
    }
    return std::make_shared<BundleState>(BundleState{source.owner, source.format, {}, {}, program});
  });
}

context context_of(const BundleState& bundle) { return bundle.owner; }

bool has_kernel(const BundleState& bundle, const std::string& name) { return find_signature(bundle, name) != nullptr; }

std::shared_ptr<KernelState> get_kernel(const BundleState& bundle, const std::string& name) {
  const v1::KernelSignature* signature = find_signature(bundle, name);
  if (signature == nullptr) {
    throw exception(errc::invalid, "the bundle has no kernel named " + name);
  }
  return std::make_shared<KernelState>(
      KernelState{bundle.owner, *signature, translate_errors([&] { return job().kernel(bundle.program, name); })});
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

}  // namespace detail

context kernel::get_context() const { return state()->owner; }

std::uint32_t info::kernel::num_args::query(const sycl::kernel& owner) {
  return owner.state()->signature.parameters_size();
}

std::string info::kernel::function_name::query(const sycl::kernel& owner) { return owner.state()->signature.name(); }

}  // namespace sycl

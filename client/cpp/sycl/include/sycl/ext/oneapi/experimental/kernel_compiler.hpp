// Kernels from OpenCL C source or SPIR-V, under the names of sycl_ext_oneapi_kernel_compiler_opencl and _spirv. Any C++
// compiler will do.
#pragma once

#include <cstddef>
#include <string>
#include <sycl/kernel_bundle.hpp>
#include <utility>
#include <vector>

#define SYCL_EXT_ONEAPI_KERNEL_COMPILER 1
#define SYCL_EXT_ONEAPI_KERNEL_COMPILER_OPENCL 1
#define SYCL_EXT_ONEAPI_KERNEL_COMPILER_SPIRV 1

namespace sycl {
namespace detail {

struct BuildSettings {
  std::vector<std::string> options;
  std::vector<std::pair<std::string, std::string>> includes;
  std::string* log = nullptr;
};

std::shared_ptr<BundleState> make_bundle(const context& owner, ext::oneapi::experimental::source_language language,
                                         const std::string& source, BuildSettings settings);
/// Waits for the build, and throws errc::build with the log if it fails.
std::shared_ptr<BundleState> build_bundle(const BundleState& source, const BuildSettings& settings);

}  // namespace detail

namespace ext::oneapi::experimental {

struct build_options {
  std::vector<std::string> opts;

  build_options() = default;
  build_options(const std::string& options) : opts{options} {}
  build_options(std::vector<std::string> options) : opts(std::move(options)) {}
  void add(const std::string& options) { opts.push_back(options); }
  void apply(detail::BuildSettings& settings) const { settings.options = opts; }
};

struct include_files {
  std::vector<std::pair<std::string, std::string>> files;

  include_files() = default;
  include_files(const std::string& name, const std::string& content) { add(name, content); }
  void add(const std::string& name, const std::string& content) { files.emplace_back(name, content); }
  void apply(detail::BuildSettings& settings) const { settings.includes = files; }
};

struct save_log {
  std::string* log;

  save_log(std::string* destination) : log(destination) {}
  void apply(detail::BuildSettings& settings) const { settings.log = log; }
};

struct properties {
  detail::BuildSettings settings;

  template <typename... Properties, typename = decltype((std::declval<Properties>().apply(settings), ...))>
  properties(const Properties&... given) {
    (given.apply(settings), ...);
  }
};

inline kernel_bundle<bundle_state::ext_oneapi_source> create_kernel_bundle_from_source(const context& owner,
                                                                                       source_language language,
                                                                                       const std::string& source,
                                                                                       const properties& given = {}) {
  if (language == source_language::spirv) {
    throw exception(errc::invalid, "SPIR-V is given as a vector of bytes, not as a string");
  }
  return {detail::Internal{}, detail::make_bundle(owner, language, source, given.settings)};
}

inline kernel_bundle<bundle_state::ext_oneapi_source> create_kernel_bundle_from_source(
    const context& owner, source_language language, const std::vector<std::byte>& bytes, const properties& given = {}) {
  if (language != source_language::spirv) {
    throw exception(errc::invalid, "OpenCL C is given as a string, not as a vector of bytes");
  }
  return {detail::Internal{},
          detail::make_bundle(owner, language, {reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                              given.settings)};
}

inline kernel_bundle<bundle_state::executable> build(const kernel_bundle<bundle_state::ext_oneapi_source>& source,
                                                     const properties& given = {}) {
  return {detail::Internal{}, detail::build_bundle(*source.state(), given.settings)};
}

/// A built bundle runs on every device.
inline kernel_bundle<bundle_state::executable> build(const kernel_bundle<bundle_state::ext_oneapi_source>& source,
                                                     const std::vector<device>& /*devices*/,
                                                     const properties& given = {}) {
  return build(source, given);
}

}  // namespace ext::oneapi::experimental
}  // namespace sycl

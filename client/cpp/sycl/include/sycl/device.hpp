// platform, device, the device selectors and context.
#pragma once

#include <sycl/detail/handle.hpp>
#include <sycl/exception.hpp>
#include <sycl/info.hpp>
#include <sycl/properties.hpp>

namespace sycl {

namespace ext::oneapi::experimental {
enum class source_language { opencl, spirv };
}

namespace detail {

struct ContextState;

template <typename Selector>
using IfSelector = Requires<std::is_invocable_r_v<int, const Selector&, const device&>>;

/// Scores devices of one type, and rejects the others. Tandem lists its default device first.
struct TypeSelector {
  info::device_type type;
  int operator()(const device& candidate) const;
};

template <info::device_type Type>
struct SelectorOf : TypeSelector {
  constexpr SelectorOf() : TypeSelector{Type} {}
};

/// The first device with the highest score that is not negative. Throws errc::runtime if there is none.
device select_device(int (*score)(const void* selector, const device&), const void* selector);

}  // namespace detail

using default_selector = detail::SelectorOf<info::device_type::all>;
using cpu_selector = detail::SelectorOf<info::device_type::cpu>;
using gpu_selector = detail::SelectorOf<info::device_type::gpu>;
using accelerator_selector = detail::SelectorOf<info::device_type::accelerator>;
inline constexpr default_selector default_selector_v;
inline constexpr cpu_selector cpu_selector_v;
inline constexpr gpu_selector gpu_selector_v;
inline constexpr accelerator_selector accelerator_selector_v;

class device {
 public:
  device();
  template <typename Selector, detail::IfSelector<Selector> = 0>
  explicit device(const Selector& selector) {
    // A selector may be a plain function, whose address is no object pointer.
    const auto call = [&](const device& candidate) -> int { return selector(candidate); };
    *this = detail::select_device(
        [](const void* erased, const device& candidate) { return (*static_cast<decltype(&call)>(erased))(candidate); },
        &call);
  }
  device(detail::Internal /*tag*/, std::uint32_t index) : index_(index) {}

  static std::vector<device> get_devices(info::device_type type = info::device_type::all);

  bool is_cpu() const { return has(aspect::cpu); }
  bool is_gpu() const { return has(aspect::gpu); }
  bool is_accelerator() const { return has(aspect::accelerator); }
  bool has(aspect wanted) const;
  bool has_extension(const std::string& /*extension*/) const { return false; }
  platform get_platform() const;
  backend get_backend() const noexcept { return backend::ext_tandem; }
  template <typename Descriptor>
  typename Descriptor::return_type get_info() const {
    return Descriptor::query(*this);
  }
  bool ext_oneapi_can_build(ext::oneapi::experimental::source_language /*language*/) const { return true; }
  bool ext_oneapi_can_compile(ext::oneapi::experimental::source_language /*language*/) const { return true; }

  /// For the implementation: the position in the server's list.
  std::uint32_t index() const { return index_; }

  friend bool operator==(const device& a, const device& b) { return a.index_ == b.index_; }
  friend bool operator!=(const device& a, const device& b) { return a.index_ != b.index_; }

 private:
  std::uint32_t index_ = 0;
};

/// The base of SYCL 1.2.1's selector classes.
class device_selector {
 public:
  virtual ~device_selector() = default;
  virtual int operator()(const device& candidate) const = 0;
  device select_device() const { return device(*this); }
};

namespace detail {

struct AspectSelector {
  std::vector<aspect> wanted;
  std::vector<aspect> denied;
  int operator()(const device& candidate) const;
};

}  // namespace detail

inline detail::AspectSelector aspect_selector(const std::vector<aspect>& wanted,
                                              const std::vector<aspect>& denied = {}) {
  return {wanted, denied};
}
template <aspect... Wanted, typename... More, detail::Requires<(std::is_same_v<More, aspect> && ...)> = 0>
detail::AspectSelector aspect_selector(More... more) {
  return {{Wanted..., more...}, {}};
}

/// There is one platform: the server.
class platform {
 public:
  platform() = default;
  template <typename Selector, detail::IfSelector<Selector> = 0>
  explicit platform(const Selector& selector) : platform(device(selector).get_platform()) {}

  static std::vector<platform> get_platforms();

  std::vector<device> get_devices(info::device_type type = info::device_type::all) const {
    return device::get_devices(type);
  }
  bool has(aspect wanted) const;
  bool has_extension(const std::string& /*extension*/) const { return false; }
  backend get_backend() const noexcept { return backend::ext_tandem; }
  template <typename Descriptor>
  typename Descriptor::return_type get_info() const {
    return Descriptor::query(*this);
  }

  friend bool operator==(const platform& /*a*/, const platform& /*b*/) { return true; }
  friend bool operator!=(const platform& /*a*/, const platform& /*b*/) { return false; }
};

/// A list of devices and a handler. Memory belongs to the job, and so is valid in every context.
class context : public detail::Handle<detail::ContextState>, public detail::PropertyOwner {
 public:
  explicit context(const property_list& properties = {}) : context(platform(), properties) {}
  explicit context(const async_handler& handler, const property_list& properties = {})
      : context(platform(), handler, properties) {}
  explicit context(const device& member, const property_list& properties = {})
      : context(member, async_handler(), properties) {}
  explicit context(const device& member, const async_handler& handler, const property_list& properties = {})
      : context(std::vector<device>{member}, handler, properties) {}
  explicit context(const platform& owner, const property_list& properties = {})
      : context(owner, async_handler(), properties) {}
  explicit context(const platform& owner, const async_handler& handler, const property_list& properties = {})
      : context(owner.get_devices(), handler, properties) {}
  explicit context(const std::vector<device>& members, const property_list& properties = {})
      : context(members, async_handler(), properties) {}
  explicit context(const std::vector<device>& members, const async_handler& handler,
                   const property_list& properties = {});

  platform get_platform() const { return {}; }
  std::vector<device> get_devices() const;
  backend get_backend() const noexcept { return backend::ext_tandem; }
  template <typename Descriptor>
  typename Descriptor::return_type get_info() const {
    return Descriptor::query(*this);
  }
};

}  // namespace sycl

template <>
struct std::hash<sycl::device> {
  std::size_t operator()(const sycl::device& device) const noexcept { return device.index(); }
};
template <>
struct std::hash<sycl::platform> {
  std::size_t operator()(const sycl::platform& /*platform*/) const noexcept { return 0; }
};
template <>
struct std::hash<sycl::context> : sycl::detail::HandleHash {};

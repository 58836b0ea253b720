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
struct DeviceState;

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
device select_device(const std::function<int(const device&)>& score);

}  // namespace detail

using default_selector = detail::SelectorOf<info::device_type::all>;
using cpu_selector = detail::SelectorOf<info::device_type::cpu>;
using gpu_selector = detail::SelectorOf<info::device_type::gpu>;
using accelerator_selector = detail::SelectorOf<info::device_type::accelerator>;
inline constexpr default_selector default_selector_v;
inline constexpr cpu_selector cpu_selector_v;
inline constexpr gpu_selector gpu_selector_v;
inline constexpr accelerator_selector accelerator_selector_v;

class device : public detail::Handle<const detail::DeviceState>, public detail::Described<device> {
  template <info::partition_property Given, info::partition_property Wanted>
  using If = detail::Requires<Given == Wanted>;

 public:
  device();
  template <typename Selector, detail::IfSelector<Selector> = 0>
  explicit device(const Selector& selector)
      : device(detail::select_device([&](const device& candidate) -> int { return selector(candidate); })) {}
  device(detail::Internal /*tag*/, std::shared_ptr<const detail::DeviceState> state) : Handle(std::move(state)) {}

  static std::vector<device> get_devices(info::device_type type = info::device_type::all);

  bool is_cpu() const { return has(aspect::cpu); }
  bool is_gpu() const { return has(aspect::gpu); }
  bool is_accelerator() const { return has(aspect::accelerator); }
  bool has(aspect wanted) const;
  bool has_extension(const std::string& /*extension*/) const { return false; }
  platform get_platform() const;
  bool ext_oneapi_can_build(ext::oneapi::experimental::source_language /*language*/) const { return true; }
  bool ext_oneapi_can_compile(ext::oneapi::experimental::source_language /*language*/) const { return true; }

  template <info::partition_property How, If<How, info::partition_property::partition_equally> = 0>
  std::vector<device> create_sub_devices(size_t count) const {
    return divide_equally(count);
  }
  template <info::partition_property How, If<How, info::partition_property::partition_by_counts> = 0>
  std::vector<device> create_sub_devices(const std::vector<size_t>& counts) const {
    return divide_by_counts(counts);
  }
  template <info::partition_property How, If<How, info::partition_property::partition_by_affinity_domain> = 0>
  std::vector<device> create_sub_devices(info::partition_affinity_domain domain) const {
    return divide_by_domain(domain);
  }

  /// For the implementation: the position in the server's list.
  std::uint32_t index() const;

 private:
  std::vector<device> divide_equally(size_t count) const;
  std::vector<device> divide_by_counts(const std::vector<size_t>& counts) const;
  std::vector<device> divide_by_domain(info::partition_affinity_domain domain) const;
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
class platform : public detail::Described<platform> {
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

  friend bool operator==(const platform& /*a*/, const platform& /*b*/) { return true; }
  friend bool operator!=(const platform& /*a*/, const platform& /*b*/) { return false; }
};

/// A list of devices and a handler. Memory belongs to the job, and so is valid in every context.
class context : public detail::Handle<detail::ContextState>,
                public detail::PropertyOwner,
                public detail::Described<context> {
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
};

namespace detail {
/// Throws errc::invalid unless the device or one of its ancestors is in the context.
void check_member(const context& scope, const device& member);
}  // namespace detail

}  // namespace sycl

template <>
struct std::hash<sycl::device> : sycl::detail::HandleHash {};
template <>
struct std::hash<sycl::platform> {
  std::size_t operator()(const sycl::platform& /*platform*/) const noexcept { return 0; }
};
template <>
struct std::hash<sycl::context> : sycl::detail::HandleHash {};

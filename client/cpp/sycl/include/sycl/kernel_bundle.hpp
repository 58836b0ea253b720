// kernel_id, kernel, device_image and kernel_bundle.
//
// A device image is one kernel. Every state holds the same bitcode, which the server builds when a bundle becomes
// executable.
#pragma once

#include <string>
#include <sycl/detail/kernel_name.hpp>
#include <sycl/device.hpp>
#include <sycl/specialization.hpp>
#include <vector>

namespace sycl {

enum class bundle_state { input, object, executable, ext_oneapi_source };

template <bundle_state State>
class kernel_bundle;

class kernel_id {
 public:
  /// Throws errc::invalid if no kernel has the name.
  kernel_id(detail::Internal /*tag*/, const detail::KernelName& name);

  const char* get_name() const noexcept { return name_->entry->name; }

  /// For the implementation.
  const detail::KernelName& name() const { return *name_; }

  friend bool operator==(const kernel_id& a, const kernel_id& b) { return a.name_ == b.name_; }
  friend bool operator!=(const kernel_id& a, const kernel_id& b) { return a.name_ != b.name_; }

 private:
  const detail::KernelName* name_;
};

template <typename Name>
kernel_id get_kernel_id() {
  return {detail::Internal{}, detail::kernel_name<Name>};
}
std::vector<kernel_id> get_kernel_ids();

bool is_compatible(const std::vector<kernel_id>& kernels, const device& target);
template <typename Name>
bool is_compatible(const device& target) {
  return is_compatible({get_kernel_id<Name>()}, target);
}

namespace detail {
struct BundleState;
struct KernelState;
}  // namespace detail

class kernel : public detail::Handle<detail::KernelState>, public detail::Described<kernel> {
 public:
  kernel(detail::Internal /*tag*/, std::shared_ptr<detail::KernelState> state) : Handle(std::move(state)) {}

  context get_context() const;
  kernel_bundle<bundle_state::executable> get_kernel_bundle() const;
  using Described::get_info;
  template <typename Descriptor>
  typename Descriptor::return_type get_info(const device& target) const {
    return Descriptor::query(*this, target);
  }
};

template <bundle_state State>
class device_image {
 public:
  device_image(detail::Internal /*tag*/, const kernel_id& content) : content_(content) {}

  bool has_kernel(const kernel_id& wanted) const noexcept { return wanted == content_; }
  bool has_kernel(const kernel_id& wanted, const device& target) const noexcept {
    return has_kernel(wanted) && is_compatible({wanted}, target);
  }

  friend bool operator==(const device_image& a, const device_image& b) { return a.content_ == b.content_; }
  friend bool operator!=(const device_image& a, const device_image& b) { return !(a == b); }

 private:
  friend struct std::hash<device_image>;

  kernel_id content_;
};

namespace detail {

/// What bundles in all states share.
class Bundle {
 public:
  explicit Bundle(std::shared_ptr<BundleState> state) : state_(std::move(state)) {}

  bool empty() const noexcept;
  backend get_backend() const noexcept { return backend::ext_tandem; }
  context get_context() const noexcept;
  std::vector<device> get_devices() const noexcept;
  std::vector<kernel_id> get_kernel_ids() const;

  bool has_kernel(const kernel_id& wanted) const noexcept;
  bool has_kernel(const kernel_id& wanted, const device& target) const noexcept;
  template <typename Name>
  bool has_kernel() const noexcept {
    return has_kernel(get_kernel_id<Name>());
  }
  template <typename Name>
  bool has_kernel(const device& target) const noexcept {
    return has_kernel(get_kernel_id<Name>(), target);
  }

  bool contains_specialization_constants() const noexcept;
  bool native_specialization_constant() const noexcept { return contains_specialization_constants(); }
  template <auto& Name>
  bool has_specialization_constant() const noexcept {
    return reads_constant(constant_key<Name>());
  }
  template <auto& Name>
  ConstantType<Name> get_specialization_constant() const {
    return value_or_default<Name>(find_constant(constant_key<Name>()));
  }

  /// For the implementation.
  const std::shared_ptr<BundleState>& state() const { return state_; }

 protected:
  bool equals(const Bundle& other) const;
  void set_constant(const ConstantKey& key, std::string bytes);
  kernel kernel_of(const kernel_id& wanted) const;
  bool has_source_kernel(const std::string& name) const;
  kernel source_kernel(const std::string& name) const;

 private:
  bool reads_constant(const ConstantKey& key) const;
  const std::string* find_constant(const ConstantKey& key) const;

  std::shared_ptr<BundleState> state_;
};

// These throw errc::invalid for a list of devices that is empty or does not belong.
/// The program's kernels that can run on any of `devices`.
std::vector<kernel_id> compatible_kernels(const context& owner, const std::vector<device>& devices);
/// Whether each kernel can run on one of `devices`.
bool are_compatible(const context& owner, const std::vector<device>& devices, const std::vector<kernel_id>& kernels);
std::shared_ptr<BundleState> make_bundle(const context& owner, const std::vector<device>& devices,
                                         const std::vector<kernel_id>& kernels);
std::shared_ptr<BundleState> join_bundles(const std::vector<Bundle>& bundles);

}  // namespace detail

template <bundle_state State>
class kernel_bundle : public detail::Bundle {
  template <bundle_state Current>
  using IfExecutable = detail::Requires<Current == bundle_state::executable>;
  using Images = std::vector<device_image<State>>;

 public:
  using device_image_iterator = const device_image<State>*;

  kernel_bundle(detail::Internal tag, std::shared_ptr<detail::BundleState> state) : Bundle(std::move(state)) {
    for (const kernel_id& each : get_kernel_ids()) {
      images_->emplace_back(tag, each);
    }
  }

  device_image_iterator begin() const { return images_->data(); }
  device_image_iterator end() const { return begin() + images_->size(); }

  template <bundle_state Current = State, IfExecutable<Current> = 0>
  kernel get_kernel(const kernel_id& wanted) const {
    return kernel_of(wanted);
  }
  template <typename Name, bundle_state Current = State, IfExecutable<Current> = 0>
  kernel get_kernel() const {
    return kernel_of(get_kernel_id<Name>());
  }
  template <auto& Name, bundle_state Current = State, detail::Requires<Current == bundle_state::input> = 0>
  void set_specialization_constant(const detail::ConstantType<Name>& value) {
    set_constant(detail::constant_key<Name>(), detail::bytes_of(value));
  }

  template <bundle_state Current = State, IfExecutable<Current> = 0>
  bool ext_oneapi_has_kernel(const std::string& name) const {
    return has_source_kernel(name);
  }
  template <bundle_state Current = State, IfExecutable<Current> = 0>
  kernel ext_oneapi_get_kernel(const std::string& name) const {
    return source_kernel(name);
  }

  friend bool operator==(const kernel_bundle& a, const kernel_bundle& b) { return a.equals(b); }
  friend bool operator!=(const kernel_bundle& a, const kernel_bundle& b) { return !a.equals(b); }

 private:
  std::shared_ptr<Images> images_ = std::make_shared<Images>();
};

template <bundle_state State>
kernel_bundle<State> get_kernel_bundle(const context& owner, const std::vector<device>& devices,
                                       const std::vector<kernel_id>& kernels) {
  return {detail::Internal{}, detail::make_bundle(owner, devices, kernels)};
}
template <bundle_state State>
kernel_bundle<State> get_kernel_bundle(const context& owner, const std::vector<device>& devices) {
  return get_kernel_bundle<State>(owner, devices, detail::compatible_kernels(owner, devices));
}
template <bundle_state State, typename Selector,
          detail::Requires<std::is_invocable_v<Selector&, const device_image<State>&>> = 0>
kernel_bundle<State> get_kernel_bundle(const context& owner, const std::vector<device>& devices, Selector selector) {
  std::vector<kernel_id> selected;
  for (const kernel_id& each : detail::compatible_kernels(owner, devices)) {
    if (const device_image<State> image(detail::Internal{}, each); selector(image)) {
      selected.push_back(each);
    }
  }
  return get_kernel_bundle<State>(owner, devices, selected);
}
template <bundle_state State>
kernel_bundle<State> get_kernel_bundle(const context& owner) {
  return get_kernel_bundle<State>(owner, owner.get_devices());
}
template <bundle_state State>
kernel_bundle<State> get_kernel_bundle(const context& owner, const std::vector<kernel_id>& kernels) {
  return get_kernel_bundle<State>(owner, owner.get_devices(), kernels);
}
template <bundle_state State, typename Selector,
          detail::Requires<std::is_invocable_v<Selector&, const device_image<State>&>> = 0>
kernel_bundle<State> get_kernel_bundle(const context& owner, Selector selector) {
  return get_kernel_bundle<State>(owner, owner.get_devices(), selector);
}
template <typename Name, bundle_state State>
kernel_bundle<State> get_kernel_bundle(const context& owner, const std::vector<device>& devices) {
  return get_kernel_bundle<State>(owner, devices, {get_kernel_id<Name>()});
}
template <typename Name, bundle_state State>
kernel_bundle<State> get_kernel_bundle(const context& owner) {
  return get_kernel_bundle<Name, State>(owner, owner.get_devices());
}

template <bundle_state State>
bool has_kernel_bundle(const context& owner, const std::vector<device>& devices,
                       const std::vector<kernel_id>& kernels) {
  return detail::are_compatible(owner, devices, kernels);
}
template <bundle_state State>
bool has_kernel_bundle(const context& owner, const std::vector<device>& devices) {
  return !detail::compatible_kernels(owner, devices).empty();
}
template <bundle_state State>
bool has_kernel_bundle(const context& owner) {
  return has_kernel_bundle<State>(owner, owner.get_devices());
}
template <bundle_state State>
bool has_kernel_bundle(const context& owner, const std::vector<kernel_id>& kernels) {
  return has_kernel_bundle<State>(owner, owner.get_devices(), kernels);
}
template <typename Name, bundle_state State>
bool has_kernel_bundle(const context& owner, const std::vector<device>& devices) {
  return has_kernel_bundle<State>(owner, devices, {get_kernel_id<Name>()});
}
template <typename Name, bundle_state State>
bool has_kernel_bundle(const context& owner) {
  return has_kernel_bundle<Name, State>(owner, owner.get_devices());
}

template <bundle_state State>
kernel_bundle<State> join(const std::vector<kernel_bundle<State>>& bundles) {
  return {detail::Internal{}, detail::join_bundles({bundles.begin(), bundles.end()})};
}

// Linking and building wait for the server, and throw errc::build with its log.
kernel_bundle<bundle_state::object> compile(const kernel_bundle<bundle_state::input>& input,
                                            const std::vector<device>& devices, const property_list& properties = {});
kernel_bundle<bundle_state::object> compile(const kernel_bundle<bundle_state::input>& input,
                                            const property_list& properties = {});
kernel_bundle<bundle_state::executable> link(const std::vector<kernel_bundle<bundle_state::object>>& objects,
                                             const std::vector<device>& devices, const property_list& properties = {});
kernel_bundle<bundle_state::executable> link(const std::vector<kernel_bundle<bundle_state::object>>& objects,
                                             const property_list& properties = {});
kernel_bundle<bundle_state::executable> link(const kernel_bundle<bundle_state::object>& object,
                                             const std::vector<device>& devices, const property_list& properties = {});
kernel_bundle<bundle_state::executable> link(const kernel_bundle<bundle_state::object>& object,
                                             const property_list& properties = {});
kernel_bundle<bundle_state::executable> build(const kernel_bundle<bundle_state::input>& input,
                                              const std::vector<device>& devices, const property_list& properties = {});
kernel_bundle<bundle_state::executable> build(const kernel_bundle<bundle_state::input>& input,
                                              const property_list& properties = {});

}  // namespace sycl

// NOLINTBEGIN(bugprone-std-namespace-modification)
template <>
struct std::hash<sycl::kernel> : sycl::detail::HandleHash {};
template <>
struct std::hash<sycl::kernel_id> {
  std::size_t operator()(const sycl::kernel_id& id) const noexcept { return std::hash<const void*>{}(&id.name()); }
};
template <sycl::bundle_state State>
struct std::hash<sycl::device_image<State>> {
  std::size_t operator()(const sycl::device_image<State>& image) const noexcept {
    return std::hash<sycl::kernel_id>{}(image.content_);
  }
};
template <sycl::bundle_state State>
struct std::hash<sycl::kernel_bundle<State>> {
  std::size_t operator()(const sycl::kernel_bundle<State>& bundle) const noexcept {
    std::size_t sum = std::hash<sycl::context>{}(bundle.get_context());
    for (const sycl::device_image<State>& image : bundle) {
      sum += std::hash<sycl::device_image<State>>{}(image);
    }
    return sum;
  }
};
// NOLINTEND(bugprone-std-namespace-modification)

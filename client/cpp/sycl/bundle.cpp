// The program's kernels, and bundles of them.
#include "client/cpp/sycl/bundle.hpp"

#include <algorithm>
#include <mutex>

#include "client/cpp/sycl/kernel_demands.hpp"

namespace sycl {
namespace detail {
namespace {

struct Listings {
  std::mutex mutex;
  std::vector<const Listing*> all;
};

Listings& listings() {
  static auto* const loaded = new Listings;
  return *loaded;
}

template <typename T>
bool contains(const std::vector<T>& values, const T& wanted) {
  return std::ranges::find(values, wanted) != values.end();
}

template <typename T>
void add_new(std::vector<T>& values, const std::vector<T>& more) {
  for (const T& value : more) {
    if (!contains(values, value)) {
      values.push_back(value);
    }
  }
}

bool runs_on_any(const kernel_id& kernel, const std::vector<device>& devices) {
  return std::ranges::any_of(devices, [&](const device& each) { return is_compatible({kernel}, each); });
}

void check_devices(const context& owner, const std::vector<device>& devices) {
  if (devices.empty()) {
    fail(errc::invalid, "a kernel bundle needs at least one device");
  }
  for (const device& each : devices) {
    check_member(owner, each);
  }
}

/// What the bundles hold for `devices`, which each of them must have.
std::shared_ptr<BundleState> merge(const std::vector<Bundle>& bundles, const std::vector<device>& devices) {
  if (bundles.empty()) {
    fail(errc::invalid, "the list of kernel bundles is empty");
  }
  const auto merged = make_bundle(bundles.front().get_context(), devices, {});
  for (const Bundle& bundle : bundles) {
    const BundleState& part = *bundle.state();
    if (part.owner != merged->owner) {
      fail(errc::invalid, "the kernel bundles have different contexts");
    }
    if (!std::ranges::all_of(devices, [&](const device& each) { return contains(part.devices, each); })) {
      fail(errc::invalid, "a device is not among those of the kernel bundle");
    }
    if (part.format != v1::PROGRAM_FORMAT_SYCL) {
      fail(errc::feature_not_supported, "bundles from OpenCL C or SPIR-V cannot be joined");
    }
    add_new(merged->kernels, part.kernels);
    merged->constants.insert(part.constants.begin(), part.constants.end());
  }
  std::erase_if(merged->kernels, [&](const kernel_id& kernel) { return !runs_on_any(kernel, devices); });
  return merged;
}

kernel_bundle<bundle_state::executable> make_executable(const std::shared_ptr<BundleState>& bundle) {
  for (const kernel_id& kernel : bundle->kernels) {
    wait_for_build(*load_program(*kernel.name().entry->image, bundle->constants), bundle->owner);
  }
  return {Internal{}, bundle};
}

bool any_kernel_reads(const BundleState& bundle, const ConstantKey* key) {
  return std::ranges::any_of(bundle.kernels,
                             [&](const kernel_id& kernel) { return reads_constant(*kernel.name().entry->image, key); });
}

}  // namespace

Listing::Listing(KernelName& name, KernelEntry& entry) : name_(name), entry_(entry) {
  const std::lock_guard lock(listings().mutex);
  listings().all.push_back(this);
  if (name.entry == nullptr) {
    name.entry = &entry;
  }
}

Listing::~Listing() {
  const std::lock_guard lock(listings().mutex);
  std::vector<const Listing*>& all = listings().all;
  all.erase(std::find(all.rbegin(), all.rend(), this).base() - 1);
  if (name_.entry == &entry_) {
    const auto other = std::ranges::find(all, &name_, [](const Listing* each) { return &each->name(); });
    name_.entry = other == all.end() ? nullptr : &(*other)->entry();
  }
}

std::vector<kernel_id> compatible_kernels(const context& owner, const std::vector<device>& devices) {
  check_devices(owner, devices);
  std::vector<kernel_id> kernels = get_kernel_ids();
  std::erase_if(kernels, [&](const kernel_id& kernel) { return !runs_on_any(kernel, devices); });
  return kernels;
}

bool are_compatible(const context& owner, const std::vector<device>& devices, const std::vector<kernel_id>& kernels) {
  check_devices(owner, devices);
  return std::ranges::all_of(kernels, [&](const kernel_id& kernel) { return runs_on_any(kernel, devices); });
}

std::shared_ptr<BundleState> make_bundle(const context& owner, const std::vector<device>& devices,
                                         const std::vector<kernel_id>& kernels) {
  if (!are_compatible(owner, devices, kernels)) {
    fail(errc::invalid, "a kernel of the bundle can run on none of its devices");
  }
  auto bundle = std::make_shared<BundleState>(BundleState{owner, {}});
  add_new(bundle->devices, devices);
  add_new(bundle->kernels, kernels);
  return bundle;
}

std::shared_ptr<BundleState> join_bundles(const std::vector<Bundle>& bundles) {
  std::vector<device> devices;
  for (const Bundle& bundle : bundles) {
    add_new(devices, bundle.state()->devices);
  }
  return merge(bundles, devices);
}

void check_in_bundle(const BundleState& bundle, const KernelName& name, const device& target) {
  const kernel_id kernel(Internal{}, name);
  if (!contains(bundle.kernels, kernel) || !is_compatible({kernel}, target)) {
    fail(errc::kernel_not_supported, "the bundle given to use_kernel_bundle lacks the kernel for the queue's device");
  }
}

bool Bundle::empty() const noexcept { return state_->kernels.empty() && state_->format == v1::PROGRAM_FORMAT_SYCL; }

context Bundle::get_context() const noexcept { return state_->owner; }

std::vector<device> Bundle::get_devices() const noexcept { return state_->devices; }

std::vector<kernel_id> Bundle::get_kernel_ids() const { return state_->kernels; }

bool Bundle::has_kernel(const kernel_id& wanted) const noexcept { return contains(state_->kernels, wanted); }

bool Bundle::has_kernel(const kernel_id& wanted, const device& target) const noexcept {
  return has_kernel(wanted) && is_compatible({wanted}, target);
}

bool Bundle::contains_specialization_constants() const noexcept { return any_kernel_reads(*state_, nullptr); }

bool Bundle::reads_constant(const ConstantKey& key) const { return any_kernel_reads(*state_, &key); }

const std::string* Bundle::find_constant(const ConstantKey& key) const { return find_value(state_->constants, key); }

void Bundle::set_constant(const ConstantKey& key, std::string bytes) { state_->constants[&key] = std::move(bytes); }

bool Bundle::equals(const Bundle& other) const {
  const BundleState& a = *state_;
  const BundleState& b = *other.state_;
  if (a.format != v1::PROGRAM_FORMAT_SYCL || b.format != v1::PROGRAM_FORMAT_SYCL) {
    return &a == &b;
  }
  return a.owner == b.owner && a.constants == b.constants && std::ranges::is_permutation(a.devices, b.devices) &&
         std::ranges::is_permutation(a.kernels, b.kernels);
}

kernel Bundle::kernel_of(const kernel_id& wanted) const {
  if (!has_kernel(wanted)) {
    fail(errc::invalid, "the bundle has no such kernel");
  }
  const KernelEntry& entry = *wanted.name().entry;
  client::Program& program = *load_program(*entry.image, state_->constants);
  const v1::KernelSignature* signature = client::find_signature(wait_for_build(program, state_->owner), entry.name);
  if (signature == nullptr) {
    throw exception(errc::build, std::string("the device code lacks the kernel ") + entry.name);
  }
  return {Internal{}, std::make_shared<KernelState>(KernelState{state_, *signature, nullptr, demands_of(entry)})};
}

}  // namespace detail

kernel_id::kernel_id(detail::Internal /*tag*/, const detail::KernelName& name) : name_(&name) {
  if (name.entry == nullptr) {
    detail::fail(errc::invalid, "no kernel of the program has this name");
  }
}

std::vector<kernel_id> get_kernel_ids() {
  const std::lock_guard lock(detail::listings().mutex);
  std::vector<kernel_id> kernels;
  for (const detail::Listing* listing : detail::listings().all) {
    if (listing->name().entry == &listing->entry()) {
      kernels.emplace_back(detail::Internal{}, listing->name());
    }
  }
  return kernels;
}

bool is_compatible(const std::vector<kernel_id>& kernels, const device& target) {
  return std::ranges::all_of(kernels, [&](const kernel_id& kernel) {
    const detail::KernelDemands* demands = detail::demands_of(*kernel.name().entry);
    return demands == nullptr || detail::unmet_demand(*demands, target) == nullptr;
  });
}

kernel_bundle<bundle_state::object> compile(const kernel_bundle<bundle_state::input>& input,
                                            const std::vector<device>& devices, const property_list& /*properties*/) {
  return {detail::Internal{}, detail::merge({input}, devices)};
}

kernel_bundle<bundle_state::object> compile(const kernel_bundle<bundle_state::input>& input,
                                            const property_list& properties) {
  return compile(input, input.get_devices(), properties);
}

kernel_bundle<bundle_state::executable> link(const std::vector<kernel_bundle<bundle_state::object>>& objects,
                                             const std::vector<device>& devices, const property_list& /*properties*/) {
  return detail::make_executable(detail::merge({objects.begin(), objects.end()}, devices));
}

kernel_bundle<bundle_state::executable> link(const std::vector<kernel_bundle<bundle_state::object>>& objects,
                                             const property_list& properties) {
  std::vector<device> common = objects.empty() ? std::vector<device>{} : objects.front().get_devices();
  for (const auto& object : objects) {
    std::erase_if(common, [&](const device& each) { return !detail::contains(object.state()->devices, each); });
  }
  return link(objects, common, properties);
}

kernel_bundle<bundle_state::executable> link(const kernel_bundle<bundle_state::object>& object,
                                             const std::vector<device>& devices, const property_list& properties) {
  return link(std::vector{object}, devices, properties);
}

kernel_bundle<bundle_state::executable> link(const kernel_bundle<bundle_state::object>& object,
                                             const property_list& properties) {
  return link(std::vector{object}, properties);
}

kernel_bundle<bundle_state::executable> build(const kernel_bundle<bundle_state::input>& input,
                                              const std::vector<device>& devices, const property_list& properties) {
  return link(compile(input, devices, properties), properties);
}

kernel_bundle<bundle_state::executable> build(const kernel_bundle<bundle_state::input>& input,
                                              const property_list& properties) {
  return build(input, input.get_devices(), properties);
}

}  // namespace sycl

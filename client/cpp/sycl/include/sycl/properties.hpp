// property_list and the standard properties.
#pragma once

#include <sycl/detail/elementwise.hpp>
#include <sycl/exception.hpp>

namespace sycl {

class queue;

namespace detail {

struct NodeState;
using NodeStates = std::vector<std::shared_ptr<NodeState>>;

/// Every supported property is a flag. One also names nodes of a graph.
enum class PropertyBit : unsigned {
  in_order = 1,
  enable_profiling = 2,
  use_host_ptr = 4,
  no_init = 8,
  initialize_to_identity = 16,
  no_cycle_check = 32,
  buffer_outlives_graph = 64,
  updatable = 128,
  profile_graph = 256,
  depends_on = 512,
  depends_on_all_leaves = 1024,
};

struct Property {};

template <PropertyBit Bit>
struct FlagProperty : Property {
  static constexpr auto bit = static_cast<unsigned>(Bit);
};

}  // namespace detail

namespace property {
namespace queue {
struct in_order : detail::FlagProperty<detail::PropertyBit::in_order> {};
struct enable_profiling : detail::FlagProperty<detail::PropertyBit::enable_profiling> {};
}  // namespace queue
namespace buffer {
struct use_host_ptr : detail::FlagProperty<detail::PropertyBit::use_host_ptr> {};
}  // namespace buffer
namespace reduction {
struct initialize_to_identity : detail::FlagProperty<detail::PropertyBit::initialize_to_identity> {};
}  // namespace reduction
struct no_init : detail::FlagProperty<detail::PropertyBit::no_init> {};
}  // namespace property

inline constexpr property::no_init no_init{};

template <typename Property>
struct is_property : std::is_base_of<detail::Property, Property> {};
template <typename Property>
inline constexpr bool is_property_v = is_property<Property>::value;

class property_list {
 public:
  template <typename... Properties, detail::Requires<(is_property_v<Properties> && ...)> = 0>
  property_list(const Properties&... properties) : bits_((Properties::bit | ... | 0U)) {
    (take_nodes(properties), ...);
  }

  template <typename Property>
  bool has_property() const noexcept {
    return (bits_ & Property::bit) != 0;
  }

  /// For the implementation.
  const detail::NodeStates& nodes() const { return nodes_; }

 private:
  template <typename Property>
  void take_nodes(const Property& property) {
    if constexpr (Property::bit == static_cast<unsigned>(detail::PropertyBit::depends_on)) {
      nodes_.insert(nodes_.end(), property.nodes().begin(), property.nodes().end());
    }
  }

  unsigned bits_;
  detail::NodeStates nodes_;
};

namespace detail {

template <typename Property, typename Owner>
Property get_property(const Owner& owner) {
  if (!owner.template has_property<Property>()) {
    fail(errc::invalid, "get_property: the object was not constructed with this property");
  }
  return {};
}

/// The base of classes that remember the properties they were constructed with.
class PropertyOwner {
 public:
  template <typename Property>
  bool has_property() const noexcept {
    return properties_.has_property<Property>();
  }
  template <typename Property>
  Property get_property() const {
    return detail::get_property<Property>(*this);
  }

 protected:
  explicit PropertyOwner(property_list properties) : properties_(std::move(properties)) {}
  property_list properties() const { return properties_; }

 private:
  property_list properties_;
};

}  // namespace detail
}  // namespace sycl

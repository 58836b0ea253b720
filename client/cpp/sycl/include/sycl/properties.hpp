// property_list, and the standard properties that need no other class.
#pragma once

#include <sycl/detail/elementwise.hpp>
#include <sycl/exception.hpp>

namespace sycl {

class queue;

namespace detail {

struct NodeState;
using NodeStates = std::vector<std::shared_ptr<NodeState>>;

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
  use_mutex = 2048,
  context_bound = 4096,
};

struct Property {};

/// The base of every property. A list copies those that also have members.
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

template <typename Property, typename Object>
struct is_property_of : std::false_type {};
template <typename Property, typename Object>
inline constexpr bool is_property_of_v = is_property_of<Property, Object>::value;

template <>
struct is_property_of<property::queue::in_order, queue> : std::true_type {};
template <>
struct is_property_of<property::queue::enable_profiling, queue> : std::true_type {};

namespace detail {

inline void require_property(bool is_present) {
  if (!is_present) {
    fail(errc::invalid, "get_property: the object was not constructed with this property");
  }
}

}  // namespace detail

class property_list {
 public:
  template <typename... Properties, detail::Requires<(is_property_v<Properties> && ...)> = 0>
  property_list(const Properties&... properties) : bits_((Properties::bit | ... | 0U)) {
    (keep(properties), ...);
  }

  template <typename Property>
  bool has_property() const noexcept {
    return (bits_ & Property::bit) != 0;
  }
  template <typename Property>
  Property get_property() const {
    detail::require_property(has_property<Property>());
    if constexpr (std::is_empty_v<Property>) {
      return {};
    } else {
      return all<Property>().front();
    }
  }

  /// For the implementation: each time that a property with members was given.
  template <typename Property>
  std::vector<Property> all() const {
    std::vector<Property> found;
    for (const Kept* kept = last_.get(); kept != nullptr; kept = kept->earlier.get()) {
      if (kept->bit == Property::bit) {
        found.insert(found.begin(), *static_cast<const Property*>(kept->value.get()));
      }
    }
    return found;
  }

 private:
  struct Kept {
    unsigned bit;
    std::shared_ptr<const void> value;
    std::shared_ptr<const Kept> earlier;
  };

  template <typename Property>
  void keep(const Property& property) {
    if constexpr (!std::is_empty_v<Property>) {
      last_ = std::make_shared<const Kept>(Kept{Property::bit, std::make_shared<const Property>(property), last_});
    }
  }

  unsigned bits_;
  std::shared_ptr<const Kept> last_;
};

namespace detail {

/// The base of classes that remember the properties they were constructed with.
class PropertyOwner {
 public:
  template <typename Property>
  bool has_property() const noexcept {
    return properties_.has_property<Property>();
  }
  template <typename Property>
  Property get_property() const {
    return properties_.get_property<Property>();
  }

 protected:
  explicit PropertyOwner(property_list properties) : properties_(std::move(properties)) {}
  const property_list& properties() const { return properties_; }

 private:
  property_list properties_;
};

}  // namespace detail
}  // namespace sycl

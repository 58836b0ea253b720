// Specialisation constants. The server builds a kernel anew for each set of values.
#pragma once

#include <cstdint>
#include <string>
#include <sycl/detail/elementwise.hpp>
#include <sycl/detail/kernel_entry.hpp>
#include <sycl/detail/work_item.hpp>
#include <type_traits>
#include <utility>

/// Overwrites `value` if the program was built with a value for `id`.
extern "C" SYCL_EXTERNAL void __tandem_specialise(std::uint32_t id, void* value, std::uint32_t bytes);

namespace sycl {

template <typename T>
class specialization_id {
 public:
  using value_type = T;

  template <typename... Arguments>
  explicit constexpr specialization_id(Arguments&&... arguments) : default_(std::forward<Arguments>(arguments)...) {}
  specialization_id(const specialization_id&) = delete;
  specialization_id(specialization_id&&) = delete;
  specialization_id& operator=(const specialization_id&) = delete;
  specialization_id& operator=(specialization_id&&) = delete;

  /// For the implementation.
  constexpr const T& default_value() const { return default_; }

 private:
  T default_;
};

namespace detail {

template <auto& Name>
using ConstantType = typename std::remove_reference_t<decltype(Name)>::value_type;

/// There is one for each specialization_id, so its address tells constants apart.
struct ConstantKey {
  std::uint32_t id;
  /// If the constant is local to a file, that file's image.
  const Image* image;
};

template <auto& Name>
struct ConstantName;

#if defined(__SYCL_DEVICE_ONLY__) || defined(TANDEM_IMAGE_ASSEMBLY)

/// FNV-1a.
constexpr std::uint32_t hash_name(const char* name) {
  std::uint32_t hash = 2166136261U;
  for (; *name != '\0'; ++name) {
    hash = (hash ^ static_cast<unsigned char>(*name)) * 16777619U;
  }
  return hash;
}

template <auto& Name>
inline constexpr std::uint32_t constant_id = hash_name(__builtin_sycl_unique_stable_name(ConstantName<Name>));

template <auto& Name>
const ConstantKey& constant_key() {
  static constexpr ConstantKey key{constant_id<Name>, &__tandem_image};
  return key;
}

#else

template <auto& Name>
const ConstantKey& constant_key() {
  static_assert(never<ConstantName<Name> >,
                "a file with specialisation constants must be compiled with tandem-c++ -fsycl");
  __builtin_unreachable();
}

#endif

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// `bytes` is null if no value was set.
template <auto& Name>
ConstantType<Name> value_or_default(const std::string* bytes) {
  ConstantType<Name> value = Name.default_value();
  if (bytes != nullptr) {
    bytes->copy(reinterpret_cast<char*>(&value), sizeof value);
  }
  return value;
}

}  // namespace detail

class kernel_handler {
 public:
  explicit kernel_handler(detail::Internal /*tag*/) {}

  template <auto& Name>
  detail::ConstantType<Name> get_specialization_constant() const {
    detail::ConstantType<Name> value = Name.default_value();
#ifdef __SYCL_DEVICE_ONLY__
    __tandem_specialise(detail::constant_id<Name>, &value, sizeof value);
#endif
    return value;
  }
};

}  // namespace sycl

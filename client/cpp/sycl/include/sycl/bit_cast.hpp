// bit_cast, which C++17 programs need in place of std::bit_cast.
#pragma once

#include <sycl/detail/elementwise.hpp>

namespace sycl {

template <typename To, typename From,
          detail::Requires<sizeof(To) == sizeof(From) && std::is_trivially_copyable_v<To> &&
                           std::is_trivially_copyable_v<From>> = 0>
constexpr To bit_cast(const From& from) noexcept {
  return __builtin_bit_cast(To, from);
}

}  // namespace sycl

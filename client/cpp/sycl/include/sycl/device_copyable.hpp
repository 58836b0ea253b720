// Which types may be copied to a device as bytes.
#pragma once

#include <array>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

namespace sycl {

template <typename T>
struct is_device_copyable : std::is_trivially_copyable<T> {};
template <typename T>
inline constexpr bool is_device_copyable_v = is_device_copyable<T>::value;

namespace detail {
template <typename... Members>
using AllCopyable = std::bool_constant<(is_device_copyable_v<Members> && ...)>;
}

template <typename T>
struct is_device_copyable<const T> : detail::AllCopyable<T> {};
template <typename T, std::size_t Count>
struct is_device_copyable<std::array<T, Count>> : std::bool_constant<Count == 0 || is_device_copyable_v<T>> {};
template <typename T>
struct is_device_copyable<std::optional<T>> : detail::AllCopyable<T> {};
template <typename First, typename Second>
struct is_device_copyable<std::pair<First, Second>> : detail::AllCopyable<First, Second> {};
template <typename... Members>
struct is_device_copyable<std::tuple<Members...>> : detail::AllCopyable<Members...> {};
template <typename... Members>
struct is_device_copyable<std::variant<Members...>> : detail::AllCopyable<Members...> {};

}  // namespace sycl

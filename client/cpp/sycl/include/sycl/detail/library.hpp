// What the templates of the maths libraries and the algorithms pass to the library.
#pragma once

#include <complex>
#include <cstdint>
#include <sycl/buffer.hpp>
#include <sycl/queue.hpp>

namespace sycl::detail {

/// The first four are as in wire/routines.hpp.
enum class Element : std::uint8_t { real32, real64, complex32, complex64, int32, uint32, int64, uint64 };

template <typename T>
inline constexpr bool is_complex_number =
    std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <typename T>
constexpr Element element_of() {
  if constexpr (is_complex_number<T>) {
    return sizeof(T) == 8 ? Element::complex32 : Element::complex64;
  } else {
    static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                  "the libraries take float, double, their std::complex, and integers of 32 or 64 bits");
    if constexpr (std::is_floating_point_v<T>) {
      return sizeof(T) == 4 ? Element::real32 : Element::real64;
    } else if constexpr (std::is_signed_v<T>) {
      return sizeof(T) == 4 ? Element::int32 : Element::int64;
    } else {
      return sizeof(T) == 4 ? Element::uint32 : Element::uint64;
    }
  }
}

/// A buffer, or memory at a USM pointer.
struct Memory {
  Memory() = default;
  Memory(const void* pointer) : first(static_cast<std::byte*>(const_cast<void*>(pointer))) {}
  template <typename T, typename Allocator>
  Memory(const buffer<T, 1, Allocator>& whole) : Memory(whole.address()) {
    storage = &whole.storage();
    bytes = whole.byte_size();
  }

  BufferStorage* storage = nullptr;
  std::byte* first = nullptr;
  /// A buffer's size.
  size_t bytes = 0;
};

template <typename T>
struct Same {
  using type = T;
};
/// A parameter that is converted to T, and has no say in what T is.
template <typename T>
using Given = typename Same<T>::type;

}  // namespace sycl::detail

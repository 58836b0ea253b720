// Output from kernels: stream and printf.
//
// A kernel formats nothing. It records each operand, and the server keeps the manipulators' state and puts each
// work-item's text together. daemon/executor/print_streams.hpp describes the records.
#pragma once

#include <cstdio>
#include <sycl/item.hpp>
#include <sycl/properties.hpp>
#include <sycl/vec.hpp>

namespace sycl {

class handler;

enum class stream_manipulator : char {
  flush = '!',
  endl = '\n',
  dec = 'd',
  hex = 'x',
  oct = 'o',
  noshowbase = 'b',
  showbase = 'B',
  noshowpos = '-',
  showpos = '+',
  fixed = 'f',
  scientific = 'e',
  hexfloat = 'a',
  defaultfloat = 'g',
};

inline constexpr auto flush = stream_manipulator::flush;
inline constexpr auto endl = stream_manipulator::endl;
inline constexpr auto dec = stream_manipulator::dec;
inline constexpr auto hex = stream_manipulator::hex;
inline constexpr auto oct = stream_manipulator::oct;
inline constexpr auto noshowbase = stream_manipulator::noshowbase;
inline constexpr auto showbase = stream_manipulator::showbase;
inline constexpr auto noshowpos = stream_manipulator::noshowpos;
inline constexpr auto showpos = stream_manipulator::showpos;
inline constexpr auto fixed = stream_manipulator::fixed;
inline constexpr auto scientific = stream_manipulator::scientific;
inline constexpr auto hexfloat = stream_manipulator::hexfloat;
inline constexpr auto defaultfloat = stream_manipulator::defaultfloat;

namespace detail {

struct StreamSetting {
  char letter;
  int value;
};

/// Differs at each call.
std::uint64_t new_stream_number();

}  // namespace detail

constexpr detail::StreamSetting setprecision(int precision) { return {'.', precision}; }
constexpr detail::StreamSetting setw(int width) { return {'w', width}; }

class stream {
 public:
  /// The sizes are only reported back. All of a launch's output shares the server's buffer.
  stream(size_t total_bytes, size_t work_item_bytes, handler& /*group*/, const property_list& /*properties*/ = {})
      : total_bytes_(total_bytes), work_item_bytes_(work_item_bytes), number_(detail::new_stream_number()) {}

  size_t size() const noexcept { return total_bytes_; }
  size_t get_size() const { return total_bytes_; }
  size_t get_work_item_buffer_size() const { return work_item_bytes_; }
  size_t get_max_statement_size() const { return work_item_bytes_; }

  template <typename Property>
  bool has_property() const noexcept {
    return false;
  }
  template <typename Property>
  Property get_property() const {
    detail::fail(errc::invalid, "get_property: no property applies to a stream");
  }

  template <typename T>
  friend const stream& operator<<(const stream& out, const T& operand) {
    out.write(operand);
    return out;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }
  friend bool operator==(const stream& a, const stream& b) { return a.number_ == b.number_; }
  friend bool operator!=(const stream& a, const stream& b) { return !(a == b); }

 private:
  friend struct std::hash<stream>;

  void record(char letter, std::uint64_t value = 0) const {
    const std::uint64_t writer = (nd_item<3>(detail::Internal{}).get_global_linear_id() << 12) | (number_ & 0xfff);
    // The server does the formatting, and its `long` has 64 bits wherever the program runs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat"
    std::printf("\033stream%lx%lx", (writer << 8) | static_cast<unsigned char>(letter), value);
#pragma GCC diagnostic pop
  }

  void write(stream_manipulator manipulator) const { record(static_cast<char>(manipulator)); }
  void write(detail::StreamSetting setting) const { record(setting.letter, setting.value); }

  /// By index, as the back end for OpenCL drivers cannot step a pointer through a literal.
  void write(const char* text) const {
    for (size_t next = 0; text[next] != 0;) {
      std::uint64_t letters = 0;
      for (int shift = 0; shift < 64 && text[next] != 0; shift += 8) {
        letters |= std::uint64_t{static_cast<unsigned char>(text[next++])} << shift;
      }
      record('s', letters);
    }
  }
  void write(const volatile void* address) const { record('p', reinterpret_cast<std::uintptr_t>(address)); }
  template <typename T, access::address_space Space, access::decorated Decorated>
  void write(const multi_ptr<T, Space, Decorated>& pointer) const {
    write(static_cast<const volatile void*>(pointer.get()));
  }

  template <typename T, typename Shape = detail::Shape<T>, detail::Requires<!std::is_same_v<T, stream_manipulator>> = 0>
  void write(const T& operand) const {
    using Element = typename Shape::Element;
    if constexpr (Shape::is_array) {
      write_list(operand, Shape::count);
    } else if constexpr (std::is_same_v<Element, char>) {
      record('s', static_cast<unsigned char>(operand));
    } else if constexpr (std::is_same_v<Element, bool>) {
      record('?', operand);
    } else if constexpr (detail::is_real<Element>) {
      record('r', bit_cast<std::uint64_t>(static_cast<double>(static_cast<Element>(operand))));
    } else if constexpr (std::is_signed_v<Element>) {
      record('0' + sizeof(Element), static_cast<std::uint64_t>(static_cast<Element>(operand)));
    } else {
      record('u', static_cast<Element>(operand));
    }
  }

  template <typename Array>
  void write_list(const Array& array, int count) const {
    for (int i = 0; i < count; ++i) {
      if (i > 0) {
        write(", ");
      }
      write(array[i]);
    }
  }
  template <int Dimensions>
  void write(const id<Dimensions>& index) const {
    write('{');
    write_list(index, Dimensions);
    write('}');
  }
  template <int Dimensions>
  void write(const range<Dimensions>& extent) const {
    write(id<Dimensions>(extent));
  }
  template <int Dimensions, bool WithOffset>
  void write(const item<Dimensions, WithOffset>& work_item) const {
    *this << "item(id: " << work_item.get_id() << ", range: " << work_item.get_range() << ')';
  }
  template <int Dimensions>
  void write(const nd_range<Dimensions>& shape) const {
    *this << "nd_range(global: " << shape.get_global_range() << ", local: " << shape.get_local_range() << ')';
  }
  template <int Dimensions>
  void write(const nd_item<Dimensions>& work_item) const {
    *this << "nd_item(global id: " << work_item.get_global_id() << ", local id: " << work_item.get_local_id() << ')';
  }
  template <int Dimensions>
  void write(const group<Dimensions>& members) const {
    *this << "group(id: " << members.get_group_id() << ", local range: " << members.get_local_range()
          << ", group range: " << members.get_group_range() << ')';
  }
  template <int Dimensions>
  void write(const h_item<Dimensions>& work_item) const {
    *this << "h_item(global id: " << work_item.get_global_id() << ", logical id: " << work_item.get_logical_local_id()
          << ", physical id: " << work_item.get_physical_local_id() << ')';
  }

  size_t total_bytes_;
  size_t work_item_bytes_;
  std::uint64_t number_;
};

namespace ext::oneapi::experimental {

template <typename... Values>
int printf(const char* format, Values... values) {
  static_assert((std::is_scalar_v<sycl::detail::Widened<Values>> && ...), "printf takes numbers and pointers");
  if constexpr (sizeof...(Values) == 0) {
    return std::printf(format, 0);  // With no argument at all, compilers warn of a format that is no literal.
  } else {
    return std::printf(format, static_cast<sycl::detail::Widened<Values>>(values)...);
  }
}

}  // namespace ext::oneapi::experimental
}  // namespace sycl

template <>
struct std::hash<sycl::stream> {
  std::size_t operator()(const sycl::stream& stream) const noexcept { return stream.number_; }
};

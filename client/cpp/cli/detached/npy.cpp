#include "client/cpp/cli/detached/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <regex>
#include <utility>

namespace tandem::client::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// NumPy's own limit.
constexpr std::size_t max_header_bytes = 10'000;
constexpr std::size_t max_dimensions = 32;
constexpr std::size_t header_alignment = 64;

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// The value of a key in the header, which is a dictionary in Python's notation.
std::string entry(const std::string& header, const std::regex& pattern, const char* key) {
  std::smatch match;
  if (!std::regex_search(header, match, pattern)) {
    fail("its header has no valid '{}'", key);
  }
  return match[1];
}

Shape parse_shape(const std::string& tuple) {
  static const std::regex number("[0-9]+");
  Shape shape;
  for (auto found = std::sregex_iterator(tuple.begin(), tuple.end(), number); found != std::sregex_iterator();
       ++found) {
    const std::string digits = found->str();
    if (std::from_chars(digits.data(), digits.data() + digits.size(), shape.emplace_back()).ec != std::errc() ||
        shape.size() > max_dimensions) {
      fail("its shape is too large");
    }
  }
  return shape;
}

/// Calls `action` with a value of the type that stands for the elements, or their halves.
template <typename Action>
void with_type(ElementType element, const Action& action) {
  const ElementType type = element.part();
  const auto choose = [&]<typename... Types>() {
    static_cast<void>(((sizeof(Types) == type.bytes && (action(Types{}), true)) || ...));
  };
  if (type.kind == ElementType::real) {
    choose.template operator()<_Float16, float, double, long double>();
  } else if (type.kind == ElementType::integer) {
    choose.template operator()<std::int8_t, std::int16_t, std::int32_t, std::int64_t>();
  } else {
    choose.template operator()<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>();
  }
}

/// Fortran's order is C's with the dimensions reversed. The first and the last are tiled for the cache.
template <std::size_t Bytes>
void reverse_dimensions(const Shape& shape, std::string_view source, char* target) {
  constexpr std::uint64_t tile = 32;
  const std::uint64_t rows = shape.front();
  const std::uint64_t columns = shape.back();
  const Shape middle(shape.begin() + 1, shape.end() - 1);
  const std::uint64_t planes = ArrayType{{}, middle}.size();
  for (std::uint64_t plane = 0; plane < planes; ++plane) {
    std::uint64_t source_plane = 0;
    for (std::uint64_t rest = plane, place = middle.size(); place-- > 0; rest /= middle[place]) {
      source_plane = source_plane * middle[place] + rest % middle[place];
    }
    for (std::uint64_t top = 0; top < rows; top += tile) {
      for (std::uint64_t column = 0; column < columns; ++column) {
        for (std::uint64_t row = top; row < std::min(rows, top + tile); ++row) {
          std::memcpy(target + ((row * planes + plane) * columns + column) * Bytes,
                      &source[((column * planes + source_plane) * rows + row) * Bytes], Bytes);
        }
      }
    }
  }
}

template <typename To, typename From>
To converted(From value, ElementType to) {
  if constexpr (std::is_integral_v<To>) {
    // It holds every value of every type.
    const auto exact = static_cast<long double>(value);
    const long double most = to.kind == ElementType::boolean ? 1 : std::numeric_limits<To>::max();
    if (!(exact >= std::numeric_limits<To>::min() && exact <= most && exact == std::trunc(exact))) {
      fail("{} cannot hold {}", to.name(), exact);
    }
  }
  return static_cast<To>(value);
}

}  // namespace

std::vector<ElementType> ElementType::all() {
  return {{boolean, 1}, {integer, 1}, {integer, 2},  {integer, 4}, {integer, 8}, {natural, 1},
          {natural, 2}, {natural, 4}, {natural, 8},  {real, 2},    {real, 4},    {real, 8},
          {real, 16},   {complex, 8}, {complex, 16}, {complex, 32}};
}

std::optional<ElementType> ElementType::named(std::string_view name) {
  const std::vector<ElementType> types = all();
  const auto found = std::ranges::find(types, name, &ElementType::name);
  return found != types.end() ? std::optional(*found) : std::nullopt;
}

std::optional<ElementType> ElementType::coded(std::string_view code) {
  if (code.find_first_of("<>|=") != 0) {
    return std::nullopt;
  }
  const std::vector<ElementType> types = all();
  const auto found = std::ranges::find(types, code.substr(1), [](ElementType type) { return type.code().substr(1); });
  return found != types.end() ? std::optional(*found) : std::nullopt;
}

std::string ElementType::name() const {
  const char* family = kind == integer ? "int" : kind == natural ? "uint" : kind == real ? "float" : "complex";
  return kind == boolean ? "bool" : family + std::to_string(8 * bytes);
}

std::string ElementType::code() const {
  return fmt::format("{}{}{}", bytes == 1 ? '|' : '<', static_cast<char>(kind), bytes);
}

std::uint64_t ArrayType::bytes() const {
  if (std::ranges::count(shape, 0) > 0) {
    return 0;
  }
  std::uint64_t product = element.bytes;
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(product, extent, &product) || product >> 62 != 0) {
      fail("an array of {} is too large", describe());
    }
  }
  return product;
}

std::string ArrayType::describe() const { return fmt::format("{} ({})", element.name(), fmt::join(shape, ", ")); }

bool is_npy(std::string_view file) { return file.starts_with(magic); }

StoredArray parse_npy(std::string_view file) {
  if (!is_npy(file)) {
    fail("{}", file.starts_with("PK\x03\x04") ? "it is an .npz archive; save each array with numpy.save"
                                              : "it does not start as an .npy file does");
  }
  file.remove_prefix(magic.size());
  const auto take = [&](std::size_t bytes) {
    if (file.size() < bytes) {
      fail("it is cut short in its header");
    }
    return std::exchange(file, file.substr(bytes)).substr(0, bytes);
  };
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) {
    fail("it is of version {} of the .npy format, and 1 to 3 are known", version);
  }
  std::uint32_t header_bytes = 0;
  std::ranges::copy(take(version == 1 ? 2 : 4), reinterpret_cast<char*>(&header_bytes));
  if (header_bytes > max_header_bytes) {
    fail("its header is too long for that of an array of numbers");
  }
  // Without its padding, which would be deep recursion for a regular expression.
  std::string header(take(header_bytes));
  std::erase_if(header, [](char letter) { return letter == ' ' || letter == '\n'; });
  std::ranges::replace(header, '"', '\'');

  static const std::regex type_entry("'descr':('[^']{0,32}'|\\[)");
  static const std::regex order_entry("'fortran_order':(True|False)");
  static const std::regex shape_entry("'shape':\\(([0-9,L]{0,700})\\)");
  const std::string quoted = entry(header, type_entry, "descr");
  const std::string code = quoted.substr(1, quoted.size() - std::min<std::size_t>(quoted.size(), 2));
  const auto element = ElementType::coded(code);
  if (!element) {
    fail("it holds {}, not plain numbers", quoted == "["  ? "records"
                                           : code == "|O" ? "Python objects"
                                                          : fmt::format("elements of type {:?}", code));
  }
  StoredArray array{{*element, parse_shape(entry(header, shape_entry, "shape"))}, file, code.starts_with('>')};
  array.fortran_order = entry(header, order_entry, "fortran_order") == "True" && array.type.shape.size() > 1;
  if (const std::uint64_t bytes = array.type.bytes(); bytes != file.size()) {
    fail("an array of {} has {} bytes, but {} follow its header{}", array.type.describe(), bytes, file.size(),
         bytes > file.size() ? "; it is cut short" : "");
  }
  return array;
}

std::string npy_header(const ArrayType& type) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type.element.code(),
                                 fmt::join(type.shape, ", "), type.shape.size() == 1 ? "," : "");
  const std::size_t before = magic.size() + 4;
  text.resize((before + text.size()) / header_alignment * header_alignment + header_alignment - before - 1, ' ');
  text += '\n';
  return std::string(magic) + std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} +
         text;
}

std::string plain_data(const StoredArray& array) {
  std::string data;
  if (array.fortran_order && !array.data.empty()) {
    data.resize(array.data.size());
    [&]<std::size_t... Bytes>(std::index_sequence<Bytes...>) {
      ((Bytes == array.type.element.bytes ? reverse_dimensions<Bytes>(array.type.shape, array.data, data.data())
                                          : void()),
       ...);
    }(std::index_sequence<1, 2, 4, 8, 16, 32>());
  } else {
    data = array.data;
  }
  const auto step = static_cast<std::ptrdiff_t>(array.type.element.part().bytes);
  for (auto number = data.begin(); array.big_endian && number != data.end(); number += step) {
    std::reverse(number, number + step);
  }
  return data;
}

std::string convert(std::string_view data, ElementType from, ElementType to) {
  if ((from.kind == ElementType::complex) != (to.kind == ElementType::complex)) {
    fail("{} is not converted to {}", from.name(), to.name());
  }
  const std::size_t count = data.size() / from.part().bytes;
  std::string result(count * to.part().bytes, '\0');
  with_type(from, [&]<typename From>(From source) {
    with_type(to, [&]<typename To>(To target) {
      // The rest of a long double is padding.
      constexpr std::size_t value_bytes = std::is_same_v<To, long double> ? 10 : sizeof(To);
      for (std::size_t index = 0; index < count; ++index) {
        std::memcpy(&source, &data[index * sizeof(From)], sizeof(From));
        target = converted<To>(source, to);
        std::memcpy(&result[index * sizeof(To)], &target, value_bytes);
      }
    });
  });
  return result;
}

}  // namespace tandem::client::cli

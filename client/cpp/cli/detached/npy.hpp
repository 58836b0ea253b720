// Arrays' element types, and NumPy's .npy format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::client::cli {

struct ElementType {
  enum Kind : char { boolean = 'b', integer = 'i', natural = 'u', real = 'f', complex = 'c' };

  /// From "float32", or nothing.
  static std::optional<ElementType> named(std::string_view name);
  /// From "<f4", whatever the order of bytes, or nothing.
  static std::optional<ElementType> coded(std::string_view code);
  static std::vector<ElementType> all();

  [[nodiscard]] std::string name() const;
  /// Little-endian.
  [[nodiscard]] std::string code() const;
  /// The type of a complex number's halves, or else this one.
  [[nodiscard]] ElementType part() const { return kind == complex ? ElementType{real, bytes / 2} : *this; }
  bool operator==(const ElementType&) const = default;

  Kind kind = natural;
  std::size_t bytes = 1;
};

/// The slowest dimension first.
using Shape = std::vector<std::uint64_t>;

struct ArrayType {
  /// Throws std::runtime_error if that is 2^62 or more.
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] std::uint64_t size() const { return bytes() / element.bytes; }
  /// "float32 (3, 4)".
  [[nodiscard]] std::string describe() const;
  bool operator==(const ArrayType&) const = default;

  ElementType element;
  Shape shape;
};

/// An array as it lies in a file.
struct StoredArray {
  [[nodiscard]] bool is_plain() const { return !big_endian && !fortran_order; }

  ArrayType type;
  std::string_view data;
  bool big_endian = false;
  bool fortran_order = false;
};

bool is_npy(std::string_view file);
/// Takes versions 1 to 3. Throws std::runtime_error with the cause unless the file is one whole array of numbers.
StoredArray parse_npy(std::string_view file);
/// What comes before the data of a little-endian array in C order.
std::string npy_header(const ArrayType& type);

/// The data, little-endian and in C order.
std::string plain_data(const StoredArray& array);
/// Rounds to a floating-point type. Throws std::runtime_error for a value that an integer type cannot hold, and between
/// complex and other types.
std::string convert(std::string_view data, ElementType from, ElementType to);

}  // namespace tandem::client::cli

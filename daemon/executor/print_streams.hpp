// The text of a launch's sycl::streams, from the operands that its work-items recorded.
#pragma once

#include <cstdint>
#include <ios>
#include <map>
#include <sstream>
#include <string>
#include <string_view>

namespace tandem::daemon {

/// A stream records an operand as a call to printf with this format and two words. The lowest byte of the first is a
/// letter, and the rest of it tells work-items and streams apart. The letter says what the second word is:
///
///   s        up to eight characters, lowest byte first     ? r p u  a bool, a double, an address, an unsigned number
///   1 2 4 8  a signed number of that many bytes            w .      the width, the precision
///
/// or it is a manipulator: d x o for the base, B b and + - to show and hide base and sign, f e a g for the notation,
/// ! for flush and a newline for endl.
inline constexpr std::string_view stream_format = "\033stream%lx%lx";

class PrintStreams {
 public:
  /// Appends to `text` if the record flushes.
  void take(std::uint64_t header, std::uint64_t value, std::string& text);
  /// The flush at the end of the kernel.
  void finish(std::string& text);
  /// How much text waits for a flush.
  [[nodiscard]] std::size_t waiting_bytes() const { return waiting_bytes_; }

 private:
  /// One work-item's use of one stream. The width lasts until the next flush, and the rest until changed.
  struct Writer {
    std::string text;
    std::ios::fmtflags flags = std::ios::dec | std::ios::boolalpha;
    int precision = 6;
    int width = 0;
  };

  void write(Writer& writer, char letter, std::uint64_t value);
  void flush(Writer& writer, std::string& text);

  std::map<std::uint64_t, Writer> writers_;
  std::ostringstream formatter_;
  std::size_t waiting_bytes_ = 0;
};

}  // namespace tandem::daemon

#include "daemon/executor/print_streams.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "daemon/executor/print_format.hpp"

namespace tandem::daemon {
namespace {

using std::ios;

struct Manipulator {
  char letter;
  ios::fmtflags field;
  /// Only the part within the field counts.
  ios::fmtflags value = ~field;
};

const auto manipulators = std::to_array<Manipulator>({{'d', ios::basefield, ios::dec},
                                                      {'x', ios::basefield, ios::hex},
                                                      {'o', ios::basefield, ios::oct},
                                                      {'B', ios::showbase, ios::showbase},
                                                      {'b', ios::showbase},
                                                      {'+', ios::showpos, ios::showpos},
                                                      {'-', ios::showpos},
                                                      {'f', ios::floatfield, ios::fixed},
                                                      {'e', ios::floatfield, ios::scientific},
                                                      {'a', ios::floatfield, ios::floatfield},
                                                      {'g', ios::floatfield}});

void format_value(char letter, std::uint64_t value, std::ostream& out) {
  switch (letter) {
    case '?':
      out << (value != 0);
      break;
    case 'r':
      out << std::bit_cast<double>(value);
      break;
    case 'p':
      out << std::hex << std::showbase << value;
      break;
    case '1':
    case '2':
      out << static_cast<std::int16_t>(value);
      break;
    case '4':
      out << static_cast<std::int32_t>(value);
      break;
    case '8':
      out << static_cast<std::int64_t>(value);
      break;
    default:
      out << value;
  }
}

}  // namespace

void PrintStreams::take(std::uint64_t header, std::uint64_t value, std::string& text) {
  Writer& writer = writers_[header >> 8];
  const auto letter = static_cast<char>(header);
  if (const auto* found = std::ranges::find(manipulators, letter, &Manipulator::letter); found != manipulators.end()) {
    writer.flags = (writer.flags & ~found->field) | (found->value & found->field);
  } else if (letter == 'w' || letter == '.') {
    (letter == 'w' ? writer.width : writer.precision) = std::clamp(static_cast<int>(value), 0, widest_field);
  } else if (letter == '!' || letter == '\n') {
    flush(writer, text);
    text += letter == '\n' ? "\n" : "";
  } else {
    write(writer, letter, value);
  }
}

void PrintStreams::finish(std::string& text) {
  for (auto& [name, writer] : writers_) {
    flush(writer, text);
  }
}

void PrintStreams::write(Writer& writer, char letter, std::uint64_t value) {
  const std::size_t before = writer.text.size();
  if (letter == 's') {
    for (; value != 0; value >>= 8) {
      writer.text += static_cast<char>(value);
    }
  } else {
    formatter_.str({});
    formatter_.flags(writer.flags);
    formatter_.precision(writer.precision);
    formatter_.width(writer.width);
    format_value(letter, value, formatter_);
    writer.text += formatter_.view();
  }
  waiting_bytes_ += writer.text.size() - before;
}

void PrintStreams::flush(Writer& writer, std::string& text) {
  text += writer.text;
  waiting_bytes_ -= writer.text.size();
  writer.text = std::string();
  writer.width = 0;
}

}  // namespace tandem::daemon

#include "wire/program_binary.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "support/hash.hpp"

namespace tandem::wire {
namespace {

struct Header {
  std::array<char, 8> magic{'T', 'A', 'N', 'D', 'E', 'M', 'C', 'L'};
  std::uint32_t version = 1;
  std::uint32_t product = 0;
};

constexpr std::size_t checksum_bytes = 64;
constexpr std::string_view bitcode_magic = "BC\xC0\xDE";
constexpr std::string_view wrapped_bitcode_magic = "\xDE\xC0\x17\x0B";

}  // namespace

std::string pack_binary(v1::Product product, std::string_view bitcode) {
  const Header header{.product = static_cast<std::uint32_t>(product)};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += bitcode;
  bytes += support::sha256(bytes);
  return bytes;
}

ProgramBinary unpack_binary(std::string_view bytes) {
  if (bytes.starts_with(bitcode_magic) || bytes.starts_with(wrapped_bitcode_magic)) {
    return {.product = v1::PRODUCT_OBJECT, .bitcode = bytes, .is_spir = true};
  }
  const Header ours;
  if (!bytes.starts_with({ours.magic.data(), ours.magic.size()})) {
    throw std::runtime_error("the binary is neither one of Tandem's nor SPIR bitcode");
  }
  Header header;
  if (bytes.size() < sizeof header + checksum_bytes) {
    throw std::runtime_error("the binary is cut short");
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version != ours.version) {
    throw std::runtime_error(fmt::format("the binary has the layout of version {}, and this Tandem reads only {}",
                                         header.version, ours.version));
  }
  const std::string_view checked = bytes.substr(0, bytes.size() - checksum_bytes);
  if (!bytes.ends_with(support::sha256(checked)) || header.product > v1::PRODUCT_LIBRARY) {
    throw std::runtime_error("the binary is damaged: its checksum does not match");
  }
  return {.product = static_cast<v1::Product>(header.product), .bitcode = checked.substr(sizeof header)};
}

}  // namespace tandem::wire

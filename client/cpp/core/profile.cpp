#include "client/cpp/core/profile.hpp"

#include <google/protobuf/util/json_util.h>
#include <openssl/pem.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>

#include "client/cpp/core/refuse.hpp"
#include "support/text.hpp"

namespace tandem::client {
namespace {

constexpr std::uint32_t newest_version = 1;
constexpr std::size_t max_profile_bytes = std::size_t{64} << 10;

bool is_one_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

bool is_host_and_port(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  if (!is_one_word(address) || colon == 0 || colon == std::string_view::npos ||
      address.find_first_of("/?#") != std::string_view::npos) {
    return false;
  }
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(address.begin() + colon + 1, address.end(), port);
  return parsed.ptr == address.end() && port != 0;
}

bool is_certificate(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                       BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  return certificate != nullptr;
}

/// What is wrong with one node's part, or nothing.
std::string_view check(const v1::Profile& profile) {
  if (profile.version() > newest_version) {
    return "it is of a later version; update Tandem";
  }
  if (!is_host_and_port(profile.address())) {
    return "its \"address\" is missing or not HOST:PORT";
  }
  if (!is_one_word(profile.credential())) {
    return "its \"credential\" is missing or damaged";
  }
  if (!profile.server_name().empty() && !is_one_word(profile.server_name())) {
    return "its \"server_name\" is damaged";
  }
  const bool trusts_system = !profile.server_name().empty() && profile.ca_certificate().empty();
  if (!trusts_system && !is_certificate(profile.ca_certificate())) {
    return "its \"ca_certificate\" is missing or damaged";
  }
  return {};
}

/// What is wrong with the text, or nothing.
std::string_view parse(std::string_view text, v1::Profile& profile) {
  if (text.size() > max_profile_bytes) {
    return "it is larger than 64 KiB";
  }
  if (text.find('\0') != std::string_view::npos) {
    return "it is binary or UTF-16; save it as UTF-8";
  }
  text = support::without_byte_order_mark(text);
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  if (!google::protobuf::util::JsonStringToMessage({text.data(), text.size()}, &profile, options).ok()) {
    return text.empty() ? "it is empty" : "it is not a whole JSON object of strings in UTF-8";
  }
  std::set<std::string> addresses{profile.address()};
  for (const v1::Profile& other : profile.other_nodes()) {
    if (!other.other_nodes().empty() || !addresses.insert(other.address()).second) {
      return "its \"other_nodes\" are nested, or name a node twice";
    }
    if (!check(other).empty()) {
      return "one of its \"other_nodes\" is damaged";
    }
  }
  return check(profile);
}

}  // namespace

v1::Profile read_profile(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(max_profile_bytes + 1, '\0');
  if (!stream || stream.read(text.data(), static_cast<std::streamsize>(text.size())).bad()) {
    refuse(v1::ERROR_CODE_CONNECTION, "cannot read the profile {}: {}", file.string(), std::strerror(errno));
  }
  text.resize(stream.gcount());
  return parse_profile(text, file.string());
}

v1::Profile parse_profile(std::string_view text, const std::string& file_name) {
  v1::Profile profile;
  if (const std::string_view fault = parse(text, profile); !fault.empty()) {
    refuse(v1::ERROR_CODE_CONNECTION, "{} is not a profile from `tandem user add`: {}", file_name, fault);
  }
  return profile;
}

std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  if (const auto status = google::protobuf::util::MessageToJsonString(message, &json, options); !status.ok()) {
    throw std::runtime_error(status.ToString());
  }
  return json;
}

}  // namespace tandem::client

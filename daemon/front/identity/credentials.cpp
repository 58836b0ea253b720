#include "daemon/front/identity/credentials.hpp"

#include <fmt/format.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>
#include <utility>

#include "daemon/front/refusal.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

constexpr std::string_view file_header = "tandem-credentials 1";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::size_t max_name_bytes = 64;
constexpr std::size_t max_credentials = 65536;

bool is_user_name(std::string_view name) {
  const auto allowed = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::string_view("._@-").find(byte) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= max_name_bytes && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         std::all_of(name.begin(), name.end(), allowed);
}

bool is_hash(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string random_credential() {
  std::array<unsigned char, 32> bits{};
  support::check_errno(getentropy(bits.data(), bits.size()), "cannot get random bits");
  return fmt::format("{:02x}", fmt::join(bits, ""));
}

}  // namespace

Credentials::Credentials(std::filesystem::path file) : file_(std::move(file)) {
  if (!std::filesystem::exists(file_)) {
    return;
  }
  const std::string content = support::read_file(file_);
  std::istringstream lines(content.substr(content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  bool header_seen = false;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::string first;
    std::string second;
    std::string excess;
    std::istringstream(line) >> first >> second >> excess;
    if (first.empty()) {
      continue;
    }
    const bool in_header = !std::exchange(header_seen, true);
    if (!excess.empty() ||
        (in_header ? fmt::format("{} {}", first, second) != file_header : !is_user_name(first) || !is_hash(second))) {
      throw std::runtime_error(
          fmt::format("{}:{}: expected \"{}\"", file_.string(), number, in_header ? file_header : "NAME SHA256"));
    }
    if (!in_header) {
      users_by_hash_[second] = first;
    }
  }
}

std::string Credentials::add(const std::string& user) {
  if (!is_user_name(user)) {
    throw Refusal(grpc::INVALID_ARGUMENT,
                  fmt::format("a user's name has 1 to {} ASCII letters, digits and . _ @ -, and starts with a letter "
                              "or digit",
                              max_name_bytes));
  }
  const std::scoped_lock adding(adding_);
  if (users_by_hash_.size() >= max_credentials) {
    throw Refusal(grpc::RESOURCE_EXHAUSTED, fmt::format("the daemon keeps at most {} credentials", max_credentials));
  }
  std::string credential = random_credential();
  const std::string new_hash = support::sha256(credential);
  std::string content = fmt::format("{}\n", file_header);
  for (const auto& [hash, name] : users_by_hash_) {
    content += fmt::format("{} {}\n", name, hash);
  }
  content += fmt::format("{} {}\n", user, new_hash);
  support::replace_file(file_, content, 0600, true);

  const std::scoped_lock lock(mutex_);
  users_by_hash_[new_hash] = user;
  return credential;
}

std::optional<std::string> Credentials::user_of(std::string_view credential) const {
  const std::string hash = support::sha256(credential);
  const std::scoped_lock lock(mutex_);
  const auto found = users_by_hash_.find(hash);
  return found != users_by_hash_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace tandem::daemon

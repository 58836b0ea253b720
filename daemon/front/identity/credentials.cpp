#include "daemon/front/identity/credentials.hpp"

#include <fmt/format.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <tuple>

#include "daemon/front/config.hpp"
#include "daemon/front/refusal.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"
#include "wire/names.hpp"

namespace tandem::daemon {
namespace {

constexpr std::string_view format_name = "tandem-credentials";
constexpr int format_version = 2;
constexpr std::size_t max_credentials = 65536;
/// A dead credential is kept for this long, so that its owner is told what became of it.
constexpr std::time_t days_kept = 90;
/// The last second of the year 9999.
constexpr std::time_t latest_time = 253402300799;

std::vector<Credential> in_order(std::vector<Credential> credentials) {
  std::ranges::sort(credentials, {},
                    [](const Credential& entry) { return std::tie(entry.user, entry.created, entry.hash); });
  return credentials;
}

bool is_time(std::time_t time) { return time >= 0 && time <= latest_time; }

bool is_at_end(std::istream& words) {
  std::string excess;
  return !words.fail() && !(words >> excess);
}

std::optional<Credential> parse_line(std::istream& words, int version) {
  Credential entry{.user = {}, .group = default_group};
  words >> entry.user >> entry.hash;
  if (version > 1) {
    words >> entry.group >> entry.created >> entry.expires >> entry.revoked;
  }
  const bool sound = is_at_end(words) && wire::is_name(entry.user) && support::is_hash(entry.hash) &&
                     wire::is_name(entry.group) && is_time(entry.created) && is_time(entry.expires) &&
                     is_time(entry.revoked);
  return sound ? std::optional(entry) : std::nullopt;
}

std::string random_secret() {
  std::array<unsigned char, 32> bits{};
  support::check_errno(getentropy(bits.data(), bits.size()), "cannot get random bits");
  return fmt::format("{:02x}", fmt::join(bits, ""));
}

void check(const Credential& wanted, std::time_t now) {
  for (const std::string& name : {wanted.user, wanted.group.empty() ? default_group : wanted.group}) {
    if (!wire::is_name(name)) {
      throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("{:?} will not do: {}", name.substr(0, 80), wire::name_rule));
    }
  }
  if (!is_time(wanted.expires) || !wanted.is_valid(now)) {
    throw Refusal(grpc::INVALID_ARGUMENT, "a credential's expiry must lie in the future, and before the year 10000");
  }
}

}  // namespace

CredentialTable parse_credentials(std::string_view text, const std::string& file_name) {
  std::istringstream lines{std::string(support::without_byte_order_mark(text))};
  CredentialTable table;
  int version = 0;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream words(line);
    if ((words >> std::ws).eof()) {
      continue;
    }
    if (version == 0) {
      std::string name;
      words >> name >> version;
      if (!is_at_end(words) || name != format_name || version < 1 || version > format_version) {
        throw std::runtime_error(
            fmt::format("{}:{}: expected \"{} {}\"", file_name, number, format_name, format_version));
      }
    } else if (const auto entry = parse_line(words, version)) {
      table[entry->hash] = *entry;
    } else {
      throw std::runtime_error(fmt::format("{}:{}: expected \"NAME SHA256{}\"", file_name, number,
                                           version > 1 ? " GROUP CREATED EXPIRES REVOKED" : ""));
    }
  }
  return table;
}

Credentials::Credentials(std::filesystem::path file) : file_(std::move(file)) {
  if (std::filesystem::exists(file_)) {
    table_ = parse_credentials(support::read_file(file_), file_);
  }
}

std::vector<Credentials::Issued> Credentials::add(std::span<const Credential> wanted) {
  const std::scoped_lock changing(changing_);
  const std::time_t now = std::time(nullptr);
  CredentialTable table = table_;
  std::map<std::string, std::string> groups;
  for (const auto& [hash, entry] : table) {
    groups[entry.user] = entry.group;
  }
  const std::time_t long_ago = now - days_kept * 24 * 3600;
  std::erase_if(table, [&](const auto& entry) { return entry.second.end() != 0 && entry.second.end() < long_ago; });
  if (table.size() + wanted.size() > max_credentials) {
    throw Refusal(grpc::RESOURCE_EXHAUSTED, fmt::format("the daemon keeps at most {} credentials", max_credentials));
  }

  std::vector<Issued> issued;
  for (Credential entry : wanted) {
    check(entry, now);
    std::string& group = groups.try_emplace(entry.user, default_group).first->second;
    group = entry.group = entry.group.empty() ? group : entry.group;
    const std::string secret = random_secret();
    entry.hash = support::sha256(secret);
    entry.created = now;
    table[entry.hash] = entry;
    issued.push_back({entry, secret});
  }
  for (auto& [hash, entry] : table) {
    entry.group = groups.at(entry.user);
  }
  store(std::move(table));
  return issued;
}

std::vector<Credential> Credentials::revoke(const std::function<bool(const Credential&)>& chosen) {
  const std::scoped_lock changing(changing_);
  const std::time_t now = std::time(nullptr);
  CredentialTable table = table_;
  std::vector<Credential> revoked;
  for (auto& [hash, entry] : table) {
    if (entry.is_valid(now) && chosen(entry)) {
      entry.revoked = now;
      revoked.push_back(entry);
    }
  }
  store(std::move(table));
  return in_order(std::move(revoked));
}

void Credentials::store(CredentialTable table) {
  std::string content = fmt::format("{} {}\n", format_name, format_version);
  for (const auto& [hash, entry] : table) {
    content +=
        fmt::format("{} {} {} {} {} {}\n", entry.user, hash, entry.group, entry.created, entry.expires, entry.revoked);
  }
  support::replace_file(file_, content, 0600, true);
  const std::scoped_lock lock(mutex_);
  table_.swap(table);
}

std::optional<Credential> Credentials::find(const std::string& hash) const {
  const std::scoped_lock lock(mutex_);
  const auto found = table_.find(hash);
  return found != table_.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<Credential> Credentials::list() const {
  std::vector<Credential> all;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::transform(table_, std::back_inserter(all), &CredentialTable::value_type::second);
  }
  return in_order(std::move(all));
}

}  // namespace tandem::daemon

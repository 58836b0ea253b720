#include "daemon/front/identity/unix_accounts.hpp"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

namespace tandem::daemon {
namespace {

/// Calls getpwuid_r or the like with ever more room, since a group's entry lists all its members.
template <typename Key, typename Entry>
bool look_up(int (*get)(Key, Entry*, char*, std::size_t, Entry**), Key key, Entry& entry, std::vector<char>& strings) {
  Entry* found = nullptr;
  do {
    strings.resize(2 * strings.size() + 4096);
  } while (get(key, &entry, strings.data(), strings.size(), &found) == ERANGE);
  return found != nullptr;
}

std::optional<gid_t> group_id(const std::string& name) {
  group entry{};
  std::vector<char> strings;
  return look_up(getgrnam_r, name.c_str(), entry, strings) ? std::optional(entry.gr_gid) : std::nullopt;
}

}  // namespace

UnixAccount::UnixAccount(uid_t id) : name(std::to_string(id)) {
  passwd entry{};
  if (std::vector<char> strings; look_up(getpwuid_r, id, entry, strings)) {
    name = entry.pw_name;
    int count = 64;
    do {
      groups.resize(count);
    } while (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0);
    groups.resize(count);
  }
}

bool UnixAccount::is_in(const std::string& group) const {
  const auto id = group.empty() ? std::nullopt : group_id(group);
  return id && std::ranges::count(groups, *id) > 0;
}

bool unix_group_exists(const std::string& name) { return group_id(name).has_value(); }

}  // namespace tandem::daemon

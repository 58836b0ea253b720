#include "daemon/launcher/account.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>

#include "support/error.hpp"

namespace tandem::daemon {
namespace {

struct Role {
  const char* config_key;
  const char* usual_name;
  uid_t spare_id;
};

constexpr Role front_role{"front_user", "tandem", 65529};
constexpr Role worker_role{"worker_user", "tandem-worker", 65530};

Account find_account(const Role& role, const std::string& configured) {
  const std::string name = configured.empty() ? role.usual_name : configured;
  const passwd* entry = getpwnam(name.c_str());
  if (entry == nullptr && configured.empty() && getpwuid(role.spare_id) == nullptr) {
    return {role.spare_id, role.spare_id};
  }
  if (entry == nullptr || entry->pw_uid == 0 || entry->pw_gid == 0) {
    throw std::runtime_error(fmt::format("{} {:?} is not an unprivileged account", role.config_key, name));
  }
  return {entry->pw_uid, entry->pw_gid};
}

bool has_other_ids() {
  std::uint64_t ids = 0;
  std::ifstream map("/proc/self/uid_map");
  for (std::uint64_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) {
    ids += count;
  }
  return ids != 1;
}

}  // namespace

std::optional<Accounts> find_accounts(const std::string& front_user, const std::string& worker_user) {
  if (geteuid() != 0 || !has_other_ids()) {
    return std::nullopt;
  }
  const Accounts accounts{find_account(front_role, front_user), find_account(worker_role, worker_user)};
  if (accounts.front.user == accounts.workers.user || accounts.front.group == accounts.workers.group) {
    throw std::runtime_error("front_user and worker_user must differ in both user and group");
  }
  return accounts;
}

void become(const Account& account, std::span<const gid_t> further_groups) {
  const std::string action = fmt::format("cannot become user {}", account.user);
  support::check_errno(setgroups(further_groups.size(), further_groups.data()), action);
  support::check_errno(setresgid(account.group, account.group, account.group), action);
  support::check_errno(setresuid(account.user, account.user, account.user), action);
}

}  // namespace tandem::daemon

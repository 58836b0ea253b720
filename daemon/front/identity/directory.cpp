#include "daemon/front/identity/directory.hpp"

#include <fmt/chrono.h>

#include "daemon/front/identity/unix_accounts.hpp"
#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"
#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

Rules rules_for(const std::map<std::string, Rules>& table, const std::string& name) {
  const auto found = table.find(name);
  return found != table.end() ? found->second : Rules();
}

/// A user's own table goes before their group's, and that before [limits].
User with_rules(User user, const Config& config) {
  const Rules own = rules_for(config.users, user.name);
  if (!own.group.empty()) {
    user.group = own.group;
  }
  const Rules group = rules_for(config.groups, user.group);
  user.weight = static_cast<double>(own.weight);
  user.group_weight = static_cast<double>(group.weight);
  user.limits = config.limits;
  for (const Rules* rules : {&group, &own}) {
    for (const auto& [field, value] : rules->limits) {
      user.limits.*field = value;
    }
  }
  return user;
}

}  // namespace

void Directory::require_confinement() const {
  if (!confinement_problem_.empty()) {
    throw Refusal(grpc::PERMISSION_DENIED, "this daemon serves only its own user, because it cannot confine jobs: " +
                                               printable(confinement_problem_));
  }
}

User Directory::local(uid_t id) const {
  const auto config = config_.get();
  const UnixAccount account(id);
  const std::string name = printable(account.name);
  const bool owns_daemon = id == 0 || id == owner_;
  User user{.key = User::local_key(id),
            .name = name,
            .label = name,
            .administrator = owns_daemon || account.is_in(config->admin_group),
            .uid = id};
  if (!owns_daemon) {
    require_confinement();
  }
  if (!user.administrator && !config->user_group.empty() && !account.is_in(config->user_group)) {
    throw Refusal(
        grpc::PERMISSION_DENIED,
        fmt::format("{} is not in the Unix group {}, whose members may use this daemon", name, config->user_group));
  }
  for (const auto& [group, rules] : config->groups) {
    if (account.is_in(rules.group)) {
      user.group = group;
      break;
    }
  }
  return with_rules(std::move(user), *config);
}

User Directory::bearer(std::string_view authorization) const {
  constexpr std::string_view scheme = "Bearer ";
  if (!authorization.starts_with(scheme)) {
    throw Refusal(grpc::UNAUTHENTICATED, "the call has no credential; `tandem user add` makes a profile with one");
  }
  return remote(support::sha256(authorization.substr(scheme.size())));
}

User Directory::remote(const std::string& hash) const {
  const std::optional<Credential> credential = credentials_.find(hash);
  if (!credential) {
    throw Refusal(grpc::UNAUTHENTICATED, "the daemon does not know this profile's credential");
  }
  if (!credential->is_valid(std::time(nullptr))) {
    throw Refusal(grpc::UNAUTHENTICATED,
                  fmt::format("the credential {} of {} {} on {:%F %T} UTC; an administrator can make a new profile",
                              credential->id(), credential->user, credential->revoked != 0 ? "was revoked" : "expired",
                              fmt::gmtime(credential->end())));
  }
  require_confinement();
  return with_rules({.key = "remote-" + credential->user,
                     .name = credential->user,
                     .label = credential->user + " (remote)",
                     .credential = hash,
                     .expires = credential->expires,
                     .group = credential->group},
                    *config_.get());
}

}  // namespace tandem::daemon

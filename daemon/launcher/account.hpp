// The unprivileged accounts that a daemon started as root runs under.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

namespace tandem::daemon {

struct Account {
  uid_t user;
  gid_t group;
};

/// Whatever else runs under one of these could read the credentials or users' data, so neither is ever "nobody" unless
/// the config says so.
struct Accounts {
  Account front;
  Account workers;
};

/// An empty name stands for "tandem" or "tandem-worker", or if that account does not exist, for an id that
/// distributions give to no account. Throws if a named account is missing or privileged, or if both are the same.
///
/// None unless this process is root and may take other ids, which root in a user namespace of one id may not.
std::optional<Accounts> find_accounts(const std::string& front_user, const std::string& worker_user);

/// For good.
void become(const Account& account, std::span<const gid_t> further_groups = {});

}  // namespace tandem::daemon

#pragma once

#include <sys/types.h>

#include <ctime>
#include <optional>
#include <string>

#include "daemon/front/config.hpp"
#include "scheduler/fair_share.hpp"

namespace tandem::daemon {

/// Who is calling, and what the config allows them. A remote user is never the local user of the same name, and never
/// an administrator.
struct User {
  static std::string local_key(uid_t id) { return "local-" + std::to_string(id); }

  [[nodiscard]] scheduler::Shareholder shareholder() const { return {key, group, weight, group_weight}; }

  /// Unique, stable and usable as a file name.
  std::string key;
  std::string name;
  /// For listings and the log: the name, marked if it is a remote user's.
  std::string label;
  bool administrator = false;

  /// How they were recognised: by the kernel, or by the credential with this hash.
  std::optional<uid_t> uid = {};
  std::string credential = {};
  /// 0 for never.
  std::time_t expires = 0;

  std::string group = default_group;
  double weight = 1;
  double group_weight = 1;
  Limits limits = {};
};

}  // namespace tandem::daemon

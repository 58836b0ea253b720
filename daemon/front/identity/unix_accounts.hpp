// The machine's users and groups, as its name service has them now.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tandem::daemon {

struct UnixAccount {
  /// An id that the name service does not know has its number for a name, and no groups.
  explicit UnixAccount(uid_t id);
  [[nodiscard]] bool is_in(const std::string& group) const;

  std::string name;
  std::vector<gid_t> groups;
};

bool unix_group_exists(const std::string& name);

}  // namespace tandem::daemon

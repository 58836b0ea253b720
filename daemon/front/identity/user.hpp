#pragma once

#include <sys/types.h>

#include <string>

namespace tandem::daemon {

/// Who is calling. A remote user is never the local user of the same name, and never an administrator.
struct User {
  /// Root and the daemon's own user are administrators.
  static User local(uid_t id);
  static User remote(const std::string& name);

  bool operator==(const User& other) const { return key == other.key; }

  /// Unique, stable and usable as a file name.
  std::string key;
  std::string name;
  /// For listings and the log: the name, marked if it is a remote user's.
  std::string label;
  bool administrator = false;
};

}  // namespace tandem::daemon

#include "daemon/front/identity/user.hpp"

#include <pwd.h>

#include <array>

#include "daemon/front/log.hpp"
#include "daemon/front/privileges.hpp"

namespace tandem::daemon {

User User::local(uid_t id) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings;
  getpwuid_r(id, &entry, strings.data(), strings.size(), &found);
  const std::string name = found != nullptr ? printable(entry.pw_name) : std::to_string(id);
  return {"local-" + std::to_string(id), name, name, id == 0 || id == starting_user()};
}

User User::remote(const std::string& name) { return {"remote-" + name, name, name + " (remote)"}; }

}  // namespace tandem::daemon

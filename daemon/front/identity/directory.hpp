#pragma once

#include <string>
#include <string_view>

#include "daemon/front/identity/credentials.hpp"
#include "daemon/front/identity/user.hpp"

namespace tandem::daemon {

/// Says who a caller is and what they are allowed, by the config and the credentials as they are now. Each call throws
/// Refusal for somebody who may not use the daemon. Thread-safe.
class Directory {
 public:
  /// `owner` started the daemon. If workers cannot be confined, only the owner and root are served.
  Directory(const CurrentConfig& config, const Credentials& credentials, uid_t owner, std::string confinement_problem)
      : config_(config),
        credentials_(credentials),
        owner_(owner),
        confinement_problem_(std::move(confinement_problem)) {}

  [[nodiscard]] User local(uid_t id) const;
  /// From the value of a call's "authorization" entry.
  [[nodiscard]] User bearer(std::string_view authorization) const;
  [[nodiscard]] User again(const User& user) const { return user.uid ? local(*user.uid) : remote(user.credential); }

 private:
  [[nodiscard]] User remote(const std::string& hash) const;
  void require_confinement() const;

  const CurrentConfig& config_;
  const Credentials& credentials_;
  const uid_t owner_;
  const std::string confinement_problem_;
};

}  // namespace tandem::daemon

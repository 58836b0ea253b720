// The commands of `tandem user`. Each prints its result, and throws with a message for the user.
#pragma once

#include <filesystem>
#include <string>

namespace tandem::client::cli {

/// What new profiles have in common. Each may be empty.
struct ProfileTerms {
  std::string address;
  std::string group;
  /// As for parse_expiry.
  std::string expires;
};

/// Writes the profile to `file`, which must not exist yet.
void add_user(const std::string& name, const ProfileTerms& terms, const std::filesystem::path& file);
/// Writes NAME.profile in `folder` for each user who has no such file yet. `column` is as for parse_roster.
void import_users(const std::filesystem::path& roster, const std::string& column, const ProfileTerms& terms,
                  const std::filesystem::path& folder, bool dry_run);

void list_users(bool as_json);
/// Only one of them is not empty.
void revoke(const std::string& user, const std::string& group, const std::string& id);

}  // namespace tandem::client::cli

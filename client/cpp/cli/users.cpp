#include "client/cpp/cli/users.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include "client/cpp/cli/administration.hpp"
#include "client/cpp/cli/expiry.hpp"
#include "client/cpp/cli/json.hpp"
#include "client/cpp/cli/roster.hpp"
#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/text.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;

constexpr mode_t owner_only = 0600;

v1::AddUserRequest request_for(const std::string& name, const ProfileTerms& terms) {
  v1::AddUserRequest request;
  request.set_name(as_utf8(name));
  request.set_address(as_utf8(terms.address));
  request.set_group(as_utf8(terms.group));
  request.set_expires(terms.expires.empty() ? 0 : parse_expiry(terms.expires, std::time(nullptr)));
  return request;
}

/// Writes one file for each user. The server shows a credential only once, so the files are claimed before any is asked
/// for, and a profile that cannot be saved after all is printed.
v1::AddUsersResponse write_profiles(const v1::AddUsersRequest& request, const std::vector<fs::path>& files) {
  v1::AddUsersResponse response;
  std::size_t claimed = 0;
  int saved = 0;
  try {
    for (; claimed < files.size(); ++claimed) {
      const support::Descriptor claim(
          support::check_errno(open(files[claimed].c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, owner_only),
                               "cannot create " + files[claimed].string()));
    }
    response = Administration().add_users(request);
    for (; saved < response.profiles_size(); ++saved) {
      support::replace_file(files.at(saved), to_json(response.profiles(saved)), owner_only, true);
    }
    return response;
  } catch (...) {
    for (int index = saved; std::cmp_less(index, claimed); ++index) {
      unlink(files[index].c_str());
      if (index < response.profiles_size()) {
        fmt::print(stderr, "tandem: the profile could not be saved, so it follows on standard output\n");
        fmt::print("{}", to_json(response.profiles(index)));
      }
    }
    throw;
  }
}

std::string format_time(std::int64_t time, const char* if_none) {
  return time == 0 ? if_none : fmt::format("{:%F %H:%M}", fmt::gmtime(static_cast<std::time_t>(time)));
}

void print_credentials(const v1::CredentialList& list) {
  std::vector<Row> rows{{"USER", "GROUP", "ID", "STATE", "CREATED (UTC)", "EXPIRES (UTC)"}};
  for (const v1::CredentialInfo& info : list.credentials()) {
    rows.push_back({info.user(), info.group(), info.id(), info.state(), format_time(info.created(), "unknown"),
                    format_time(info.expires(), "never")});
  }
  fmt::print("{}", format_table(std::move(rows)));
}

}  // namespace

void add_user(const std::string& name, const ProfileTerms& terms, const fs::path& file) {
  v1::AddUsersRequest request;
  *request.add_users() = request_for(name, terms);
  const v1::Profile profile = write_profiles(request, {file}).profiles().at(0);
  fmt::print(
      "Wrote the profile of {} at {} to {}.\nIt is a secret. Its owner runs `tandem login FILE` or sets "
      "TANDEM_PROFILE.\n",
      printable(profile.user()), printable(profile.address()), file.string());
}

void import_users(const fs::path& roster, const std::string& column, const ProfileTerms& terms, const fs::path& folder,
                  bool dry_run) {
  v1::AddUsersRequest request;
  std::vector<fs::path> files;
  std::vector<Row> rows{{"USER", "GROUP", "PROFILE"}};
  const Roster read = read_roster(roster, column);
  for (const RosterEntry& entry : read.entries) {
    v1::AddUserRequest user = request_for(entry.name, terms);
    if (terms.group.empty()) {
      user.set_group(entry.group);
    }
    const fs::path file = folder / (entry.name + ".profile");
    const bool known = support::is_present(file);
    rows.push_back({entry.name, user.group().empty() ? "-" : user.group(),
                    file.string() + (known ? " exists, and is left as it is" : "")});
    if (!known) {
      *request.add_users() = std::move(user);
      files.push_back(file);
    }
  }
  if (!dry_run) {
    if (fs::create_directories(folder)) {
      fs::permissions(folder, fs::perms::owner_all);
    }
    write_profiles(request, files);
  }
  fmt::print("{}\n{} {} profiles, for the names under \"{}\". Each is a secret for its owner alone.\n",
             format_table(std::move(rows)), dry_run ? "Would write" : "Wrote", files.size(), printable(read.column));
}

void list_users(bool as_json) {
  Administration node;
  const v1::CredentialList list = node.credentials();
  if (as_json) {
    print_json(node.connection().server(), {&list});
  } else {
    print_credentials(list);
  }
}

void revoke(const std::string& user, const std::string& group, const std::string& id) {
  v1::RevokeRequest request;
  if (!user.empty()) {
    request.set_user(as_utf8(user));
  } else if (!group.empty()) {
    request.set_group(as_utf8(group));
  } else {
    request.set_id(as_utf8(id));
  }
  print_credentials(Administration().revoke(request));
}

}  // namespace tandem::client::cli

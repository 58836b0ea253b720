#include "daemon/front/places.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "daemon/front/clock.hpp"
#include "support/error.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;

/// Long enough for a daemon that is just exiting.
constexpr std::chrono::seconds lock_patience{2};
/// Each user's folder in it is closed to all but the workers.
constexpr auto cache_permissions = fs::perms(0711);

/// XDG's rule: a relative path counts as unset.
std::optional<fs::path> folder_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value == '/' ? std::optional<fs::path>(value) : std::nullopt;
}

fs::path make_folder(const fs::path& path, fs::perms permissions) {
  std::error_code error;
  if (fs::create_directories(path, error)) {
    fs::permissions(path, permissions);
  }
  if (error) {
    throw std::system_error(error, "cannot create " + path.string());
  }
  return fs::canonical(path);
}

}  // namespace

std::optional<fs::path> default_config_file() {
  const fs::path file = "/etc/tandem/tandemd.toml";
  return geteuid() == 0 && fs::exists(fs::symlink_status(file)) ? std::optional(file) : std::nullopt;
}

fs::path default_state_folder() {
  if (geteuid() == 0) {
    return "/var/lib/tandem";
  }
  if (const auto state = folder_variable("XDG_STATE_HOME")) {
    return *state / "tandem";
  }
  if (const auto home = folder_variable("HOME")) {
    return *home / ".local/state/tandem";
  }
  throw std::runtime_error("HOME is not set, so --state-dir is needed");
}

fs::path default_socket(const fs::path& state) {
  if (geteuid() == 0) {
    return prepare_socket("/run/tandem/tandemd.sock");
  }
  const auto runtime = folder_variable("XDG_RUNTIME_DIR");
  return (runtime ? make_folder(*runtime / "tandem", fs::perms::owner_all) : state) / "tandemd.sock";
}

fs::path prepare_socket(const fs::path& socket) {
  fs::path path = fs::absolute(socket);
  make_folder(path.parent_path(), fs::perms(0755));
  return path;
}

StateFolder::StateFolder(const fs::path& path, const std::optional<fs::path>& cache)
    : path_(make_folder(path, fs::perms::owner_all)),
      cache_(cache ? make_folder(*cache, cache_permissions) : path_ / "cache") {
  const std::string action = "cannot use the state folder " + path_.string();
  // Whoever can write here can make credentials, and machine code for other users' jobs.
  if ((fs::status(path_).permissions() & fs::perms::others_write) != fs::perms::none) {
    throw std::runtime_error(action + ": every user may write to it; change that with chmod o-w");
  }
  folder_ = support::Descriptor(check_errno(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), action));
  take_lock(action);

  if (mkdir(cache_folder().c_str(), 0700) == 0) {
    fs::permissions(cache_folder(), cache_permissions);
  }
  struct stat status{};
  check_errno(lstat(cache_.c_str(), &status), action);
  if (status.st_uid != geteuid()) {
    throw std::runtime_error(action + ": its cache belongs to another user; remove " + cache_.string());
  }
  if (cache && (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw std::runtime_error("other users may write to the cache " + cache_.string() + "; change that with chmod go-w");
  }
}

void StateFolder::admit(const Account& front) const {
  const std::string action = "cannot let the front's account into " + path_.string();
  struct stat status{};
  check_errno(fstat(folder_.get(), &status), action);
  check_errno(fchown(folder_.get(), 0, front.group), action);
  check_errno(fchmod(folder_.get(), status.st_mode | S_IRWXG | S_ISVTX), action);
  // They are another's after a restore from a backup, or a change of front_user.
  std::vector<fs::path> files{authority_file(), credentials_file(), usage_file()};
  for (const char* suffix : {"", "-wal", "-shm", "-reserve"}) {
    files.emplace_back(journal_file() += suffix);
  }
  for (const fs::path& path : files) {
    const support::Descriptor file(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1) {
      check_errno(fchownat(file.get(), "", front.user, front.group, AT_EMPTY_PATH), action);
    }
  }
}

void StateFolder::keep_in_reach() {
  if (access(path_.c_str(), X_OK) != 0) {
    path_ = "/proc/self/fd/" + std::to_string(folder_.get());
  }
}

void StateFolder::take_lock(const std::string& action) {
  lock_ = support::Descriptor(
      check_errno(openat(folder_.get(), "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600), action));
  const auto deadline = Clock::now() + lock_patience;
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    check_errno(errno == EWOULDBLOCK ? 0 : -1, action);
    if (Clock::now() > deadline) {
      throw std::runtime_error(action + ": another tandemd is using it");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace tandem::daemon

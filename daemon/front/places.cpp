#include "daemon/front/places.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "support/error.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;

/// Long enough for a daemon that is just exiting.
constexpr std::chrono::seconds lock_patience{2};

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

StateFolder::StateFolder(const fs::path& path) : path_(make_folder(path, fs::perms::owner_all)) {
  const std::string action = "cannot use the state folder " + path_.string();
  // Whoever can write here can make credentials, and machine code for other users' jobs.
  if ((fs::status(path_).permissions() & fs::perms::others_write) != fs::perms::none) {
    throw std::runtime_error(action + ": every user may write to it; change that with chmod o-w");
  }

  lock_ = support::Descriptor(check_errno(open((path_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), action));
  const auto deadline = std::chrono::steady_clock::now() + lock_patience;
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    check_errno(errno == EWOULDBLOCK ? 0 : -1, action);
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(action + ": another tandemd is using it");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace tandem::daemon

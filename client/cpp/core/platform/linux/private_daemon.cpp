#include "client/cpp/core/platform/linux/private_daemon.hpp"

#include <fmt/core.h>

#include "client/cpp/core/platform/linux/base_folder.hpp"
#include "client/cpp/core/platform/linux/daemon_folder.hpp"
#include "client/cpp/core/platform/linux/step_daemon.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/slurm.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;

/// However the session spells it. Empty for a user with no home.
fs::path home_of_states() {
  const auto base = base_folder("XDG_STATE_HOME", ".local/state");
  std::error_code unreadable;
  return base ? fs::weakly_canonical(*base / "tandem", unreadable) : fs::path();
}

/// Machines that share a home folder each run a daemon of their own.
fs::path state_folder(const DaemonFolder& folder) {
  const fs::path home = home_of_states();
  return !home.empty() && make_writable(home) ? home / hash_of_host_and_installation() : folder.path() / "state";
}

}  // namespace

fs::path private_daemon_socket() {
  if (support::slurm::in_step()) {
    return step_daemon_folder().socket();
  }
  const std::string key =
      support::short_hash(fmt::format("{}:{}", support::installation_root().string(), home_of_states().string()));
  return DaemonFolder(fmt::format("/tmp/tandem-{}-{}", geteuid(), key)).socket();
}

void ensure_private_daemon(const fs::path& socket) {
  const DaemonFolder folder(socket.parent_path());
  if (support::slurm::in_step()) {
    ensure_step_daemon(folder);
    return;
  }
  folder.claim();
  if (!folder.listens()) {
    const support::Descriptor turn = folder.take_turn();
    folder.start({"--state-dir", state_folder(folder)});
  }
}

}  // namespace tandem::client

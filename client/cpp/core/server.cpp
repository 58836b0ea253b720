#include "client/cpp/core/server.hpp"

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/private_daemon.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/refuse.hpp"
#include "support/slurm.hpp"

namespace tandem::client {
namespace {

constexpr std::string_view unix_scheme = "unix:";
constexpr const char* system_configuration = "/etc/tandem/tandemd.toml";
constexpr const char* system_socket = "/run/tandem/tandemd.sock";

/// A dangling link counts: it shows what the user meant, and passing over it would be a fallback.
bool is_present(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(file, ignored));
}

}  // namespace

std::string Server::address() const {
  return profile ? profile->address() : std::string(unix_scheme) + socket.string();
}

std::string Server::description() const {
  return reason.empty() ? address() : fmt::format("{} ({})", address(), reason);
}

Server choose_server() {
  const auto profile_file = environment_variable("TANDEM_PROFILE");
  if (const auto address = environment_variable("TANDEM_SERVER")) {
    if (!address->starts_with(unix_scheme) || *address == unix_scheme) {
      refuse(v1::ERROR_CODE_CONNECTION,
             "TANDEM_SERVER is \"{}\" but must be unix:PATH; for a server on the network, set TANDEM_PROFILE to a "
             "file from `tandem user add` instead",
             *address);
    }
    return {
        .socket = std::filesystem::absolute(address->substr(unix_scheme.size())).lexically_normal(),
        .reason = profile_file ? "named by TANDEM_SERVER, which overrides TANDEM_PROFILE" : "named by TANDEM_SERVER"};
  }
  if (profile_file) {
    return {.profile = read_profile(*profile_file), .reason = "named by TANDEM_PROFILE in " + *profile_file};
  }
  // Any other server would run the work outside the allocation.
  if (support::slurm::in_step()) {
    return {.socket = private_daemon_socket(), .on_demand = true, .reason = "the private daemon of this Slurm step"};
  }
  if (const auto login = stored_login_file(); login && is_present(*login)) {
    return {.profile = read_profile(*login), .reason = "the login stored in " + login->string()};
  }
  if (is_present(system_configuration)) {
    return {.socket = system_socket, .reason = fmt::format("the system daemon, since {} exists", system_configuration)};
  }
  return {.socket = private_daemon_socket(), .on_demand = true, .reason = "a private daemon, since no other is set up"};
}

std::optional<std::filesystem::path> stored_login_file() {
  const auto folder = base_folder("XDG_CONFIG_HOME", ".config");
  return folder ? std::optional(*folder / "tandem" / "profile.json") : std::nullopt;
}

}  // namespace tandem::client

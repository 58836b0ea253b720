#include "client/cpp/core/server.hpp"

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/refuse.hpp"
#include "support/files.hpp"

namespace tandem::client {
namespace {

constexpr std::string_view unix_scheme = "unix:";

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
  if (const auto step = platform::server_of_step()) {
    return *step;
  }
  // A dangling link shows what the user meant, and passing over it would be a fallback.
  if (const auto login = stored_login_file(); login && support::is_present(*login)) {
    return {.profile = read_profile(*login), .reason = "the login stored in " + login->string()};
  }
  return platform::default_server();
}

std::optional<std::filesystem::path> stored_login_file() {
  const auto folder = platform::settings_folder();
  return folder ? std::optional(*folder / "tandem" / "profile.json") : std::nullopt;
}

}  // namespace tandem::client

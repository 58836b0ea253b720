#include "client/cpp/cli/doctor/connection_trouble.hpp"

#include <fmt/core.h>

#include "client/cpp/core/error.hpp"
#include "client/cpp/core/platform/platform.hpp"

namespace tandem::client::cli {
namespace {

constexpr std::chrono::seconds connect_patience{5};

Problem explain_socket(const Server& server, const std::string& error) {
  if (server.on_demand) {
    return {"the private daemon did not start; run one by hand to see why",
            {"tandemd --listen unix:/tmp/tandem-$USER.sock"}};
  }
  try {
    platform::reach_socket(server);
  } catch (const Error&) {
    return {"this system reaches only servers on the network", {"set TANDEM_SERVER="}};
  } catch (const std::system_error& failure) {
    if (failure.code() == std::errc::permission_denied) {
      return {"you may not open the socket, or a folder above it",
              {fmt::format("namei -l {:?}", server.socket.string())}};
    }
    return {failure.code() == std::errc::connection_refused ? "the socket is left over from a daemon that has ended"
                                                            : "no daemon has made that socket",
            {"systemctl status tandemd", "sudo systemctl start tandemd"}};
  }
  if (error.find(" refused: ") != std::string::npos) {
    return {"the daemon runs, and does not serve you; local users must be in the group that its config names",
            {"sudo usermod -aG tandem $USER  # then log in again"}};
  }
  return {"something listens there, and does not answer as tandemd would", {"journalctl -u tandemd -n 20"}};
}

Problem explain_network(const std::string& address, const std::string& error) {
  const std::size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  const auto [lookup_failure, failure] = platform::probe_port(host, port, connect_patience);
  if (!lookup_failure.empty()) {
    return {fmt::format("the name {:?} leads nowhere ({}); it may be known only on your site's network or VPN", host,
                        lookup_failure)};
  }
  if (failure == std::errc::connection_refused) {
    return {
        fmt::format("the machine answers, but nothing listens on port {}: the daemon is down, it lacks that --listen "
                    "address, or your SSH tunnel has closed",
                    port)};
  }
  if (failure) {
    return {fmt::format("port {} cannot be reached ({}): the machine is off, or a firewall is in the way", port,
                        failure == std::errc::timed_out ? "no answer" : failure.message())};
  }
  if (error.find(" refused: ") != std::string::npos) {
    return {"the server is the right one, and turns this profile away; its administrator can issue another",
            {"tandem user add NAME --out FILE  # on the server"}};
  }
  return {"the port is open, but TLS fails: it is not the server that issued this profile, or a clock is far off",
          {"date"}};
}

}  // namespace

Problem explain_failed_connection(const Server& server, const std::string& error) {
  return server.profile ? explain_network(server.profile->address(), error) : explain_socket(server, error);
}

}  // namespace tandem::client::cli

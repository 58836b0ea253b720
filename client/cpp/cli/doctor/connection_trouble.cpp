#include "client/cpp/cli/doctor/connection_trouble.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <cstring>
#include <memory>

#include "client/cpp/core/unix_socket.hpp"

namespace tandem::client::cli {
namespace {

constexpr time_t connect_seconds = 5;

Problem explain_socket(const Server& server, const std::string& error) {
  if (server.on_demand) {
    return {"the private daemon did not start; run one by hand to see why",
            {"tandemd --listen unix:/tmp/tandem-$USER.sock"}};
  }
  try {
    connect_unix(server.socket);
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

/// 0 if any of the addresses accepts a connection, or else errno.
int try_to_connect(const addrinfo* address) {
  int failure = EHOSTUNREACH;
  for (; address != nullptr && failure != 0; address = address->ai_next) {
    const support::Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connection) {
      set_timeout(connection, connect_seconds);
      failure = connect(connection.get(), address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    }
  }
  return failure;
}

Problem explain_network(const std::string& address, const std::string& error) {
  const std::size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); failure != 0) {
    return {fmt::format("the name {:?} leads nowhere ({}); it may be known only on your site's network or VPN", host,
                        gai_strerror(failure))};
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  const int failure = try_to_connect(found);
  if (failure == ECONNREFUSED) {
    return {
        fmt::format("the machine answers, but nothing listens on port {}: the daemon is down, it lacks that --listen "
                    "address, or your SSH tunnel has closed",
                    port)};
  }
  if (failure != 0) {
    return {fmt::format("port {} cannot be reached ({}): the machine is off, or a firewall is in the way", port,
                        failure == EINPROGRESS ? "no answer" : std::strerror(failure))};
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

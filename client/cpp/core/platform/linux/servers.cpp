#include <netdb.h>

#include <memory>

#include "client/cpp/core/platform/linux/base_folder.hpp"
#include "client/cpp/core/platform/linux/private_daemon.hpp"
#include "client/cpp/core/platform/linux/unix_socket.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/server.hpp"
#include "support/files.hpp"
#include "support/slurm.hpp"

namespace tandem::client::platform {

std::optional<Server> server_of_step() {
  if (!support::slurm::in_step()) {
    return std::nullopt;
  }
  return Server{
      .socket = private_daemon_socket(), .on_demand = true, .reason = "the private daemon of this Slurm step"};
}

Server default_server() {
  if (const std::string configuration = "/etc/tandem/tandemd.toml"; support::is_present(configuration)) {
    return {.socket = "/run/tandem/tandemd.sock", .reason = "the system daemon, since " + configuration + " exists"};
  }
  return {.socket = private_daemon_socket(), .on_demand = true, .reason = "a private daemon, since no other is set up"};
}

void reach_socket(const Server& server) {
  if (server.on_demand) {
    ensure_private_daemon(server.socket);
  } else {
    connect_unix(server.socket);
  }
}

std::optional<std::filesystem::path> settings_folder() { return base_folder("XDG_CONFIG_HOME", ".config"); }

PortProbe probe_port(const std::string& host, const std::string& port, std::chrono::seconds patience) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); failure != 0) {
    return {.lookup_failure = gai_strerror(failure)};
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  int failure = EHOSTUNREACH;
  for (const addrinfo* address = found; address != nullptr && failure != 0; address = address->ai_next) {
    const support::Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connection) {
      set_timeout(connection, patience.count());
      failure = connect(connection.get(), address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    }
  }
  return {.failure = {failure == EINPROGRESS ? ETIMEDOUT : failure, std::generic_category()}};
}

}  // namespace tandem::client::platform

#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "daemon/front/node.hpp"
#include "daemon/front/sockets.hpp"

namespace grpc {
class ServerCredentials;
}

namespace tandem::daemon {

/// The daemon's gRPC servers: one with TLS for all TCP listeners, and one for each local user. Not thread-safe.
///
/// gRPC tells a handler nothing of a Unix connection but its descriptor's number, which may have passed to another
/// user's connection by the time that the handler looks it up. A server that only ever gets one user's connections
/// needs no look-up, and also keeps one user from using up the threads of the others.
class Servers {
 public:
  Servers(Node& node, const std::vector<TcpAddress>& tls_addresses);
  /// Cancels the calls that are left.
  ~Servers();

  /// The connection must be a non-blocking one.
  void take(LocalConnection connection, const std::string& handover_socket);

 private:
  class Server;

  void listen_with_tls(std::vector<TcpAddress> addresses);

  Node& node_;
  std::vector<std::shared_ptr<grpc::ServerCredentials>> ports_;
  std::unique_ptr<Server> remote_;
  /// By user and handover socket.
  std::map<std::pair<uid_t, std::string>, std::unique_ptr<Server>> local_;
};

}  // namespace tandem::daemon

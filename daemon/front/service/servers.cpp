#include "daemon/front/service/servers.hpp"

#include <fmt/format.h>
#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "daemon/front/service/administration_service.hpp"
#include "daemon/front/service/detached_service.hpp"
#include "daemon/front/service/node_service.hpp"
#include "daemon/front/service/tls_port.hpp"
#include "support/allocator.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_local_servers = 1024;
constexpr int max_request_bytes = wire::max_chunk_bytes + 4096;
/// Each user has a far lower limit: see Reception.
constexpr int max_threads = 16384;
constexpr int max_calls_per_connection = 1024;
/// Pings find a client whose network has silently gone, so that its lease starts to run.
constexpr int ping_interval_ms = 30000;
constexpr int min_client_ping_interval_ms = 5000;
constexpr int handshake_patience_ms = 20000;

}  // namespace

class Servers::Server {
 public:
  /// `builder` has the ports, if any. `user` is as for Reception.
  Server(grpc::ServerBuilder& builder, Node& node, std::optional<uid_t> user, std::string handover_socket)
      : reception_(node, user), service_(reception_, std::move(handover_socket)) {
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(max_threads);
    builder.SetResourceQuota(quota);
    builder.SetMaxReceiveMessageSize(max_request_bytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, max_calls_per_connection);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, handshake_patience_ms);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, ping_interval_ms);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, min_client_ping_interval_ms);
    builder.RegisterService(&service_);
    builder.RegisterService(&administration_);
    builder.RegisterService(&detached_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      throw std::runtime_error("the port is taken, or the host is not this one");
    }
    node.health.attach(*server_->GetHealthCheckService());
  }

  ~Server() {
    reception_.node().health.detach(*server_->GetHealthCheckService());
    server_->Shutdown(std::chrono::system_clock::now());
  }

  void take(support::Descriptor socket) { grpc::AddInsecureChannelFromFd(server_.get(), socket.release()); }

 private:
  Reception reception_;
  NodeService service_;
  AdministrationService administration_{reception_};
  DetachedService detached_{reception_};
  std::unique_ptr<grpc::Server> server_;
};

Servers::Servers(Node& node, const std::vector<TcpAddress>& tls_addresses) : node_(node) {
  // Never undone: once a write has had to wait, shutting the library down blocks for up to ten seconds.
  grpc_init();
  support::keep_freed_buffers();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  if (!tls_addresses.empty()) {
    listen_with_tls(tls_addresses);
  }
}

Servers::~Servers() = default;

void Servers::listen_with_tls(std::vector<TcpAddress> addresses) {
  grpc::ServerBuilder builder;
  std::vector<std::string> names;
  for (TcpAddress& address : addresses) {
    builder.AddListeningPort(names.emplace_back(address.text()), ports_.emplace_back(tls_port_credentials(node_)),
                             &address.port);
  }
  try {
    remote_ = std::make_unique<Server>(builder, node_, std::nullopt, "");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot listen on {}: {}", fmt::join(names, " and "), error.what()));
  }
  node_.tls_port = addresses.front().port;
  for (const TcpAddress& address : addresses) {
    log_info("listening with TLS on " + address.text());
  }
}

void Servers::take(LocalConnection connection, const std::string& handover_socket) {
  const std::pair key(connection.user, handover_socket);
  if (!local_.contains(key)) {
    if (local_.size() >= max_local_servers) {
      std::erase_if(
          local_, [&](const auto& entry) { return node_.jobs.count_jobs_of(User::local_key(entry.first.first)) == 0; });
    }
    grpc::ServerBuilder builder;
    local_.emplace(key, std::make_unique<Server>(builder, node_, connection.user, handover_socket));
  }
  local_.at(key)->take(std::move(connection.socket));
}

}  // namespace tandem::daemon

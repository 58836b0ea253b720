#include "daemon/front/service/servers.hpp"

#include <fmt/format.h>
#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "daemon/front/refusal.hpp"
#include "daemon/front/service/node_service.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

constexpr std::size_t max_local_servers = 1024;
constexpr int max_request_bytes = wire::max_chunk_bytes + 4096;
/// A job has four lanes, each of which may briefly have an older call too.
constexpr int calls_per_job = 8;
constexpr int spare_calls = 64;
/// Pings find a client whose network has silently gone, so that its lease starts to run.
constexpr int ping_interval_ms = 30000;
constexpr int min_client_ping_interval_ms = 5000;
constexpr int handshake_patience_ms = 20000;

std::string_view value_of(const Metadata& metadata, const char* key) {
  const auto found = metadata.find(key);
  return found != metadata.end() ? std::string_view(found->second.data(), found->second.size()) : std::string_view();
}

User bearer(const Credentials& credentials, const Metadata& metadata) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view header = value_of(metadata, "authorization");
  if (!header.starts_with(scheme)) {
    throw Refusal(grpc::UNAUTHENTICATED, "the call has no credential; `tandem user add` makes a profile with one");
  }
  const auto name = credentials.user_of(header.substr(scheme.size()));
  if (!name) {
    throw Refusal(grpc::UNAUTHENTICATED, "the daemon does not know this profile's credential");
  }
  return User::remote(*name);
}

/// Turns strangers away before their call gets a thread. Only a health check needs no credential.
class CredentialCheck final : public grpc::AuthMetadataProcessor {
 public:
  explicit CredentialCheck(const Credentials& credentials) : credentials_(credentials) {}

  [[nodiscard]] bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* /*context*/, OutputMetadata* /*consumed*/,
                       OutputMetadata* /*response*/) override {
    try {
      if (value_of(metadata, ":path") != "/grpc.health.v1.Health/Check") {
        bearer(credentials_, metadata);
      }
      return grpc::Status::OK;
    } catch (const Refusal& refusal) {
      return {refusal.code(), refusal.what()};
    }
  }

 private:
  const Credentials& credentials_;
};

}  // namespace

class Servers::Server {
 public:
  /// `builder` has the ports, if any.
  Server(grpc::ServerBuilder& builder, Node& node, NodeService::Identify identify, std::string handover_socket)
      : service_(node, std::move(identify), std::move(handover_socket)) {
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(static_cast<int>(node.context.config.max_jobs) * calls_per_job + spare_calls);
    builder.SetResourceQuota(quota);
    builder.SetMaxReceiveMessageSize(max_request_bytes);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, handshake_patience_ms);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, ping_interval_ms);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, min_client_ping_interval_ms);
    builder.RegisterService(&service_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      throw std::runtime_error("the port is taken, or the host is not this one");
    }
    server_->GetHealthCheckService()->SetServingStatus(v1::Node::service_full_name(), true);
  }

  ~Server() { server_->Shutdown(std::chrono::system_clock::now()); }

  void take(support::Descriptor socket) { grpc::AddInsecureChannelFromFd(server_.get(), socket.release()); }

 private:
  NodeService service_;
  std::unique_ptr<grpc::Server> server_;
};

Servers::Servers(Node& node, const std::vector<TcpAddress>& tls_addresses) : node_(node) {
  // Never undone: once a write has had to wait, shutting the library down blocks for up to ten seconds.
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  if (!tls_addresses.empty()) {
    listen_with_tls(tls_addresses);
  }
}

Servers::~Servers() = default;

void Servers::listen_with_tls(std::vector<TcpAddress> addresses) {
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({node_.certificates.server_key, node_.certificates.server});
  const auto tls = grpc::SslServerCredentials(options);
  tls->SetAuthMetadataProcessor(std::make_shared<CredentialCheck>(node_.credentials));

  grpc::ServerBuilder builder;
  std::vector<std::string> names;
  for (TcpAddress& address : addresses) {
    builder.AddListeningPort(names.emplace_back(address.text()), tls, &address.port);
  }
  const auto identify = [this](const grpc::ServerContext& call) {
    return bearer(node_.credentials, call.client_metadata());
  };
  try {
    remote_ = std::make_unique<Server>(builder, node_, identify, "");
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
      std::erase_if(local_, [&](const auto& entry) { return !node_.jobs.has_jobs(User::local(entry.first.first)); });
    }
    grpc::ServerBuilder builder;
    const auto identify = [user = User::local(connection.user)](const grpc::ServerContext&) { return user; };
    local_.emplace(key, std::make_unique<Server>(builder, node_, identify, handover_socket));
  }
  local_.at(key)->take(std::move(connection.socket));
}

}  // namespace tandem::daemon

#include "daemon/front/service/tls_port.hpp"

#include <grpc/grpc_security.h>

#include <span>

namespace tandem::daemon {
namespace {

std::string_view text_of(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

std::string_view value_of(std::span<const grpc_metadata> metadata, std::string_view key) {
  for (const grpc_metadata& entry : metadata) {
    if (text_of(entry.key) == key) {
      return text_of(entry.value);
    }
  }
  return {};
}

/// Built on gRPC's C interface, since the C++ one either fixes the certificates or serves just one from polled files.
class TlsPort final : public grpc::ServerCredentials {
 public:
  explicit TlsPort(Node& node)
      : node_(node),
        credentials_(grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
                                                                            fetch_certificates, this))) {
    grpc_server_credentials_set_auth_metadata_processor(credentials_, {check_call, nullptr, &node});
  }
  ~TlsPort() override { grpc_server_credentials_release(credentials_); }

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {
    throw std::logic_error("a TLS port checks its callers itself");
  }

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(), credentials_);
  }

  /// gRPC makes one such call at a time.
  static grpc_ssl_certificate_config_reload_status fetch_certificates(void* self,
                                                                      grpc_ssl_server_certificate_config** config) try {
    auto& port = *static_cast<TlsPort*>(self);
    auto current = port.node_.certificates.served(std::time(nullptr));
    if (current == port.served_) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    std::vector<grpc_ssl_pem_key_cert_pair> pairs;
    for (const KeyPair& pair : *current) {
      pairs.push_back({pair.key.c_str(), pair.chain.c_str()});
    }
    // gRPC insists on roots for clients' certificates, though none is asked for.
    *config = grpc_ssl_server_certificate_config_create(pairs.front().cert_chain, pairs.data(), pairs.size());
    port.served_ = std::move(current);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  } catch (const std::exception& error) {
    log_warning(error.what());
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_FAIL;
  }

  static void check_call(void* state, grpc_auth_context* /*context*/, const grpc_metadata* entries, std::size_t count,
                         grpc_process_auth_metadata_done_cb done, void* call) {
    auto& node = *static_cast<Node*>(state);
    const std::span metadata(entries, count);
    grpc::Status status;
    try {
      if (value_of(metadata, ":path") != "/grpc.health.v1.Health/Check") {
        std::ignore = node.directory.bearer(value_of(metadata, "authorization"));
      }
    } catch (const Refusal& refusal) {
      node.audit.deny("authenticate", "a remote caller", refusal);
      status = {refusal.code(), refusal.what()};
    } catch (const std::exception& error) {
      status = {grpc::INTERNAL, error.what()};
    }
    done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.error_code()),
         status.error_message().c_str());
  }

  Node& node_;
  std::shared_ptr<const std::vector<KeyPair>> served_;
  grpc_server_credentials* const credentials_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> tls_port_credentials(Node& node) { return std::make_shared<TlsPort>(node); }

}  // namespace tandem::daemon

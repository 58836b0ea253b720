#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "daemon/front/node.hpp"

namespace tandem::daemon {

/// The credentials of one TCP listener, which must outlive its server.
///
/// Each handshake gets the node's certificates as they are then, so they renew with no timer and no broken connection.
/// Strangers are turned away before their call gets a thread; only a health check needs no credential.
std::shared_ptr<grpc::ServerCredentials> tls_port_credentials(Node& node);

}  // namespace tandem::daemon

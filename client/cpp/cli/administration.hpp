#pragma once

#include "client/cpp/core/connection.hpp"
#include "tandem/v1/administration.pb.h"

namespace tandem::client::cli {

/// The calls of administration.proto, to the server that the environment selects. They throw as Connection's do.
class Administration {
 public:
  Connection& connection() { return connection_; }

  v1::NodeStatus status();
  v1::UsageReport usage();
  v1::AddUsersResponse add_users(const v1::AddUsersRequest& request);
  v1::CredentialList credentials();
  v1::CredentialList revoke(const v1::RevokeRequest& request);
  v1::NodeStatus drain(const v1::DrainRequest& request);
  v1::NodeStatus reload();
  v1::NodeStatus set_device_service(const v1::SetDeviceServiceRequest& request);

 private:
  Connection connection_{choose_server()};
};

}  // namespace tandem::client::cli

#include "client/cpp/cli/administration.hpp"

#include "client/cpp/core/channel.hpp"
#include "tandem/v1/administration.grpc.pb.h"

namespace tandem::client::cli {
namespace {

using Stub = v1::Administration::Stub;

/// The daemon has its own limit for a self-test, which may have to wait for another.
constexpr std::chrono::hours self_test_patience{4};

}  // namespace

v1::NodeStatus Administration::status() { return ask(connection_, &Stub::GetStatus); }
v1::UsageReport Administration::usage() { return ask(connection_, &Stub::GetUsage); }
v1::CredentialList Administration::credentials() { return ask(connection_, &Stub::ListCredentials); }
v1::NodeStatus Administration::reload() { return ask(connection_, &Stub::Reload); }

v1::AddUsersResponse Administration::add_users(const v1::AddUsersRequest& request) {
  return ask(connection_, &Stub::AddUsers, request);
}

v1::CredentialList Administration::revoke(const v1::RevokeRequest& request) {
  return ask(connection_, &Stub::Revoke, request);
}

v1::NodeStatus Administration::drain(const v1::DrainRequest& request) {
  return ask(connection_, &Stub::Drain, request);
}

v1::NodeStatus Administration::set_device_service(const v1::SetDeviceServiceRequest& request) {
  return ask(connection_, &Stub::SetDeviceService, request, self_test_patience);
}

}  // namespace tandem::client::cli

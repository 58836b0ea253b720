#include "client/cpp/cli/administration.hpp"

#include "client/cpp/core/channel.hpp"
#include "tandem/v1/administration.grpc.pb.h"

namespace tandem::client::cli {
namespace {

using Stub = v1::Administration::Stub;

constexpr std::chrono::seconds usual_patience{30};
/// The daemon has its own limit for a self-test, which may have to wait for another.
constexpr std::chrono::hours self_test_patience{4};

template <typename Request, typename Response>
Response call(Connection& connection, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
              const Request& request = {}, std::chrono::seconds patience = usual_patience) {
  Response response;
  connection.call(
      [&](const Channel& channel, grpc::ClientContext& context) {
        return std::invoke(method, v1::Administration::NewStub(channel.grpc_channel()), &context, request, &response);
      },
      patience);
  return response;
}

}  // namespace

v1::NodeStatus Administration::status() { return call(connection_, &Stub::GetStatus); }
v1::UsageReport Administration::usage() { return call(connection_, &Stub::GetUsage); }
v1::CredentialList Administration::credentials() { return call(connection_, &Stub::ListCredentials); }
v1::NodeStatus Administration::reload() { return call(connection_, &Stub::Reload); }

v1::AddUsersResponse Administration::add_users(const v1::AddUsersRequest& request) {
  return call(connection_, &Stub::AddUsers, request);
}

v1::CredentialList Administration::revoke(const v1::RevokeRequest& request) {
  return call(connection_, &Stub::Revoke, request);
}

v1::NodeStatus Administration::drain(const v1::DrainRequest& request) {
  return call(connection_, &Stub::Drain, request);
}

v1::NodeStatus Administration::set_device_service(const v1::SetDeviceServiceRequest& request) {
  return call(connection_, &Stub::SetDeviceService, request, self_test_patience);
}

}  // namespace tandem::client::cli

#pragma once

#include "daemon/front/service/reception.hpp"
#include "tandem/v1/administration.grpc.pb.h"

namespace tandem::daemon {

/// The Administration service for the callers of one gRPC server.
class AdministrationService final : public v1::Administration::Service {
 public:
  explicit AdministrationService(Reception& reception) : reception_(reception), node_(reception.node()) {}

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::NodeStatus* response) override;
  grpc::Status GetUsage(grpc::ServerContext* context, const v1::GetUsageRequest* request,
                        v1::UsageReport* response) override;
  grpc::Status AddUsers(grpc::ServerContext* context, const v1::AddUsersRequest* request,
                        v1::AddUsersResponse* response) override;
  grpc::Status ListCredentials(grpc::ServerContext* context, const v1::ListCredentialsRequest* request,
                               v1::CredentialList* response) override;
  grpc::Status Revoke(grpc::ServerContext* context, const v1::RevokeRequest* request,
                      v1::CredentialList* response) override;
  grpc::Status Drain(grpc::ServerContext* context, const v1::DrainRequest* request, v1::NodeStatus* response) override;
  grpc::Status Reload(grpc::ServerContext* context, const v1::ReloadRequest* request,
                      v1::NodeStatus* response) override;
  grpc::Status SetDeviceService(grpc::ServerContext* context, const v1::SetDeviceServiceRequest* request,
                                v1::NodeStatus* response) override;

 private:
  Reception& reception_;
  Node& node_;
};

}  // namespace tandem::daemon

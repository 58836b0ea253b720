#pragma once

#include <string>

#include "daemon/front/service/reception.hpp"
#include "tandem/v1/node.grpc.pb.h"

namespace tandem::daemon {

/// The Node service for the callers of one gRPC server.
class NodeService final : public v1::Node::Service {
 public:
  /// `handover_socket` is empty for remote callers.
  NodeService(Reception& reception, std::string handover_socket)
      : reception_(reception), node_(reception.node()), handover_socket_(std::move(handover_socket)) {}

  grpc::Status Describe(grpc::ServerContext* context, const v1::DescribeRequest* request,
                        v1::NodeInfo* response) override;
  grpc::Status OpenJob(grpc::ServerContext* context, const v1::OpenJobRequest* request,
                       v1::OpenJobResponse* response) override;
  grpc::Status CloseJob(grpc::ServerContext* context, const v1::CloseJobRequest* request,
                        v1::CloseJobResponse* response) override;
  grpc::Status ListJobs(grpc::ServerContext* context, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* response) override;
  grpc::Status Send(grpc::ServerContext* context,
                    grpc::ServerReaderWriter<v1::Acknowledgement, v1::Segment>* stream) override;
  grpc::Status Receive(grpc::ServerContext* context,
                       grpc::ServerReaderWriter<v1::Segment, v1::Acknowledgement>* stream) override;
  grpc::Status AddUser(grpc::ServerContext* context, const v1::AddUserRequest* request, v1::Profile* response) override;

 private:
  template <typename Stream, typename Call, typename First>
  grpc::Status carry_lane(grpc::ServerContext& context, Stream& stream,
                          void (ClientLink::*serve)(Call&, const First&, const Liveness&));
  [[nodiscard]] v1::NodeInfo describe(const User& user) const;

  Reception& reception_;
  Node& node_;
  const std::string handover_socket_;
};

}  // namespace tandem::daemon

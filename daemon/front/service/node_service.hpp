#pragma once

#include <functional>
#include <string>

#include "daemon/front/node.hpp"
#include "tandem/v1/node.grpc.pb.h"

namespace tandem::daemon {

/// The Node service for the callers of one gRPC server. Each call has a thread, for as long as it lasts.
class NodeService final : public v1::Node::Service {
 public:
  /// Throws Refusal if the caller is unknown.
  using Identify = std::function<User(const grpc::ServerContext&)>;

  /// `handover_socket` is empty for remote callers.
  NodeService(Node& node, Identify identify, std::string handover_socket)
      : node_(node), identify_(std::move(identify)), handover_socket_(std::move(handover_socket)) {}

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
  /// Runs `handle` if the caller is admitted, and turns what it throws into a status.
  grpc::Status answer(const grpc::ServerContext& context, const std::function<void(const User&)>& handle) const;
  template <typename Stream, typename Call, typename First>
  grpc::Status carry_lane(grpc::ServerContext& context, Stream& stream,
                          void (Job::*serve)(Call&, const First&, const Job::Liveness&));
  [[nodiscard]] v1::NodeInfo describe(const User& user) const;
  [[nodiscard]] std::string profile_address(const std::string& requested) const;

  Node& node_;
  const Identify identify_;
  const std::string handover_socket_;
};

}  // namespace tandem::daemon

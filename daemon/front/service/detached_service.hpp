#pragma once

#include "daemon/front/service/reception.hpp"
#include "tandem/v1/detached.grpc.pb.h"

namespace tandem::daemon {

/// The Detached service for the callers of one gRPC server.
class DetachedService final : public v1::Detached::Service {
 public:
  explicit DetachedService(Reception& reception)
      : reception_(reception), node_(reception.node()), jobs_(node_.detached) {}

  grpc::Status Submit(grpc::ServerContext* context, const v1::SubmitRequest* request,
                      v1::SubmitResponse* response) override;
  grpc::Status Upload(grpc::ServerContext* context, grpc::ServerReader<v1::Piece>* pieces,
                      v1::UploadResponse* response) override;
  grpc::Status Get(grpc::ServerContext* context, const v1::GetRequest* request, v1::DetachedJobs* response) override;
  grpc::Status List(grpc::ServerContext* context, const v1::ListRequest* request, v1::DetachedJobs* response) override;
  grpc::Status ReadLog(grpc::ServerContext* context, const v1::ReadLogRequest* request, v1::LogPart* response) override;
  grpc::Status Download(grpc::ServerContext* context, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::Piece>* pieces) override;
  grpc::Status Remove(grpc::ServerContext* context, const v1::RemoveRequest* request,
                      v1::RemoveResponse* response) override;
  grpc::Status GetLoad(grpc::ServerContext* context, const v1::LoadRequest* request, v1::Load* response) override;

 private:
  /// As in Reception, but a failure of the journal is a refusal.
  grpc::Status answer(const grpc::ServerContext& context, std::string_view action, const Reception::Handler& handle);
  /// A transfer may last for hours, in which the user may lose their access.
  void require_access(const User& user) const;

  Reception& reception_;
  Node& node_;
  DetachedJobs& jobs_;
};

}  // namespace tandem::daemon

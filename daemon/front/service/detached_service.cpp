#include "daemon/front/service/detached_service.hpp"

#include <algorithm>

#include "daemon/front/service/revision.hpp"

namespace tandem::daemon {

grpc::Status DetachedService::answer(const grpc::ServerContext& context, std::string_view action,
                                     const Reception::Handler& handle) {
  return reception_.answer(context, action, [&](const User& user) {
    try {
      handle(user);
    } catch (const DatabaseError& error) {
      throw Refusal(error.disk_is_full() ? grpc::RESOURCE_EXHAUSTED : grpc::INTERNAL, error.what());
    }
  });
}

void DetachedService::require_access(const User& user) const {
  if (!user.uid) {
    static_cast<void>(node_.directory.again(user));
  }
}

grpc::Status DetachedService::Submit(grpc::ServerContext* context, const v1::SubmitRequest* request,
                                     v1::SubmitResponse* response) {
  return answer(*context, "submit_job", [&](const User& user) {
    check_revision(request->revision());
    *response = jobs_.submit(user, *request);
  });
}

grpc::Status DetachedService::Upload(grpc::ServerContext* context, grpc::ServerReader<v1::Piece>* pieces,
                                     v1::UploadResponse* /*response*/) {
  return answer(*context, "upload", [&](const User& user) {
    jobs_.upload(user, [&](v1::Piece& piece) {
      require_access(user);
      return pieces->Read(&piece);
    });
  });
}

grpc::Status DetachedService::Get(grpc::ServerContext* context, const v1::GetRequest* request,
                                  v1::DetachedJobs* response) {
  return answer(*context, "get_jobs", [&](const User& user) { *response = jobs_.get(user, *request); });
}

grpc::Status DetachedService::List(grpc::ServerContext* context, const v1::ListRequest* request,
                                   v1::DetachedJobs* response) {
  return answer(*context, "list_jobs", [&](const User& user) { *response = jobs_.list(user, *request); });
}

grpc::Status DetachedService::ReadLog(grpc::ServerContext* context, const v1::ReadLogRequest* request,
                                      v1::LogPart* response) {
  return answer(*context, "read_log", [&](const User& user) { *response = jobs_.read_log(user, *request); });
}

grpc::Status DetachedService::Download(grpc::ServerContext* context, const v1::DownloadRequest* request,
                                       grpc::ServerWriter<v1::Piece>* pieces) {
  return answer(*context, "download", [&](const User& user) {
    jobs_.download(user, *request, [&](const v1::Piece& piece) {
      require_access(user);
      return pieces->Write(piece);
    });
  });
}

grpc::Status DetachedService::Remove(grpc::ServerContext* context, const v1::RemoveRequest* request,
                                     v1::RemoveResponse* /*response*/) {
  return answer(*context, "remove_job", [&](const User& user) { jobs_.remove(user, *request); });
}

grpc::Status DetachedService::GetLoad(grpc::ServerContext* context, const v1::LoadRequest* /*request*/,
                                      v1::Load* response) {
  return answer(*context, "get_load", [&](const User& /*user*/) { *response = node_.load(); });
}

}  // namespace tandem::daemon

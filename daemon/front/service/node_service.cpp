#include "daemon/front/service/node_service.hpp"

#include "daemon/front/service/profiles.hpp"
#include "daemon/front/service/revision.hpp"

namespace tandem::daemon {

v1::NodeInfo NodeService::describe(const User& user) const {
  v1::NodeInfo info;
  info.set_host_name(host_name());
  info.set_tandem_version(TANDEM_VERSION);
  info.set_user(user.name);
  for (const ProbedDevice& device : node_.context.probe.devices()) {
    *info.add_devices() = device.info();
  }
  return info;
}

grpc::Status NodeService::Describe(grpc::ServerContext* context, const v1::DescribeRequest* request,
                                   v1::NodeInfo* response) {
  return reception_.answer(*context, "describe", [&](const User& user) {
    check_revision(request->revision());
    *response = describe(user);
  });
}

grpc::Status NodeService::OpenJob(grpc::ServerContext* context, const v1::OpenJobRequest* request,
                                  v1::OpenJobResponse* response) {
  return reception_.answer(*context, "open_job", [&](const User& user) {
    check_revision(request->revision());
    const JobTable::Opening opening = node_.jobs.open(user, *request, [&] { return !context->IsCancelled(); });
    response->set_job(opening.id);
    response->set_waiting_reason(opening.waiting_reason);
    *response->mutable_node() = describe(user);
    response->set_memory_credit(opening.memory_credit);
    response->set_lease_seconds(node_.config->lease.count());
    response->set_handover_socket(handover_socket_);
  });
}

grpc::Status NodeService::CloseJob(grpc::ServerContext* context, const v1::CloseJobRequest* request,
                                   v1::CloseJobResponse* /*response*/) {
  return reception_.answer(*context, "close_job", [&](const User& user) {
    if (!node_.detached.cancel(user, request->job())) {
      node_.jobs.close(user, request->job());
    }
  });
}

grpc::Status NodeService::ListJobs(grpc::ServerContext* context, const v1::ListJobsRequest* /*request*/,
                                   v1::ListJobsResponse* response) {
  return reception_.answer(*context, "list_jobs", [&](const User& user) {
    for (v1::JobInfo& job : node_.jobs.list(user)) {
      *response->add_jobs() = std::move(job);
    }
  });
}

template <typename Stream, typename Call, typename First>
grpc::Status NodeService::carry_lane(grpc::ServerContext& context, Stream& stream,
                                     void (ClientLink::*serve)(Call&, const First&, const Liveness&)) {
  return reception_.answer(context, "attach_lane", [&](const User& user) {
    First first;
    if (!stream.Read(&first) || !first.has_key()) {
      throw Refusal(grpc::INVALID_ARGUMENT, "a lane's first message must hold its key");
    }
    wire::StreamCall call(context, stream);
    const std::shared_ptr<Job> job = node_.jobs.find(user, first.key());
    std::invoke(serve, job->client(), call, first, [&] { return !context.IsCancelled(); });
  });
}

grpc::Status NodeService::Send(grpc::ServerContext* context,
                               grpc::ServerReaderWriter<v1::Acknowledgement, v1::Segment>* stream) {
  return carry_lane(*context, *stream, &ClientLink::serve_send);
}

grpc::Status NodeService::Receive(grpc::ServerContext* context,
                                  grpc::ServerReaderWriter<v1::Segment, v1::Acknowledgement>* stream) {
  return carry_lane(*context, *stream, &ClientLink::serve_receive);
}

grpc::Status NodeService::AddUser(grpc::ServerContext* context, const v1::AddUserRequest* request,
                                  v1::Profile* response) {
  return reception_.answer_administrator(
      *context, "add_user", [&](const User& user) { *response = issue_profiles(node_, user, {*request}).front(); });
}

}  // namespace tandem::daemon

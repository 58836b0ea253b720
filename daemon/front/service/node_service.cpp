#include "daemon/front/service/node_service.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "daemon/front/refusal.hpp"
#include "daemon/front/sockets.hpp"

namespace tandem::daemon {
namespace {

void check_revision(std::uint32_t revision) {
  if (revision != v1::REVISION_CURRENT) {
    throw Refusal(
        grpc::FAILED_PRECONDITION,
        fmt::format("the client speaks revision {} of the API, but this daemon (Tandem {}) speaks revision {}",
                    revision, TANDEM_VERSION, static_cast<int>(v1::REVISION_CURRENT)));
  }
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return printable(system.nodename);
}

}  // namespace

grpc::Status NodeService::answer(const grpc::ServerContext& context,
                                 const std::function<void(const User&)>& handle) const {
  try {
    const User user = identify_(context);
    const std::string& problem = node_.context.launcher.confinement_problem();
    if (!problem.empty() && !user.administrator) {
      throw Refusal(grpc::PERMISSION_DENIED,
                    "this daemon serves only its own user, because it cannot confine jobs: " + printable(problem));
    }
    handle(user);
    return grpc::Status::OK;
  } catch (const Refusal& refusal) {
    return {refusal.code(), refusal.what()};
  } catch (const std::exception& error) {
    log_warning(fmt::format("a request failed: {}", error.what()));
    return {grpc::INTERNAL, error.what()};
  }
}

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
  return answer(*context, [&](const User& user) {
    check_revision(request->revision());
    *response = describe(user);
  });
}

grpc::Status NodeService::OpenJob(grpc::ServerContext* context, const v1::OpenJobRequest* request,
                                  v1::OpenJobResponse* response) {
  return answer(*context, [&](const User& user) {
    check_revision(request->revision());
    response->set_job(node_.jobs.open(user, *request));
    *response->mutable_node() = describe(user);
    response->set_memory_credit(node_.context.config.job_memory_bytes);
    response->set_lease_seconds(node_.context.config.lease.count());
    response->set_handover_socket(handover_socket_);
  });
}

grpc::Status NodeService::CloseJob(grpc::ServerContext* context, const v1::CloseJobRequest* request,
                                   v1::CloseJobResponse* /*response*/) {
  return answer(*context, [&](const User& user) { node_.jobs.close(user, request->job()); });
}

grpc::Status NodeService::ListJobs(grpc::ServerContext* context, const v1::ListJobsRequest* /*request*/,
                                   v1::ListJobsResponse* response) {
  return answer(*context, [&](const User& user) {
    for (v1::JobInfo& job : node_.jobs.list(user)) {
      *response->add_jobs() = std::move(job);
    }
  });
}

template <typename Stream, typename Call, typename First>
grpc::Status NodeService::carry_lane(grpc::ServerContext& context, Stream& stream,
                                     void (Job::*serve)(Call&, const First&, const Job::Liveness&)) {
  return answer(context, [&](const User& user) {
    First first;
    if (!stream.Read(&first) || !first.has_key()) {
      throw Refusal(grpc::INVALID_ARGUMENT, "a lane's first message must hold its key");
    }
    wire::StreamCall call(context, stream);
    const std::shared_ptr<Job> job = node_.jobs.find(user, first.key());
    std::invoke(serve, *job, call, first, [&] { return !context.IsCancelled(); });
  });
}

grpc::Status NodeService::Send(grpc::ServerContext* context,
                               grpc::ServerReaderWriter<v1::Acknowledgement, v1::Segment>* stream) {
  return carry_lane(*context, *stream, &Job::serve_send);
}

grpc::Status NodeService::Receive(grpc::ServerContext* context,
                                  grpc::ServerReaderWriter<v1::Segment, v1::Acknowledgement>* stream) {
  return carry_lane(*context, *stream, &Job::serve_receive);
}

std::string NodeService::profile_address(const std::string& requested) const {
  if (requested.empty()) {
    if (node_.tls_port == 0) {
      throw Refusal(grpc::FAILED_PRECONDITION,
                    "the daemon listens on no TCP port; start it with --listen HOST:PORT, or give the address");
    }
    return TcpAddress{host_name(), node_.tls_port}.text();
  }
  if (const auto address = TcpAddress::parse(requested); !address || address->port == 0) {
    throw Refusal(grpc::INVALID_ARGUMENT, "a profile's address must be HOST:PORT");
  }
  return requested;
}

grpc::Status NodeService::AddUser(grpc::ServerContext* context, const v1::AddUserRequest* request,
                                  v1::Profile* response) {
  return answer(*context, [&](const User& user) {
    if (!user.administrator) {
      throw Refusal(grpc::PERMISSION_DENIED, "only root and the daemon's own user may add users, on its Unix socket");
    }
    response->set_address(profile_address(request->address()));
    response->set_credential(node_.credentials.add(request->name()));
    response->set_user(request->name());
    response->set_ca_certificate(node_.certificates.authority);
    log_info(fmt::format("{} made a credential for the remote user {}", user.label, request->name()));
  });
}

}  // namespace tandem::daemon

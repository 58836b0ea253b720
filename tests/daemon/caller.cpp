#include "tests/daemon/caller.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <sys/syscall.h>

#include <atomic>
#include <future>

#include "support/error.hpp"
#include "tests/harness/forwarder.hpp"

void grpc::PrintTo(const Status& status, std::ostream* out) {
  *out << "code " << status.error_code() << ": " << status.error_message();
}

namespace tandem::test {
namespace {

std::shared_ptr<grpc::Channel> channel_as(const Daemon& daemon, uid_t user) {
  // Unlike the C library's function, the system call changes only the calling thread.
  support::Descriptor socket = std::async(std::launch::async, [&] {
                                 support::check_errno(syscall(SYS_setresuid, user, user, user), "cannot change user");
                                 return Forwarder::connect_to(daemon.server());
                               }).get();
  support::check_errno(fcntl(socket.get(), F_SETFL, O_NONBLOCK), "cannot connect");
  return grpc::CreateInsecureChannelFromFd("tandemd", socket.release());
}

std::shared_ptr<grpc::Channel> tls_channel(const v1::Profile& profile) {
  grpc::SslCredentialsOptions tls;
  tls.pem_root_certs = profile.ca_certificate();
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("tandemd");
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel("ipv4:" + profile.address(), grpc::SslCredentials(tls), arguments);
}

template <typename Response>
Response succeeded(Answer<Response> answer) {
  if (!answer.status.ok()) {
    throw std::runtime_error(answer.status.error_message());
  }
  return std::move(answer.response);
}

}  // namespace

testing::Matcher<grpc::Status> is_status(grpc::StatusCode code, const std::string& text) {
  return testing::AllOf(testing::Property("code", &grpc::Status::error_code, code),
                        testing::Property("message", &grpc::Status::error_message, testing::HasSubstr(text)));
}

v1::OpenJobRequest job_request() {
  static std::atomic<int> count = 0;
  v1::OpenJobRequest request;
  request.set_revision(v1::REVISION_CURRENT);
  request.set_name("test");
  request.set_address_base(std::uint64_t{0x2000} << 32);
  request.set_address_bytes(std::uint64_t{1} << 40);
  request.set_secret(fmt::format("{:016}", ++count));
  return request;
}

Caller::Caller(std::shared_ptr<grpc::Channel> channel, std::string credential)
    : channel_(std::move(channel)), stub_(v1::Node::NewStub(channel_)), credential_(std::move(credential)) {}

Caller::Caller(const Daemon& daemon) : Caller(daemon, geteuid()) {}
Caller::Caller(const Daemon& daemon, uid_t user) : Caller(channel_as(daemon, user)) {}
Caller::Caller(const v1::Profile& profile) : Caller(tls_channel(profile), profile.credential()) {}

void Caller::prepare(grpc::ClientContext& context) const {
  context.set_deadline(std::chrono::system_clock::now() + default_patience);
  if (!credential_.empty()) {
    context.AddMetadata("authorization", "Bearer " + credential_);
  }
}

template <typename Request, typename Response>
Answer<Response> Caller::unary(grpc::Status (v1::Node::Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                               const Request& request) {
  grpc::ClientContext context;
  prepare(context);
  Answer<Response> answer;
  answer.status = std::invoke(method, *stub_, &context, request, &answer.response);
  return answer;
}

Answer<v1::NodeInfo> Caller::describe(std::uint32_t revision) {
  v1::DescribeRequest request;
  request.set_revision(revision);
  return unary(&v1::Node::Stub::Describe, request);
}

Answer<v1::OpenJobResponse> Caller::try_open(const v1::OpenJobRequest& request) {
  return unary(&v1::Node::Stub::OpenJob, request);
}

v1::LaneKey Caller::open(const v1::OpenJobRequest& request) {
  v1::LaneKey key;
  key.set_job(succeeded(try_open(request)).job());
  key.set_secret(request.secret());
  return key;
}

grpc::Status Caller::close(std::uint64_t job) {
  v1::CloseJobRequest request;
  request.set_job(job);
  return unary(&v1::Node::Stub::CloseJob, request).status;
}

std::vector<v1::JobInfo> Caller::jobs() {
  const auto response = succeeded(unary(&v1::Node::Stub::ListJobs, v1::ListJobsRequest()));
  return {response.jobs().begin(), response.jobs().end()};
}

Answer<v1::Profile> Caller::add_user(const std::string& name, const std::string& address) {
  v1::AddUserRequest request;
  request.set_name(name);
  request.set_address(address);
  return unary(&v1::Node::Stub::AddUser, request);
}

std::string Caller::health(const std::string& service) {
  const auto answer = call("/grpc.health.v1.Health/Check", fmt::format("\n{:c}{}", service.size(), service));
  return !answer.status.ok()             ? answer.status.error_message()
         : answer.response == "\x08\x01" ? "serving"
                                         : "not serving";
}

std::unique_ptr<Caller::Sending> Caller::start_silent_call() {
  auto sending = std::make_unique<Sending>();
  prepare(sending->context);
  sending->stream = stub_->Send(&sending->context);
  return sending;
}

std::unique_ptr<Caller::Sending> Caller::start_sending(v1::LaneKey key, v1::Lane lane) {
  auto sending = start_silent_call();
  key.set_lane(lane);
  v1::Segment greeting;
  *greeting.mutable_key() = std::move(key);
  v1::Acknowledgement first;
  sending->attached = sending->stream->Write(greeting) && sending->stream->Read(&first);
  return sending;
}

grpc::Status Caller::try_lane(const v1::LaneKey& key, v1::Lane lane) {
  const auto sending = start_sending(key, lane);
  sending->stream->WritesDone();
  return sending->stream->Finish();
}

Answer<std::string> Caller::call(const std::string& method, const std::string& request) {
  grpc::ClientContext context;
  prepare(context);
  const grpc::Slice sent(request);
  grpc::CompletionQueue queue;
  const auto reader = grpc::GenericStub(channel_).PrepareUnaryCall(&context, method, {&sent, 1}, &queue);
  grpc::ByteBuffer received;
  Answer<std::string> answer;
  reader->StartCall();
  reader->Finish(&received, &answer.status, &answer);
  void* tag = nullptr;
  bool finished = false;
  queue.Next(&tag, &finished);
  if (grpc::Slice bytes; received.DumpToSingleSlice(&bytes).ok()) {
    answer.response.assign(bytes.begin(), bytes.end());
  }
  return answer;
}

v1::Profile new_profile(const Daemon& daemon, const std::string& name) {
  return succeeded(Caller(daemon).add_user(name, daemon.tls_address()));
}

}  // namespace tandem::test

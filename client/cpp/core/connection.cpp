#include "client/cpp/core/connection.hpp"

#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <openssl/crypto.h>

#include <cctype>

#include "client/cpp/core/channel.hpp"
#include "client/cpp/core/job_terms.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/progress.hpp"
#include "client/cpp/core/refuse.hpp"
#include "support/allocator.hpp"

namespace tandem::client {
namespace {

/// The list of all credentials is the largest answer.
constexpr int max_answer_bytes = 64 << 20;
constexpr int on_demand_attempts = 4;

std::string unix_target(const std::filesystem::path& socket) {
  std::string target = "unix:";
  for (const unsigned char letter : socket.string()) {
    const bool plain = letter == '/' || (letter < 0x80 && std::isalnum(letter) != 0);
    target += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return target;
}

grpc::ChannelArguments channel_arguments() {
  grpc::ChannelArguments arguments;
  // Otherwise channels to one server share a connection, and commands queue behind bulk data.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(max_answer_bytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2'000);
  // Despite its name, how long an attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5'000);
  return arguments;
}

}  // namespace

Channel::Channel(const Server& server) {
  // Never undone: shutting gRPC down with its last channel can take ten seconds once a write has had to wait.
  [[maybe_unused]] static const bool started = (grpc_init(), true);
  grpc::ChannelArguments arguments = channel_arguments();
  if (server.profile) {
    support::keep_freed_buffers();
    // Static destructors may still use the connection after OpenSSL's own exit handler would have run.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    authorization_ = "Bearer " + server.profile->credential();
    grpc::SslCredentialsOptions tls;
    tls.pem_root_certs = server.profile->ca_certificate();
    const std::string& name = server.profile->server_name();
    arguments.SetSslTargetNameOverride(name.empty() ? "tandemd" : name);
    channel_ = grpc::CreateCustomChannel("dns:///" + server.profile->address(), grpc::SslCredentials(tls), arguments);
  } else {
    channel_ = grpc::CreateCustomChannel(unix_target(server.socket), grpc::InsecureChannelCredentials(), arguments);
  }
  stub_ = v1::Node::NewStub(channel_);
}

void Channel::identify(grpc::ClientContext& context) const {
  if (!authorization_.empty()) {
    context.AddMetadata("authorization", authorization_);
  }
}

bool Channel::await_connection(std::chrono::milliseconds patience) const {
  return channel_->WaitForConnected(std::chrono::system_clock::now() + patience);
}

Connection::Connection(Server server) : server_(std::move(server)) {}
Connection::~Connection() = default;

void Connection::reach_socket() const {
  try {
    // gRPC would find out too, but buries the cause.
    platform::reach_socket(server_);
  } catch (const std::runtime_error& error) {
    throw Unreachable(fmt::format("cannot reach {}: {}", server_.description(), error.what()));
  }
}

void Connection::call(const std::function<grpc::Status(const Channel&, grpc::ClientContext&)>& attempt,
                      std::chrono::seconds patience) {
  for (int attempts = 1;; ++attempts) {
    if (!channel_) {
      if (!server_.profile) {
        reach_socket();
      }
      channel_ = std::make_unique<Channel>(server_);
    }
    grpc::ClientContext context;
    channel_->identify(context);
    context.set_deadline(std::chrono::system_clock::now() + patience);
    const grpc::Status status = attempt(*channel_, context);
    if (status.ok()) {
      return;
    }
    const grpc::StatusCode code = status.error_code();
    // The daemon never answers UNKNOWN, but gRPC does for a stream that was cut.
    const bool gone = code == grpc::UNAVAILABLE || code == grpc::CANCELLED || code == grpc::UNKNOWN;
    if (gone && server_.on_demand && attempts < on_demand_attempts) {
      // It went idle and exited just as we came.
      channel_.reset();
    } else if (gone || code == grpc::DEADLINE_EXCEEDED) {
      throw Unreachable(fmt::format("cannot reach {}: {}", server_.description(), status.error_message()));
    } else {
      refuse(v1::ERROR_CODE_CONNECTION, "{} refused: {}", server_.description(), status.error_message());
    }
  }
}

v1::NodeInfo Connection::describe() {
  v1::DescribeRequest request;
  request.set_revision(v1::REVISION_CURRENT);
  return ask(*this, &v1::Node::Stub::Describe, request);
}

v1::OpenJobResponse Connection::open_job(v1::OpenJobRequest request) {
  add_terms(request);
  const std::optional<std::uint64_t> patience = wait_limit_seconds();
  const auto start = std::chrono::steady_clock::now();
  ProgressLine line;
  for (bool told = false;; told = true) {
    const std::uint64_t waited =
        std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start).count();
    request.set_may_wait(!patience || waited < *patience);
    auto response = ask(*this, &v1::Node::Stub::OpenJob, request);
    const std::string& reason = response.waiting_reason();
    if (reason.empty()) {
      return response;
    }
    if (!told) {
      fmt::print(stderr, "tandem: job {} waits to start: {}\n", response.job(), reason);
    }
    line.draw(fmt::format("tandem: waiting for {}: {}", format_duration(waited + 1), reason));
  }
}

void Connection::close_job(std::uint64_t job) {
  v1::CloseJobRequest request;
  request.set_job(job);
  ask(*this, &v1::Node::Stub::CloseJob, request);
}

v1::ListJobsResponse Connection::list_jobs() { return ask(*this, &v1::Node::Stub::ListJobs); }

}  // namespace tandem::client

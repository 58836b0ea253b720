#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "client/cpp/core/server.hpp"
#include "tandem/v1/node.pb.h"

namespace grpc {
class ClientContext;
class Status;
}  // namespace grpc

namespace tandem::client {

class Channel;

/// The calls that have one answer. Each waits for it, starts a private daemon if need be, and throws
/// Error naming the server and the cause.
class Connection {
 public:
  static constexpr std::chrono::seconds usual_patience{30};

  explicit Connection(Server server);
  ~Connection();

  [[nodiscard]] const Server& server() const { return server_; }
  /// There once a call has succeeded.
  [[nodiscard]] const Channel& channel() const { return *channel_; }

  v1::NodeInfo describe();
  /// Adds the terms that the environment asks for: see job_terms.hpp. If the job does not fit yet, says why on standard
  /// error and waits.
  v1::OpenJobResponse open_job(v1::OpenJobRequest request);
  void close_job(std::uint64_t job);
  v1::ListJobsResponse list_jobs();

  /// Any other call. It may be attempted more than once.
  void call(const std::function<grpc::Status(const Channel&, grpc::ClientContext&)>& attempt,
            std::chrono::seconds patience = usual_patience);

 private:
  void reach_socket() const;

  Server server_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace tandem::client

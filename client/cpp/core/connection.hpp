#pragma once

#include <cstdint>
#include <memory>

#include "client/cpp/core/server.hpp"
#include "tandem/v1/node.pb.h"

namespace tandem::client {

class Channel;

/// The calls of node.proto that have one answer. Each waits for it, starts a private daemon if need be, and throws
/// Error naming the server and the cause.
class Connection {
 public:
  explicit Connection(Server server);
  ~Connection();

  [[nodiscard]] const Server& server() const { return server_; }
  /// There once a call has succeeded.
  [[nodiscard]] const Channel& channel() const { return *channel_; }

  v1::NodeInfo describe();
  v1::OpenJobResponse open_job(const v1::OpenJobRequest& request);
  void close_job(std::uint64_t job);
  v1::ListJobsResponse list_jobs();
  v1::Profile add_user(const v1::AddUserRequest& request);

 private:
  template <typename Response, typename Method, typename Request>
  Response call(Method method, const Request& request);
  void reach_socket() const;

  Server server_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace tandem::client

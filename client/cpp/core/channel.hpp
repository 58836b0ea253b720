#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "client/cpp/core/connection.hpp"
#include "tandem/v1/node.grpc.pb.h"

namespace tandem::client {

/// A gRPC connection of its own to a server, made on first use and made again after a break.
class Channel {
 public:
  explicit Channel(const Server& server);

  [[nodiscard]] v1::Node::Stub& stub() const { return *stub_; }
  /// For the stubs of other services.
  [[nodiscard]] const std::shared_ptr<grpc::Channel>& grpc_channel() const { return channel_; }
  /// Adds the caller's credential, if the server needs one.
  void identify(grpc::ClientContext& context) const;
  bool await_connection(std::chrono::milliseconds patience) const;

 private:
  std::string authorization_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::Node::Stub> stub_;
};

/// Connection::call for a method, of any service, that has one answer.
template <typename Stub, typename Request, typename Response>
Response ask(Connection& connection, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
             const Request& request = {}, std::chrono::seconds patience = Connection::usual_patience) {
  Response response;
  connection.call(
      [&](const Channel& channel, grpc::ClientContext& context) {
        return (Stub(channel.grpc_channel()).*method)(&context, request, &response);
      },
      patience);
  return response;
}

}  // namespace tandem::client

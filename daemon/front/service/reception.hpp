#pragma once

#include <grpcpp/server_context.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "daemon/front/node.hpp"

namespace tandem::daemon {

/// What every call to one gRPC server goes through. Each call has a thread for as long as it lasts, so no user may have
/// many more than their jobs need. Thread-safe.
class Reception {
 public:
  /// A job has four lanes, each of which may briefly have an older call too.
  static constexpr std::size_t calls_per_job = 8;
  static constexpr std::size_t spare_calls = WaitingRoom::max_per_user + 64;

  /// All callers are the local `user`, or else must show a credential.
  Reception(Node& node, std::optional<uid_t> user) : node_(node), user_(user) {}

  [[nodiscard]] Node& node() const { return node_; }

  using Handler = std::function<void(const User&)>;
  /// Runs `handle` if the caller is admitted, and turns what it throws into a status and an audit line.
  grpc::Status answer(const grpc::ServerContext& context, std::string_view action, const Handler& handle);
  grpc::Status answer_administrator(const grpc::ServerContext& context, std::string_view action, const Handler& handle);

 private:
  class Place;

  [[nodiscard]] User identify(const grpc::ServerContext& context) const;

  Node& node_;
  const std::optional<uid_t> user_;
  std::mutex mutex_;
  /// By the users' keys.
  std::map<std::string, std::size_t> calls_;
};

}  // namespace tandem::daemon

#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "daemon/front/node.hpp"
#include "daemon/front/sockets.hpp"

namespace tandem::daemon {

/// Answers local clients that ask for their job's shared memory: see Handover in node.proto.
class HandoverDesk {
 public:
  explicit HandoverDesk(Node& node) : node_(node) {}
  /// Cuts off clients that have not asked yet.
  ~HandoverDesk();

  /// Does not wait for the client. The connection must be a blocking one.
  void take(LocalConnection connection);

 private:
  struct Visitor {
    support::Descriptor socket;
    uid_t user;
  };

  Node& node_;
  std::mutex mutex_;
  std::condition_variable visitor_left_;
  /// Each has a thread that waits for its key.
  std::list<Visitor> visitors_;
};

}  // namespace tandem::daemon

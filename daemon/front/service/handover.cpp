#include "daemon/front/service/handover.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "support/error.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_key_bytes = 256;
constexpr timeval key_patience{10, 0};
constexpr std::ptrdiff_t max_waiting_per_user = 256;

void answer(Node& node, LocalConnection& connection) {
  const int socket = connection.socket.get();
  try {
    support::check_errno(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &key_patience, sizeof key_patience),
                         "cannot set a time-out");
    if (v1::LaneKey key; support::receive_message(socket, key, max_key_bytes)) {
      node.jobs.find(node.directory.local(connection.user), key)->client().hand_over(connection.socket);
    }
  } catch (const Refusal& refusal) {
    node.audit.deny("hand_over", "uid " + std::to_string(connection.user), refusal);
    send_end_reason(socket, refusal.what());
  } catch (const std::exception& error) {
    send_end_reason(socket, error.what());
  }
}

}  // namespace

HandoverDesk::~HandoverDesk() {
  std::unique_lock lock(mutex_);
  for (const Visitor& visitor : visitors_) {
    shutdown(visitor.socket.get(), SHUT_RD);
  }
  visitor_left_.wait(lock, [this] { return visitors_.empty(); });
}

void HandoverDesk::take(LocalConnection connection) {
  const std::scoped_lock lock(mutex_);
  const auto same_user = [&](const Visitor& visitor) { return visitor.user == connection.user; };
  if (std::count_if(visitors_.begin(), visitors_.end(), same_user) >= max_waiting_per_user) {
    return;
  }
  // The list keeps a descriptor of its own, since a job may take the connection's and close it at any time.
  std::list<Visitor> arrival;
  arrival.push_back({support::Descriptor(support::check_errno(fcntl(connection.socket.get(), F_DUPFD_CLOEXEC, 0),
                                                              "cannot accept a handover")),
                     connection.user});
  std::thread([this, visitor = arrival.begin(), connection = std::move(connection)]() mutable {
    answer(node_, connection);
    std::unique_lock leaving(mutex_);
    visitors_.erase(visitor);
    std::notify_all_at_thread_exit(visitor_left_, std::move(leaving));
  }).detach();
  visitors_.splice(visitors_.end(), arrival);
}

}  // namespace tandem::daemon

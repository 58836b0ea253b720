#include "daemon/front/jobs/client_link.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {

void send_end_reason(int socket, const std::string& reason) noexcept {
  v1::Handover farewell;
  farewell.set_end_reason(reason);
  try {
    support::send_message(socket, farewell);
  } catch (const std::system_error& error) {
    log_warning(error.what());
  }
}

ClientLink::ClientLink(std::uint64_t heap_bytes, std::function<void()> on_handover,
                       std::function<void(std::string)> on_fault)
    : on_handover_(std::move(on_handover)),
      on_fault_(std::move(on_fault)),
      heap_(support::sealed_memory("tandem-heap", heap_bytes)) {}

void ClientLink::serve_send(wire::ReceivingCall& call, const v1::Segment& first, const Liveness& alive) {
  const v1::Lane lane = first.key().lane();
  if (lane != v1::LANE_COMMANDS && lane != v1::LANE_UPLOADS) {
    throw Refusal(grpc::INVALID_ARGUMENT, "Send carries the command lane or the upload lane");
  }
  carry_lane(alive, [&] { (lane == v1::LANE_COMMANDS ? commands_ : uploads_).serve(call, first); });
}

void ClientLink::serve_receive(wire::SendingCall& call, const v1::Acknowledgement& first, const Liveness& alive) {
  const v1::Lane lane = first.key().lane();
  if (lane != v1::LANE_REPLIES && lane != v1::LANE_DOWNLOADS) {
    throw Refusal(grpc::INVALID_ARGUMENT, "Receive carries the reply lane or the download lane");
  }
  carry_lane(alive, [&] { (lane == v1::LANE_REPLIES ? replies_ : downloads_).serve(call, first); });
}

void ClientLink::carry_lane(const Liveness& alive, const std::function<void()>& pump) {
  std::unique_lock lock(mutex_);
  throw_if_ended();
  if (handover_) {
    throw Refusal(grpc::FAILED_PRECONDITION, "the job's lanes were handed over as shared memory");
  }
  lanes_used_ = true;
  const auto entry = attached_.insert(attached_.end(), &alive);
  lock.unlock();

  std::optional<std::string> client_fault;
  try {
    pump();
  } catch (const wire::LaneError& error) {
    client_fault = error.what();
  } catch (const std::exception& error) {
    on_fault_(fmt::format("the job's lanes failed: {}", error.what()));
  }

  lock.lock();
  attached_.erase(entry);
  last_seen_ = Clock::now();
  throw_if_ended();
  if (client_fault) {
    throw Refusal(grpc::INVALID_ARGUMENT, *client_fault);
  }
}

void ClientLink::hand_over(support::Descriptor& connection) {
  const std::scoped_lock lock(mutex_);
  throw_if_ended();
  if (handover_ || lanes_used_) {
    throw Refusal(grpc::FAILED_PRECONDITION, "the job's lanes are already in use");
  }
  // If the client has gone by now, the supervisor sees that.
  support::send_message(connection.get(), v1::Handover(), std::array{lanes_.descriptor(), heap_.get()});
  handover_ = std::move(connection);
  on_handover_();
}

wire::Lanes& ClientLink::drive() {
  static const Liveness always = [] { return true; };
  const std::scoped_lock lock(mutex_);
  attached_.push_back(&always);
  return lanes_;
}

/// With the mutex held.
void ClientLink::throw_if_ended() const {
  if (end_reason_) {
    throw Refusal(grpc::ABORTED, *end_reason_);
  }
}

ClientLink::Presence ClientLink::presence() {
  const std::scoped_lock lock(mutex_);
  const bool connected = handover_ || std::ranges::any_of(attached_, [](const Liveness* alive) { return (*alive)(); });
  if (connected) {
    last_seen_ = Clock::now();
  }
  return {handover_.get(), connected, connected || lanes_used_, last_seen_};
}

void ClientLink::set_ended(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  end_reason_ = end_reason_.value_or(reason);
}

void ClientLink::release() {
  // The reason goes first, so that a client which finds the rings closed can read it.
  if (const std::scoped_lock lock(mutex_); handover_) {
    send_end_reason(handover_.get(), *end_reason_);
  }
  lanes_.close();
  for (wire::Pump* pump : std::array<wire::Pump*, 4>{&commands_, &replies_, &uploads_, &downloads_}) {
    pump->stop();
  }
}

}  // namespace tandem::daemon

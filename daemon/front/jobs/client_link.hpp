#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "daemon/front/clock.hpp"
#include "support/descriptor.hpp"
#include "wire/pump.hpp"

namespace tandem::daemon {

/// Whether a call's client is still there. A thread that is not reading from the call cannot tell otherwise.
using Liveness = std::function<bool()>;

/// Tells a client on a handover socket why it has no job, or has it no longer.
void send_end_reason(int socket, const std::string& reason) noexcept;

/// The memory through which a client reaches its job's executor, and whether that client is there. Thread-safe.
///
/// The client either attaches lanes or takes the handover, never both: each ring has one reader and one writer.
/// Requests throw Refusal, with ABORTED once the job has ended.
class ClientLink {
 public:
  /// `on_handover` follows a handover. `on_fault` gets the reason if the lanes themselves fail.
  ClientLink(std::uint64_t heap_bytes, std::function<void()> on_handover, std::function<void(std::string)> on_fault);

  [[nodiscard]] int lanes_descriptor() const { return lanes_.descriptor(); }
  [[nodiscard]] int heap_descriptor() const { return heap_.get(); }

  // These carry the lane that `first` names until the call ends.
  void serve_send(wire::ReceivingCall& call, const v1::Segment& first, const Liveness& alive);
  void serve_receive(wire::SendingCall& call, const v1::Acknowledgement& first, const Liveness& alive);
  /// Sends the rings and the heap, and from then on ties the job to `connection`, which it takes unless it throws.
  void hand_over(support::Descriptor& connection);

  /// For the front itself to be the client, which then counts as always there.
  wire::Lanes& drive();

  struct Presence {
    /// Hangs up when a local client goes; -1 without a handover.
    int handover;
    bool connected;
    bool ever_connected;
    Clock::time_point last_seen;
  };
  Presence presence();

  /// Refuses requests from now on. Only the first reason counts.
  void set_ended(const std::string& reason);
  /// After `set_ended`: tells the client, and ends its calls.
  void release();
  /// Once the executor is dead, which may have overwritten what `release` stored.
  void close_lanes() { lanes_.close(); }

 private:
  void carry_lane(const Liveness& alive, const std::function<void()>& pump);
  void throw_if_ended() const;

  const std::function<void()> on_handover_;
  const std::function<void(std::string)> on_fault_;
  wire::Lanes lanes_ = wire::Lanes::create();
  wire::LaneReceiver commands_{lanes_.commands()};
  wire::LaneSender replies_{lanes_.replies()};
  wire::LaneReceiver uploads_{lanes_.uploads()};
  wire::LaneSender downloads_{lanes_.downloads()};
  const support::Descriptor heap_;

  std::mutex mutex_;
  std::optional<std::string> end_reason_;
  support::Descriptor handover_;
  bool lanes_used_ = false;
  std::list<const Liveness*> attached_;
  Clock::time_point last_seen_ = Clock::now();
};

}  // namespace tandem::daemon

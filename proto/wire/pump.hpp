// Carries a ring over calls that may break: the lane protocol of Send and Receive in node.proto, for both the client
// and the server. A server's handler reads the first message, finds the lane by its key, and then calls
//
//   wire::StreamCall call(*context, *stream);
//   job.upload_receiver.serve(call, first_message);
//
// A blocking gRPC call can only be interrupted by cancelling it. So a client may see CANCELLED where the job has ended
// or a newer call has come; it calls again, and learns the reason from that call.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stdexcept>

#include "tandem/v1/node.pb.h"
#include "wire/ring.hpp"

namespace tandem::wire {

/// The other end broke the lane protocol.
class LaneError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One call. A thread may read while another writes, and any thread may cancel, which makes both return false.
template <typename Written, typename Read>
class Call {
 public:
  virtual ~Call() = default;
  virtual bool write(const Written& message) = 0;
  virtual bool read(Read& message) = 0;
  virtual void cancel() = 0;
};
using SendingCall = Call<v1::Segment, v1::Acknowledgement>;
using ReceivingCall = Call<v1::Acknowledgement, v1::Segment>;

/// A Call over gRPC's ServerReaderWriter or ClientReaderWriter, and its context.
template <typename Context, template <typename, typename> typename Stream, typename Written, typename Read>
class StreamCall final : public Call<Written, Read> {
 public:
  StreamCall(Context& context, Stream<Written, Read>& stream) : context_(context), stream_(stream) {}
  bool write(const Written& message) override { return stream_.Write(message); }
  bool read(Read& message) override { return stream_.Read(&message); }
  void cancel() override { context_.TryCancel(); }

 private:
  Context& context_;
  Stream<Written, Read>& stream_;
};

/// One end of a lane. One call at a time carries it, and a newer call cancels the older and waits for it to leave.
///
/// `serve` and `call` return when the call has ended or was replaced, the ring is closed, or `stop` was called. They
/// throw LaneError if the other end is at fault, and std::runtime_error if the ring is damaged.
class Pump {
 public:
  /// Cancels the present call, and makes later ones return at once. Does not wait.
  void stop();
  /// Whether a call carries the lane now.
  [[nodiscard]] bool attached() const;

 protected:
  void take_turn(const std::function<void()>& cancel, const std::function<void()>& carry);

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* cancel_present_ = nullptr;
  std::uint64_t newest_turn_ = 0;
  bool stopped_ = false;
};

/// Is the ring's reader. Bytes stay in the ring until they are acknowledged.
class LaneSender : public Pump {
 public:
  explicit LaneSender(Ring& ring) : ring_(ring) {}

  /// The server's side of Receive, once it has read `first`.
  void serve(SendingCall& call, const v1::Acknowledgement& first);
  /// The client's side of Send. Returns whether the server answered.
  bool call(SendingCall& call, const v1::LaneKey& key);

 private:
  void acknowledge(std::uint64_t received);
  void send_segments(SendingCall& call, const std::atomic<bool>& over);

  Ring& ring_;
  /// The end of the furthest segment that any call was given.
  std::atomic<std::uint64_t> furthest_sent_ = 0;
};

/// Is the ring's writer.
class LaneReceiver : public Pump {
 public:
  explicit LaneReceiver(Ring& ring) : ring_(ring) {}

  /// The server's side of Send, once it has read `first`.
  void serve(ReceivingCall& call, const v1::Segment& first);
  /// The client's side of Receive.
  void call(ReceivingCall& call, const v1::LaneKey& key);

 private:
  void receive(ReceivingCall& call, v1::Acknowledgement acknowledgement, v1::Segment segment);
  bool store(const v1::Segment& segment, const std::atomic<bool>& over);

  Ring& ring_;
};

}  // namespace tandem::wire

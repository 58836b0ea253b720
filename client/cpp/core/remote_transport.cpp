#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "client/cpp/core/channel.hpp"
#include "client/cpp/core/transport.hpp"
#include "wire/pump.hpp"

namespace tandem::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto shortest_pause = 5ms;
constexpr auto longest_pause = 200ms;
constexpr auto silent_outage = 5s;
constexpr auto longest_goodbye = 3s;

/// Whether the status comes from a broken or replaced call, and not from the server's decision.
bool is_passing(const grpc::Status& status) {
  switch (status.error_code()) {
    case grpc::OK:
    case grpc::CANCELLED:
    case grpc::UNKNOWN:
    case grpc::DEADLINE_EXCEEDED:
    case grpc::INTERNAL:
    case grpc::UNAVAILABLE:
      return true;
    default:
      return false;
  }
}

class RemoteTransport final : public Transport {
 public:
  RemoteTransport(Connection& connection, v1::LaneKey key, std::chrono::seconds lease)
      : Transport(wire::Lanes::create_private()),
        connection_(connection),
        bulk_channel_(connection.server()),
        key_(std::move(key)),
        lease_(lease) {}

  void start(EndHandler on_end) override {
    on_end_ = std::move(on_end);
    carry(v1::LANE_COMMANDS, commands_, connection_.channel());
    carry(v1::LANE_REPLIES, replies_, connection_.channel());
    carry(v1::LANE_UPLOADS, uploads_, bulk_channel_);
    carry(v1::LANE_DOWNLOADS, downloads_, bulk_channel_);
  }

  void close() override {
    stop_pumps();
    for (std::thread& thread : threads_) {
      thread.join();
    }
    // If this does not get through, the lease ends the job.
    grpc::ClientContext context;
    connection_.channel().identify(context);
    context.set_deadline(std::chrono::system_clock::now() + longest_goodbye);
    v1::CloseJobRequest request;
    request.set_job(key_.job());
    v1::CloseJobResponse response;
    connection_.channel().stub().CloseJob(&context, request, &response);
  }

 private:
  /// How a lane's calls have fared since the server last answered one.
  struct Outage {
    Clock::time_point start = Clock::now();
    bool announced = false;
  };

  void stop_pumps() {
    stopped_ = true;
    commands_.stop();
    replies_.stop();
    uploads_.stop();
    downloads_.stop();
  }

  template <typename Pump>
  void carry(v1::Lane lane, Pump& pump, const Channel& channel) {
    v1::LaneKey key = key_;
    key.set_lane(lane);
    threads_.emplace_back([this, key = std::move(key), &pump, &channel] {
      try {
        keep_calling(key, pump, channel);
      } catch (const std::exception& error) {
        on_end_(error.what());
        stop_pumps();
      }
    });
  }

  /// Throws the reason why the job has ended.
  template <typename Pump>
  void keep_calling(const v1::LaneKey& key, Pump& pump, const Channel& channel) {
    Outage outage;
    for (auto pause = shortest_pause; !over(); pause = std::min(2 * pause, longest_pause)) {
      const auto start = Clock::now();
      grpc::ClientContext context;
      channel.identify(context);
      // Otherwise the call would wait for a connection as it is made, before the pump can cancel it.
      context.set_initial_metadata_corked(true);
      const grpc::Status status = call_once(context, channel, pump, key, outage);
      if (!is_passing(status)) {
        throw std::runtime_error(status.error_message());
      }
      if (Clock::now() - start > longest_pause) {
        pause = shortest_pause;
      }
      if (!over()) {
        std::this_thread::sleep_for(pause);
        channel.await_connection(longest_pause);
      }
    }
  }

  /// Only a sender gets an answer to every call, so senders watch the lease. Each connection has one.
  grpc::Status call_once(grpc::ClientContext& context, const Channel& channel, wire::LaneSender& sender,
                         const v1::LaneKey& key, Outage& outage) {
    const auto stream = channel.stub().Send(&context);
    wire::StreamCall call(context, *stream);
    if (sender.call(call, key)) {
      outage = {};
    }
    const grpc::Status status = finish(context, *stream);
    const auto lasted = Clock::now() - outage.start;
    if (is_passing(status) && lasted > lease_) {
      throw std::runtime_error(fmt::format("{} could not be reached for the {} seconds of its lease: {}",
                                           connection_.server().address(), lease_.count(), status.error_message()));
    }
    if (lasted > silent_outage && key.lane() == v1::LANE_COMMANDS && !std::exchange(outage.announced, true)) {
      fmt::print(stderr, "tandem: lost the connection to {}; trying again for up to {} seconds\n",
                 connection_.server().address(), lease_.count());
    }
    return status;
  }

  grpc::Status call_once(grpc::ClientContext& context, const Channel& channel, wire::LaneReceiver& receiver,
                         const v1::LaneKey& key, Outage& /*outage*/) {
    const auto stream = channel.stub().Receive(&context);
    wire::StreamCall call(context, *stream);
    receiver.call(call, key);
    return finish(context, *stream);
  }

  template <typename Stream>
  grpc::Status finish(grpc::ClientContext& context, Stream& stream) {
    if (over()) {
      context.TryCancel();
      return grpc::Status::CANCELLED;
    }
    return stream.Finish();
  }

  bool over() { return stopped_ || lanes().commands().closed(); }

  Connection& connection_;
  const Channel bulk_channel_;
  const v1::LaneKey key_;
  const std::chrono::seconds lease_;
  EndHandler on_end_;
  wire::LaneSender commands_{lanes().commands()};
  wire::LaneReceiver replies_{lanes().replies()};
  wire::LaneSender uploads_{lanes().uploads()};
  wire::LaneReceiver downloads_{lanes().downloads()};
  std::atomic<bool> stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace

std::unique_ptr<Transport> attach_lanes(Connection& connection, const v1::LaneKey& key, std::chrono::seconds lease) {
  return std::make_unique<RemoteTransport>(connection, key, lease);
}

}  // namespace tandem::client

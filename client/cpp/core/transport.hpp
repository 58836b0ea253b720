// What joins the client's lanes to the job's executor: shared memory, or gRPC calls.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "client/cpp/core/connection.hpp"
#include "wire/ring.hpp"

namespace tandem::client {

class Transport {
 public:
  /// Called on a thread of the transport when the job has ended, perhaps more than once.
  using EndHandler = std::function<void(const std::string& reason)>;

  virtual ~Transport() = default;

  wire::Lanes& lanes() { return lanes_; }
  /// The shared heap's descriptor, or -1.
  [[nodiscard]] virtual int heap() const { return -1; }

  virtual void start(EndHandler on_end) = 0;
  /// Ends the job on the server, and joins the transport's threads.
  virtual void close() = 0;
  /// In a forked child: lets go of whatever would keep the job alive after the parent has gone.
  virtual void disown() {}

 protected:
  explicit Transport(wire::Lanes lanes) : lanes_(std::move(lanes)) {}

 private:
  wire::Lanes lanes_;
};

/// Asks for the job's shared memory. Null if the server is on another machine after all, as behind an SSH forward.
std::unique_ptr<Transport> take_handover(const Server& server, const std::string& socket, const v1::LaneKey& key);

/// Pumps lanes of the client's own over gRPC, and reconnects after a break for as long as the lease lasts.
std::unique_ptr<Transport> attach_lanes(Connection& connection, const v1::LaneKey& key, std::chrono::seconds lease);

}  // namespace tandem::client

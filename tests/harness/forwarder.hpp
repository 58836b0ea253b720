#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "support/descriptor.hpp"

namespace tandem::test {

/// Passes connections on, like `ssh -L`, over a link that a test can cut.
///
/// Addresses are "127.0.0.1:PORT" or "unix:PATH". Each end belongs to the network namespace of the thread that made
/// its socket: connections to the target are made from the namespace in which the forwarder was constructed.
class Forwarder {
 public:
  /// Port 0 picks a free one.
  explicit Forwarder(std::string target, const std::string& address = "127.0.0.1:0");
  /// Accepts from a socket made by listen_on, perhaps in another network namespace.
  Forwarder(std::string target, support::Descriptor listener);
  ~Forwarder();

  static support::Descriptor listen_on(const std::string& address);
  /// Empty if nothing listens there.
  static support::Descriptor connect_to(const std::string& address);

  [[nodiscard]] std::string address() const;
  /// Breaks every connection, losing what is on its way, and breaks new ones at once until restore().
  void cut();
  /// Cuts by itself once `bytes` more have passed, both directions counted.
  void cut_after(std::uint64_t bytes);
  void restore();
  [[nodiscard]] bool is_cut() const;
  /// From now on, bytes take this long in each direction, however many are under way.
  void delay(std::chrono::microseconds one_way) { delay_ = one_way; }
  [[nodiscard]] std::uint64_t bytes_forwarded() const { return bytes_forwarded_; }

 private:
  struct Connection {
    support::Descriptor client;
    support::Descriptor server;
    std::jthread upstream;
    std::jthread downstream;
  };

  void accept_connections();
  void pass_on(int from, int to);

  const std::string target_;
  const support::Descriptor listener_;
  std::atomic<std::uint64_t> bytes_forwarded_ = 0;
  std::atomic<std::uint64_t> cut_at_ = UINT64_MAX;
  std::atomic<std::chrono::microseconds> delay_{};
  mutable std::mutex mutex_;
  bool cut_ = false;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

}  // namespace tandem::test

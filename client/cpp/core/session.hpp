#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "client/cpp/core/address_space.hpp"
#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/ledger.hpp"
#include "client/cpp/core/mirrors.hpp"
#include "client/cpp/core/transport.hpp"

namespace tandem::client {

/// The parts of an open job, and the sending of its commands. Thread-safe.
class Session {
 public:
  Session(const Server& server, const std::string& name, Purpose purpose);

  [[nodiscard]] const v1::OpenJobResponse& grant() const { return grant_; }
  [[nodiscard]] bool shares_memory() const { return transport_->heap() >= 0; }
  AddressSpace& addresses() { return addresses_; }
  Ledger& ledger() { return ledger_; }
  Mirrors& mirrors() { return mirrors_; }
  /// For programs and kernels.
  std::uint64_t new_id() { return ++last_id_; }

  /// Sends one node. `describe` sets its work, overwriting what an earlier node of that kind left, and returns its
  /// Duty. It runs in the order of the nodes, while no other can be submitted.
  template <typename Describe>
  EventPtr submit(const Placement& placement, Describe describe) {
    if (ledger_.inherited()) {
      return ledger_.inherited_event();
    }
    ledger_.wait_for_room();
    const std::scoped_lock lock(send_mutex_);
    return send_node(placement, describe(place_node(placement)));
  }

  /// Sends a command that is not a node.
  void send(const v1::Command& command);
  /// Sends DefineKernel unless `known` has the name already, and returns the kernel's id.
  std::uint64_t define_kernel(std::uint64_t program, const KernelOrigin& origin,
                              std::map<std::string, std::uint64_t>& known);
  void release_program(std::uint64_t program, const std::map<std::string, std::uint64_t>& known);
  KernelOrigin origin_of(std::uint64_t kernel);
  void close_gate(std::uint64_t node, const std::string& failure);
  void flush();

  /// Waits for the work submitted so far, unless some of it may be waiting for the caller.
  void settle();
  /// Fails the gates that the application still holds, settles, and ends the job. Commands then fail.
  void close();
  /// For a forked child.
  void disown() { transport_->disown(); }

 private:
  std::unique_ptr<Transport> open(const std::string& name, Purpose purpose);
  // These need `send_mutex_`.
  v1::GraphNode& place_node(const Placement& placement);
  EventPtr send_node(const Placement& placement, Duty duty);
  void write(const v1::Command& command);

  /// Null unless the job is being traced.
  const std::unique_ptr<Trace> trace_ = Trace::from_environment();
  AddressSpace addresses_;
  Connection connection_;
  v1::OpenJobResponse grant_;
  std::unique_ptr<Transport> transport_;
  std::atomic<std::uint64_t> commands_sent_ = 0;
  Mirrors mirrors_{commands_sent_, [this](const v1::Command& command) { send(command); }};
  Ledger ledger_;
  std::atomic<std::uint64_t> last_id_ = 0;
  std::once_flag closed_;

  std::mutex send_mutex_;
  // Kept from one use to the next, so that a launch and a wait allocate no messages.
  v1::Command node_command_;
  v1::Command flush_command_;
  std::atomic<bool> unflushed_ = false;
  std::map<std::uint64_t, KernelOrigin> origins_;
};

}  // namespace tandem::client

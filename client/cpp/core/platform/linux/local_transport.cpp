#include <sys/stat.h>

#include <thread>

#include "client/cpp/core/platform/linux/unix_socket.hpp"
#include "client/cpp/core/transport.hpp"
#include "support/message_socket.hpp"

namespace tandem::client {
namespace {

using support::Descriptor;

constexpr std::size_t max_handover_bytes = std::size_t{1} << 20;

class LocalTransport final : public Transport {
 public:
  LocalTransport(Descriptor socket, Descriptor lanes, Descriptor heap)
      : Transport(wire::Lanes(std::move(lanes))), socket_(std::move(socket)), heap_(std::move(heap)) {}

  [[nodiscard]] int heap() const override { return heap_.get(); }

  void start(EndHandler on_end) override {
    listener_ = std::thread([this, on_end = std::move(on_end)] { on_end(await_end()); });
  }

  void close() override {
    shutdown(socket_.get(), SHUT_RDWR);
    listener_.join();
  }

  void disown() override { socket_ = {}; }

 private:
  [[nodiscard]] std::string await_end() const {
    try {
      v1::Handover farewell;
      const bool explained = support::receive_message(socket_.get(), farewell, max_handover_bytes);
      return explained ? farewell.end_reason() : "the daemon has gone";
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  Descriptor socket_;
  Descriptor heap_;
  std::thread listener_;
};

/// Behind a forward, the path names a socket on another machine, and a stranger may listen at that path on this one.
bool is_trusted(const Descriptor& socket, const Server& server) {
  const ucred peer = support::peer_of(socket);
  struct stat status{};
  return peer.uid == 0 || peer.uid == geteuid() ||
         (stat(server.socket.c_str(), &status) == 0 && status.st_uid == peer.uid);
}

}  // namespace

std::unique_ptr<Transport> take_handover(const Server& server, const std::string& socket, const v1::LaneKey& key) {
  Descriptor connection;
  try {
    connection = connect_unix(socket);
  } catch (const std::system_error&) {
    return nullptr;
  }
  v1::Handover handover;
  std::vector<Descriptor> memory;
  if (!is_trusted(connection, server) || !support::send_message(connection.get(), key) ||
      !support::receive_message(connection.get(), handover, max_handover_bytes, &memory) || memory.size() != 2) {
    // Another daemon has that path here, or the job has ended already, which attaching its lanes will explain.
    return nullptr;
  }
  set_timeout(connection, 0);
  return std::make_unique<LocalTransport>(std::move(connection), std::move(memory[0]), std::move(memory[1]));
}

}  // namespace tandem::client

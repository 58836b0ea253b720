#include "tests/harness/forwarder.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <deque>
#include <vector>

#include "support/error.hpp"

namespace tandem::test {
namespace {

using support::check_errno;
using support::Descriptor;

union SocketAddress {
  sockaddr_un local;
  sockaddr_in internet;
  sockaddr any;
};

SocketAddress parse_address(const std::string& text) {
  SocketAddress address{};
  if (text.starts_with("unix:")) {
    address.local.sun_family = AF_UNIX;
    text.copy(address.local.sun_path, sizeof address.local.sun_path - 1, text.find(':') + 1);
  } else {
    address.internet.sin_family = AF_INET;
    address.internet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.internet.sin_port = htons(std::stoi(text.substr(text.rfind(':') + 1)));
  }
  return address;
}

Descriptor socket_for(const SocketAddress& address) {
  Descriptor result(check_errno(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
  if (address.any.sa_family == AF_INET) {
    const int on = 1;
    check_errno(setsockopt(result.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "cannot set TCP_NODELAY");
  }
  return result;
}

}  // namespace

Descriptor Forwarder::listen_on(const std::string& address) {
  const SocketAddress parsed = parse_address(address);
  Descriptor listener = socket_for(parsed);
  check_errno(bind(listener.get(), &parsed.any, sizeof parsed.local), "cannot bind " + address);
  check_errno(listen(listener.get(), SOMAXCONN), "cannot listen on " + address);
  return listener;
}

Descriptor Forwarder::connect_to(const std::string& address) {
  const SocketAddress parsed = parse_address(address);
  Descriptor connection = socket_for(parsed);
  return connect(connection.get(), &parsed.any, sizeof parsed.local) == 0 ? std::move(connection) : Descriptor();
}

Forwarder::Forwarder(std::string target, const std::string& address)
    : Forwarder(std::move(target), listen_on(address)) {}

Forwarder::Forwarder(std::string target, Descriptor listener)
    : target_(std::move(target)), listener_(std::move(listener)), acceptor_([this] { accept_connections(); }) {}

Forwarder::~Forwarder() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  cut();
  for (Connection& connection : connections_) {
    connection.upstream.join();
    connection.downstream.join();
  }
}

std::string Forwarder::address() const {
  SocketAddress address{};
  socklen_t length = sizeof address;
  check_errno(getsockname(listener_.get(), &address.any, &length), "cannot name the forwarder's socket");
  return address.any.sa_family == AF_UNIX ? std::string("unix:") + address.local.sun_path
                                          : "127.0.0.1:" + std::to_string(ntohs(address.internet.sin_port));
}

void Forwarder::cut() {
  const std::scoped_lock lock(mutex_);
  cut_ = true;
  for (const Connection& connection : connections_) {
    shutdown(connection.client.get(), SHUT_RDWR);
    shutdown(connection.server.get(), SHUT_RDWR);
  }
}

void Forwarder::cut_after(std::uint64_t bytes) { cut_at_ = bytes_forwarded_ + bytes; }

void Forwarder::restore() {
  const std::scoped_lock lock(mutex_);
  cut_ = false;
}

bool Forwarder::is_cut() const {
  const std::scoped_lock lock(mutex_);
  return cut_;
}

void Forwarder::accept_connections() {
  while (Descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const std::scoped_lock lock(mutex_);
    if (Descriptor server = cut_ ? Descriptor() : connect_to(target_)) {
      const int near = client.get();
      const int far = server.get();
      connections_.push_back({std::move(client), std::move(server), std::jthread([=, this] { pass_on(near, far); }),
                              std::jthread([=, this] { pass_on(far, near); })});
    }
  }
}

void Forwarder::pass_on(int from, int to) {
  using Clock = std::chrono::steady_clock;
  std::vector<char> piece(std::size_t{64} << 10);
  std::deque<std::pair<Clock::time_point, std::string>> under_way;
  for (;;) {
    if (!under_way.empty()) {
      const auto& [due, data] = under_way.front();
      const std::int64_t left = std::chrono::nanoseconds(due - Clock::now()).count();
      const timespec patience{left / 1'000'000'000, left % 1'000'000'000};
      if (pollfd source{from, POLLIN, 0}; left <= 0 || ppoll(&source, 1, &patience, nullptr) == 0) {
        if (std::cmp_not_equal(send(to, data.data(), data.size(), MSG_NOSIGNAL), data.size())) {
          break;
        }
        under_way.pop_front();
        continue;
      }
    }
    const ssize_t bytes = TEMP_FAILURE_RETRY(recv(from, piece.data(), piece.size(), 0));
    if (bytes <= 0) {
      break;
    }
    const std::uint64_t total = bytes_forwarded_ += bytes;
    if (std::uint64_t limit = cut_at_; total >= limit && cut_at_.compare_exchange_strong(limit, UINT64_MAX)) {
      cut();
    }
    under_way.emplace_back(Clock::now() + delay_.load(), std::string(piece.data(), bytes));
  }
  shutdown(to, SHUT_RDWR);
}

}  // namespace tandem::test

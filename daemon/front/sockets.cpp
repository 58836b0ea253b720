#include "daemon/front/sockets.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>

#include "support/error.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

using support::check_errno;
using support::Descriptor;

constexpr std::size_t max_host_bytes = 253;

bool is_host(std::string_view host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string_view name = bracketed ? host.substr(1, host.size() - 2) : host;
  const std::string_view punctuation = bracketed ? ":.%" : ".-_";
  return !name.empty() && name.size() <= max_host_bytes && std::all_of(name.begin(), name.end(), [&](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 || punctuation.find(byte) != std::string_view::npos;
  });
}

Descriptor make_socket() {
  return Descriptor(
      check_errno(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot make a socket"));
}

void remove_if_stale(const std::filesystem::path& path, const sockaddr_un& address, const std::string& action) {
  const auto status = std::filesystem::symlink_status(path);
  if (!std::filesystem::exists(status)) {
    return;
  }
  if (!std::filesystem::is_socket(status)) {
    throw std::runtime_error(action + ": a file that is not a socket is in the way");
  }
  const Descriptor trial = make_socket();
  if (connect(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN) {
    throw std::runtime_error(action + ": another process is listening there");
  }
  check_errno(errno == ECONNREFUSED ? unlink(path.c_str()) : -1, action);
}

}  // namespace

std::optional<TcpAddress> TcpAddress::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || !is_host(text.substr(0, colon))) {
    return std::nullopt;
  }
  const std::string_view digits = text.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end()) {
    return std::nullopt;
  }
  return TcpAddress{std::string(text.substr(0, colon)), port};
}

UnixListener::UnixListener(std::filesystem::path path) : path_(std::move(path)), socket_(make_socket()) {
  const std::string action = "cannot listen on " + path_.string();
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path_.native().size() >= sizeof address.sun_path) {
    throw std::runtime_error(
        fmt::format("{}: a socket's path may have at most {} bytes", action, sizeof address.sun_path - 1));
  }
  path_.native().copy(address.sun_path, sizeof address.sun_path);
  remove_if_stale(path_, address, action);

  // Unlike a later chmod, the mask cannot be led to another file.
  const mode_t usual_mask = umask(0111);
  const int bound = bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  umask(usual_mask);
  check_errno(bound, action);
  check_errno(listen(socket_.get(), SOMAXCONN), action);
}

UnixListener::~UnixListener() { unlink(path_.c_str()); }

std::optional<LocalConnection> UnixListener::accept(int flags) {
  const int accepted = accept4(socket_.get(), nullptr, nullptr, flags | SOCK_CLOEXEC);
  if (accepted < 0 && (errno == EAGAIN || errno == ECONNABORTED)) {
    return std::nullopt;
  }
  Descriptor connection(check_errno(accepted, "cannot accept a connection"));
  const ucred peer = support::peer_of(connection);
  return LocalConnection{std::move(connection), peer.uid};
}

}  // namespace tandem::daemon

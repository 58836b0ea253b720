// Addresses, and the Unix sockets on which the daemon listens.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/descriptor.hpp"

namespace tandem::daemon {

/// HOST:PORT, with an IPv6 host in brackets.
struct TcpAddress {
  static std::optional<TcpAddress> parse(std::string_view text);
  [[nodiscard]] std::string text() const { return host + ":" + std::to_string(port); }

  std::string host;
  int port = 0;
};

struct LocalConnection {
  support::Descriptor socket;
  /// As the kernel vouches.
  uid_t user = 0;
};

/// A socket file that anyone who can reach its folder may connect to, and that is removed with this object.
class UnixListener {
 public:
  /// Replaces a socket that nothing listens on. Throws if something does, or if another kind of file is there.
  /// Changes the umask for a moment, so it must be called before any thread starts.
  explicit UnixListener(std::filesystem::path path);
  UnixListener(const UnixListener&) = delete;
  ~UnixListener();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Becomes readable when a connection is waiting.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  /// Never waits. `flags` are as for accept4.
  std::optional<LocalConnection> accept(int flags);

 private:
  std::filesystem::path path_;
  support::Descriptor socket_;
};

}  // namespace tandem::daemon

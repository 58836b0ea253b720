#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace tandem::client {

/// Bounds each connect, send and receive. 0 removes the bound.
inline void set_timeout(const support::Descriptor& socket, time_t seconds) {
  const timeval timeout{.tv_sec = seconds, .tv_usec = 0};
  for (const int direction : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    support::check_errno(setsockopt(socket.get(), SOL_SOCKET, direction, &timeout, sizeof timeout), "setsockopt");
  }
}

/// A stream socket with a time-out of 10 seconds. Throws std::system_error.
inline support::Descriptor connect_unix(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) {
    throw std::system_error(std::make_error_code(std::errc::filename_too_long), "connect");
  }
  path.copy(address.sun_path, path.size());
  support::Descriptor connection(support::check_errno(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  set_timeout(connection, 10);
  support::check_errno(
      TEMP_FAILURE_RETRY(connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)),
      "connect");
  return connection;
}

}  // namespace tandem::client

#include <ws2tcpip.h>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/transport.hpp"

namespace tandem::client {
namespace {

/// TCP_MAXRT, which bounds connecting and which MinGW's headers lack.
constexpr int retransmission_seconds_option = 5;

[[noreturn]] void refuse_local_server(std::string_view cause) {
  refuse(v1::ERROR_CODE_CONNECTION,
         "{}, and no daemon runs on Windows. Get a profile from `tandem user add` on a Linux machine or in WSL 2, and "
         "then run `tandem login FILE` or set TANDEM_PROFILE",
         cause);
}

}  // namespace

std::unique_ptr<Transport> take_handover(const Server& /*server*/, const std::string& /*socket*/,
                                         const v1::LaneKey& /*key*/) {
  refuse_local_server("the job's memory is to be shared");
}

namespace platform {

void map_heap(void* /*address*/, std::size_t /*bytes*/, int /*heap*/, std::size_t /*offset*/) {
  refuse_local_server("the job's memory is to be shared");
}

std::optional<Server> server_of_step() { return std::nullopt; }

Server default_server() { refuse_local_server("no server is set up"); }

void reach_socket(const Server& /*server*/) { refuse_local_server("that is a Unix socket"); }

std::optional<std::filesystem::path> settings_folder() { return environment_variable("APPDATA"); }

PortProbe probe_port(const std::string& host, const std::string& port, std::chrono::seconds patience) {
  WSADATA versions{};
  WSAStartup(MAKEWORD(2, 2), &versions);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); failure != 0) {
    return {.lookup_failure = std::system_category().message(failure)};
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  int failure = WSAEHOSTUNREACH;
  for (const addrinfo* address = found; address != nullptr && failure != 0; address = address->ai_next) {
    const SOCKET connection = socket(address->ai_family, SOCK_STREAM, 0);
    const DWORD seconds = patience.count();
    setsockopt(connection, IPPROTO_TCP, retransmission_seconds_option, reinterpret_cast<const char*>(&seconds),
               sizeof seconds);
    failure = connect(connection, address->ai_addr, static_cast<int>(address->ai_addrlen)) == 0 ? 0 : WSAGetLastError();
    closesocket(connection);
  }
  return {.failure = failure == WSAECONNREFUSED ? std::make_error_code(std::errc::connection_refused)
                                                : std::error_code(failure, std::system_category())};
}

}  // namespace platform
}  // namespace tandem::client

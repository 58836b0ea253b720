#include "support/message_socket.hpp"

#include <fmt/core.h>
#include <google/protobuf/message_lite.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "support/error.hpp"

namespace tandem::support {
namespace {

constexpr std::size_t max_descriptors = 16;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> bytes{};
};

bool peer_has_gone(ssize_t result) { return result == 0 || (result < 0 && (errno == EPIPE || errno == ECONNRESET)); }

bool receive_exactly(int socket, void* data, std::size_t bytes, std::vector<Descriptor>& descriptors) {
  iovec rest{data, bytes};
  while (rest.iov_len > 0) {
    ControlBuffer control;
    msghdr header{};
    header.msg_iov = &rest;
    header.msg_iovlen = 1;
    header.msg_control = control.bytes.data();
    header.msg_controllen = control.bytes.size();
    const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (peer_has_gone(received)) {
      return false;
    }
    check_errno(received, "cannot receive a message");
    for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
      if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
        for (const int number :
             std::span(reinterpret_cast<const int*>(CMSG_DATA(part)), (part->cmsg_len - CMSG_LEN(0)) / sizeof(int))) {
          descriptors.emplace_back(number);
        }
      }
    }
    if (descriptors.size() > max_descriptors) {
      throw std::runtime_error("a message came with too many descriptors");
    }
    rest = {static_cast<char*>(rest.iov_base) + received, rest.iov_len - received};
  }
  return true;
}

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  check_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot create a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

ucred peer_of(const Descriptor& socket) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  check_errno(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes), "cannot identify a socket's peer");
  return peer;
}

bool send_message(int socket, const google::protobuf::MessageLite& message, std::span<const int> descriptors) {
  if (descriptors.size() > max_descriptors) {
    throw std::logic_error("too many descriptors for one message");
  }
  std::string frame(sizeof(std::uint32_t), '\0');
  message.AppendToString(&frame);
  const auto length = static_cast<std::uint32_t>(frame.size() - sizeof(std::uint32_t));
  std::memcpy(frame.data(), &length, sizeof length);

  iovec rest{frame.data(), frame.size()};
  msghdr header{};
  header.msg_iov = &rest;
  header.msg_iovlen = 1;
  ControlBuffer control;
  if (!descriptors.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  while (rest.iov_len > 0) {
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
    if (peer_has_gone(sent)) {
      return false;
    }
    check_errno(sent, "cannot send a message");
    rest = {static_cast<char*>(rest.iov_base) + sent, rest.iov_len - sent};
    header.msg_controllen = 0;
  }
  return true;
}

bool receive_message(int socket, google::protobuf::MessageLite& message, std::size_t max_bytes,
                     std::vector<Descriptor>* descriptors) {
  std::vector<Descriptor> received;
  std::uint32_t length = 0;
  if (!receive_exactly(socket, &length, sizeof length, received)) {
    return false;
  }
  if (length > max_bytes) {
    throw std::runtime_error(fmt::format("a message of {} bytes exceeds the limit of {}", length, max_bytes));
  }
  std::string bytes(length, '\0');
  if (!receive_exactly(socket, bytes.data(), length, received)) {
    return false;
  }
  if (!message.ParseFromString(bytes)) {
    throw std::runtime_error("malformed " + message.GetTypeName());
  }
  if (descriptors != nullptr) {
    *descriptors = std::move(received);
  }
  return true;
}

}  // namespace tandem::support

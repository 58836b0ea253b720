// Protocol Buffers messages, and descriptors with them, over a Unix stream socket. Each message is preceded by its
// length as a 32-bit little-endian number.
#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "support/descriptor.hpp"

namespace google::protobuf {
class MessageLite;
}

namespace tandem::support {

std::pair<Descriptor, Descriptor> socket_pair();

/// The process at the other end of a Unix socket, as it was when they connected. Throws std::system_error.
ucred peer_of(const Descriptor& socket);

/// False if the peer has gone. At most 16 descriptors.
bool send_message(int socket, const google::protobuf::MessageLite& message, std::span<const int> descriptors = {});

/// False if the peer has gone. Throws if the message is malformed or longer than `max_bytes`, or if the socket's own
/// time-out passes. Descriptors that come with it are closed unless `descriptors` takes them.
bool receive_message(int socket, google::protobuf::MessageLite& message, std::size_t max_bytes,
                     std::vector<Descriptor>* descriptors = nullptr);

}  // namespace tandem::support

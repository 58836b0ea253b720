// Messages between the daemon's processes, and from local clients.
#include "support/message_socket.hpp"

#include "tandem/v1/node.pb.h"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  auto [near, far] = support::socket_pair();
  require(std::cmp_equal(write(far.get(), input.data(), input.size()), input.size()));
  far = {};
  for (v1::LaneKey key; support::receive_message(near.get(), key, 256);) {
  }
}

#include "wire/pipe.h"

#include <fmt/core.h>

#include <sycl/ext/tandem/pipe.hpp>

#include "client/cpp/sycl/command_group.hpp"

namespace sycl::detail {
namespace {

[[noreturn]] void refuse_on_host() { fail(errc::invalid, "only kernels can read and write a pipe"); }

}  // namespace

buffer<std::byte> make_pipe(size_t packet_bytes, size_t capacity) {
  if (capacity == 0 || capacity > ::tandem::wire::most_pipe_packets) {
    throw exception(errc::invalid,
                    fmt::format("a pipe holds 1 to {} packets, not {}", ::tandem::wire::most_pipe_packets, capacity));
  }
  const PipeHeader header = ::tandem::wire::empty_pipe(packet_bytes, capacity);
  buffer<PipeHeader> memory((::tandem::wire::allocation_bytes(header) + sizeof header - 1) / sizeof header);
  // A queue of its own, since the program's may be recording.
  queue().submit([&](handler& group) { group.fill(accessor(memory, group, range(1), write_only, no_init), header); });
  return buffer<std::byte>(memory.reinterpret<std::byte, 1>());
}

accessor<std::byte> take_pipe_end(buffer<std::byte> memory, handler& group) {
  if (group.commands().uses(memory.storage())) {
    fail(errc::invalid, "a command group takes one end of a pipe, once: it cannot both read and write the pipe");
  }
  return {memory, group};
}

}  // namespace sycl::detail

extern "C" {

using sycl::detail::refuse_on_host;

std::uint32_t __tandem_pipe_reserve_write(void* /*pipe*/, std::uint32_t /*count*/, std::uint32_t /*packet_bytes*/) {
  refuse_on_host();
}
std::uint32_t __tandem_pipe_reserve_read(void* /*pipe*/, std::uint32_t /*count*/, std::uint32_t /*packet_bytes*/) {
  refuse_on_host();
}
void* __tandem_pipe_packet(void* /*pipe*/, std::uint32_t /*reservation*/, std::uint32_t /*index*/,
                           std::uint32_t /*packet_bytes*/) {
  refuse_on_host();
}
std::uint32_t __tandem_pipe_size(void* /*pipe*/) { refuse_on_host(); }
std::uint32_t __tandem_pipe_capacity(void* /*pipe*/) { refuse_on_host(); }
}

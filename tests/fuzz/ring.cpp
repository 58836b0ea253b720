// Both ends of a ring, while the other process stores what it likes in the shared memory.
#include "wire/ring.hpp"

#include "support/platform/platform.hpp"
#include "tandem/v1/commands.pb.h"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  using namespace std::chrono_literals;
  constexpr std::size_t capacity = 4096;
  static const support::Pages memory = support::looped_memory(capacity);
  wire::RingControl control{};
  wire::Ring ring(control, memory, capacity);
  std::ranges::fill(ring.writable(1, 0ns), std::byte{});

  for (FuzzedDataProvider choices = choices_from(input); choices.remaining_bytes() > 0;) {
    const auto bytes = choices.ConsumeIntegralInRange<std::size_t>(1, capacity / 2);
    switch (choices.ConsumeIntegralInRange(0, 4)) {
      case 0:
        control.published.position = choices.ConsumeIntegral<std::uint64_t>();
        break;
      case 1:
        control.consumed.position = choices.ConsumeIntegral<std::uint64_t>();
        break;
      case 2: {
        const auto space = ring.writable(bytes, 0ns);
        require(space.size() <= capacity);
        ring.publish(choices.ConsumeData(space.data(), std::min(bytes, space.size())));
        break;
      }
      case 3: {
        const auto arrived = ring.readable(bytes, 0ns);
        require(arrived.size() <= capacity);
        ring.consume(arrived.size());
        break;
      }
      default:
        // Closed first, so that it never waits.
        ring.close();
        for (v1::Command command; ring.read_message(command);) {
        }
        return;
    }
  }
}

#include "daemon/devices/gpu/fill.hpp"

#include <algorithm>

namespace tandem::daemon::gpu {
namespace {

/// Uses the driver's fill if the pattern is one Word over and over.
template <typename Word>
bool fill_with_words(int (*fill)(DeviceAddress, Word, std::size_t, StreamHandle), StreamHandle stream,
                     DeviceAddress destination, std::size_t bytes, std::string_view pattern) {
  if (destination % sizeof(Word) != 0 || pattern.size() % sizeof(Word) != 0 ||
      !pattern.starts_with(pattern.substr(sizeof(Word)))) {
    return false;
  }
  Word word = 0;
  pattern.copy(reinterpret_cast<char*>(&word), sizeof word);
  check(fill(destination, word, bytes / sizeof(Word), stream), "fill GPU memory");
  return true;
}

}  // namespace

void enqueue_fill(Context& context, Batch& batch, DeviceAddress destination, std::size_t bytes,
                  std::string_view pattern) {
  if (bytes == 0 || fill_with_words(batch.driver->fill_32, batch.stream, destination, bytes, pattern) ||
      fill_with_words(batch.driver->fill_8, batch.stream, destination, bytes, pattern) ||
      fill_with_words(batch.driver->fill_16, batch.stream, destination, bytes, pattern)) {
    return;
  }

  // Upload a stretch of patterns, then double what is there until it is enough.
  constexpr std::size_t seed_bytes = std::size_t{64} << 10;
  std::size_t filled = std::min(bytes, std::max<std::size_t>(seed_bytes / pattern.size(), 1) * pattern.size());
  const std::shared_ptr<char> seed = context.pinned(filled);
  batch.held.push_back(seed);
  for (std::size_t offset = 0; offset < filled; offset += pattern.size()) {
    pattern.copy(seed.get() + offset, filled - offset);
  }
  check(batch.driver->copy_to_device(destination, seed.get(), filled, batch.stream), "fill GPU memory");
  while (filled < bytes) {
    const std::size_t more = std::min(filled, bytes - filled);
    check(batch.driver->copy(destination + filled, destination, more, batch.stream), "fill GPU memory");
    filled += more;
  }
}

}  // namespace tandem::daemon::gpu

#include "support/stream_copy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <random>
#include <vector>

namespace tandem::support {
namespace {

/// Copies in random pieces that leave a byte out between them, and checks each as soon as the call returns.
bool copies_exactly(std::uint64_t seed) {
  std::mt19937 random(seed);
  std::vector<char> source(std::size_t{24} << 20);
  for (std::size_t index = 0; index < source.size(); index += 61) {
    source[index] = static_cast<char>(random());
  }
  std::vector<char> destination(source.size() + 1, 'x');
  for (std::size_t offset = 0; offset < source.size();) {
    const std::size_t bytes = std::min<std::size_t>(random() % 600'000, source.size() - offset);
    stream_copy(&destination[offset], &source[offset], bytes, bytes % 2 == 0 ? Stores::cached : Stores::past_cache, 3);
    if (!std::equal(&source[offset], source.data() + offset + bytes, &destination[offset]) ||
        destination[offset + bytes] != 'x') {
      return false;
    }
    offset += bytes + 1;
  }
  return true;
}

TEST(StreamCopy, CopiesExactlyItsBytesForSeveralCallersAtOnce) {
  std::future<bool> other = std::async(std::launch::async, copies_exactly, 1);
  EXPECT_TRUE(copies_exactly(2));
  EXPECT_TRUE(other.get());
  EXPECT_TRUE(copies_exactly(3));
}

}  // namespace
}  // namespace tandem::support

#include "wire/twin.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "support/mapping.hpp"

// That one test races on purpose, as a program may with the comparison of its memory, and checks that nothing is lost.
// NOLINTNEXTLINE(bugprone-reserved-identifier): ThreadSanitizer looks for this name.
extern "C" const char* __tsan_default_suppressions() { return "race:WritesDuringAComparisonOrBesideAPatchAreNotLost"; }

namespace tandem::wire {
namespace {

constexpr std::size_t bytes = 300'001;

/// One side's copy of an allocation.
struct Side {
  explicit Side(Twin::Instructions instructions) : twin(address(), bytes, instructions) {}

  [[nodiscard]] std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(memory.data()); }
  [[nodiscard]] std::vector<std::byte> content() const { return {memory.data(), memory.data() + bytes}; }

  /// Returns how many bytes the patches held.
  std::size_t send_to(Side& other, std::size_t begin = 0, std::size_t end = bytes) {
    Patches patches;
    std::size_t sent = 0;
    const auto deliver = [&] {
      for (v1::Patch& patch : patches) {
        patch.set_address(patch.address() - address() + other.address());
        ASSERT_TRUE(other.twin.fits(patch));
        other.twin.apply(patch);
        sent += patch.data().size();
      }
    };
    PatchWriter(patches, deliver).add_changes(twin, address() + begin, address() + end);
    deliver();
    return sent;
  }

  support::Mapping memory{nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS};
  Twin twin;
};

class Twins : public testing::Test {
 protected:
  Side first{Twin::Instructions::fastest};
  Side second{Twin::Instructions::baseline};
};

TEST_F(Twins, ExactlyTheChangedBytesTravelAndAreMerged) {
  std::mt19937 random(1);
  std::vector<std::byte> model(bytes);
  for (int round = 0; round < 60; ++round) {
    std::array<std::size_t, 2> changed{};
    const std::size_t begin = random() % bytes;
    const std::size_t end = std::min(bytes, begin + (std::size_t{1} << random() % 19));
    const std::size_t longest_gap = std::size_t{1} << random() % 14;
    for (std::size_t at = begin; at < end; at += 1 + random() % longest_gap) {
      const std::size_t side = round % 3 < 2 ? round % 3 : random() % 2;
      model[at] ^= static_cast<std::byte>(1 + random() % 255);
      (side == 0 ? first : second).memory.data()[at] = model[at];
      ++changed[side];
    }
    EXPECT_EQ(first.send_to(second, begin, end), changed[0]);
    EXPECT_EQ(second.send_to(first, begin, end), changed[1]);
    EXPECT_EQ(first.send_to(second) + second.send_to(first), 0);
    ASSERT_TRUE(first.content() == model && second.content() == model) << "round " << round;
  }
}

TEST_F(Twins, WritesDuringAComparisonOrBesideAPatchAreNotLost) {
  for (const auto& [busy, other] : {std::pair(&first, &second), std::pair(&second, &first)}) {
    constexpr std::size_t contested = 8192;
    std::atomic<bool> stop = false;
    std::fill_n(busy->memory.data(), contested, std::byte{0});
    busy->send_to(*other);
    unsigned char increments = 0;
    std::thread writer([&, memory = reinterpret_cast<volatile unsigned char*>(busy->memory.data())] {
      for (; !stop; ++increments) {
        for (std::size_t at = 0; at < contested; at += 2) {
          memory[at] = memory[at] + 1;
        }
      }
    });
    constexpr int rounds = 300;
    for (int round = 1; round <= rounds; ++round) {
      for (std::size_t at = 1; at < contested; at += 2) {
        other->memory.data()[at] = static_cast<std::byte>(round);
      }
      other->send_to(*busy, 0, contested);
      busy->send_to(*other, 0, contested);
    }
    stop = true;
    writer.join();
    busy->send_to(*other);
    EXPECT_TRUE(busy->content() == other->content());
    for (std::size_t at = 0; at < contested; ++at) {
      ASSERT_EQ(other->memory.data()[at], static_cast<std::byte>(at % 2 == 0 ? increments : rounds)) << at;
    }
  }
}

TEST_F(Twins, APatchMustFit) {
  const auto fits = [&](std::uint64_t offset, const std::vector<std::uint64_t>& masks, const std::string& data) {
    v1::Patch patch;
    patch.set_address(first.address() + offset);
    patch.mutable_masks()->Add(masks.begin(), masks.end());
    patch.set_data(data);
    return first.twin.fits(patch);
  };
  constexpr std::uint64_t last_block = bytes / Twin::block_bytes * Twin::block_bytes;
  EXPECT_TRUE(fits(last_block - 64, {6, 1}, "abc"));
  EXPECT_FALSE(fits(last_block, {6, 1}, "abc"));
  EXPECT_FALSE(fits(-std::uint64_t{64}, {0, 1}, "a"));
  EXPECT_FALSE(fits(1, {1}, "a"));
  EXPECT_FALSE(fits(0, {3}, "a"));
  EXPECT_FALSE(fits(0, {1}, "ab"));
}

}  // namespace
}  // namespace tandem::wire

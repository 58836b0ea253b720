// The parts of the client core that need no server.
#include <gtest/gtest.h>

#include <latch>
#include <numeric>
#include <random>

#include "client/cpp/core/address_space.hpp"
#include "client/cpp/core/region.hpp"
#include "client/cpp/core/task_pool.hpp"
#include "client/cpp/core/text.hpp"

namespace tandem::client {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

TEST(FreeRanges, RandomUseNeverOverlapsAndLeavesOneRange) {
  constexpr std::size_t total = 4096;
  std::mt19937_64 random(1);
  FreeRanges ranges;
  ranges.give(0, total);
  std::vector<bool> used(total);
  std::vector<std::pair<std::uintptr_t, std::size_t>> taken;
  const auto give_one = [&] {
    std::swap(taken[random() % taken.size()], taken.back());
    const auto [start, bytes] = taken.back();
    taken.pop_back();
    std::fill_n(used.begin() + start, bytes, false);
    ranges.give(start, bytes);
  };
  for (int step = 0; step < 20'000; ++step) {
    const std::size_t bytes = 1 + random() % 100;
    const std::size_t alignment = std::size_t{1} << random() % 6;
    if (const auto start = ranges.take(bytes, alignment)) {
      ASSERT_EQ(*start % alignment, 0);
      ASSERT_LE(*start + bytes, total);
      ASSERT_EQ(std::count(used.begin() + *start, used.begin() + *start + bytes, true), 0);
      std::fill_n(used.begin() + *start, bytes, true);
      taken.emplace_back(*start, bytes);
    }
    if (!taken.empty() && random() % 5 < 3) {
      give_one();
    }
  }
  while (!taken.empty()) {
    give_one();
  }
  EXPECT_EQ(ranges.take(total, 1), 0);
}

TEST(AddressSpace, AllocationsAreAlignedAndApart) {
  AddressSpace addresses;
  addresses.set_credit(64 * mebibyte);
  auto* first = static_cast<std::byte*>(addresses.allocate(4096, v1::MEMORY_KIND_DEVICE, 0));
  auto* second = static_cast<std::byte*>(addresses.allocate(10, v1::MEMORY_KIND_BUFFER, 0));
  EXPECT_GE(second - first, 2 * 4096);
  EXPECT_EQ(addresses.find(second + 9)->address, second);
  EXPECT_FALSE(addresses.find(second + 10));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(addresses.allocate(1, v1::MEMORY_KIND_BUFFER, 1 << 30)) % (1 << 30), 0);
  EXPECT_THROW(addresses.allocate(1, v1::MEMORY_KIND_BUFFER, 3), Error);
  EXPECT_THROW(addresses.check_inside(second + 5, 6, "it"), Error);
  EXPECT_THROW(addresses.check_inside(second + 5, SIZE_MAX, "it"), Error);
  EXPECT_THROW(addresses.retire(second + 1), Error);
}

TEST(AddressSpace, CreditAndAddressesReturnOnlyOnceReclaimed) {
  AddressSpace addresses;
  addresses.set_credit(4 * mebibyte);
  EXPECT_THROW(addresses.allocate(SIZE_MAX, v1::MEMORY_KIND_BUFFER, 0), Error);
  void* address = addresses.allocate(3 * mebibyte, v1::MEMORY_KIND_BUFFER, 0);
  EXPECT_THROW(addresses.allocate(3 * mebibyte, v1::MEMORY_KIND_BUFFER, 0), Error);
  const Allocation retired = addresses.retire(address);
  EXPECT_FALSE(addresses.find(address));
  EXPECT_THROW(addresses.retire(address), Error);
  EXPECT_EQ(addresses.allocate(3 * mebibyte, v1::MEMORY_KIND_BUFFER, 0), nullptr);
  addresses.reclaim(retired);
  EXPECT_EQ(addresses.allocate(3 * mebibyte, v1::MEMORY_KIND_BUFFER, 0), address);
}

TEST(Region, GathersItsRowsWhereverTheyAreCut) {
  std::array<std::uint8_t, 64> memory{};
  std::iota(memory.begin(), memory.end(), 0);
  const Region region = Region::source_of(
      {.source = &memory[1], .row_bytes = 3, .rows = 2, .slices = 2, .source_row_pitch = 5, .source_slice_pitch = 20});
  EXPECT_EQ(region.extent().size(), 28);
  for (std::size_t cut = 0; cut <= region.bytes(); ++cut) {
    std::vector<std::uint8_t> packed(region.bytes());
    region.gather(0, std::as_writable_bytes(std::span(packed)).first(cut));
    region.gather(cut, std::as_writable_bytes(std::span(packed)).subspan(cut));
    EXPECT_EQ(packed, (std::vector<std::uint8_t>{1, 2, 3, 6, 7, 8, 21, 22, 23, 26, 27, 28}));
  }
}

TEST(Region, ImpossibleShapesAreRefused) {
  const char byte = 0;
  EXPECT_THROW(Region::source_of({.row_bytes = 1}), Error);
  EXPECT_THROW(Region::source_of({.source = &byte, .row_bytes = SIZE_MAX}), Error);
  EXPECT_THROW(Region::source_of({.source = &byte, .row_bytes = 1ULL << 32, .rows = 1ULL << 32}), Error);
  EXPECT_THROW(Region::source_of({.source = &byte, .row_bytes = 4, .rows = 2, .source_row_pitch = 3}), Error);
  EXPECT_THROW(Region::source_of({.source = &byte, .row_bytes = 4, .rows = 2, .slices = 2, .source_slice_pitch = 7}),
               Error);
}

TEST(TaskPool, GrowsForTasksThatWaitForEachOther) {
  constexpr int tasks = 40;
  std::latch all_running(tasks);
  std::atomic<int> finished = 0;
  TaskPool pool;
  for (int task = 0; task < tasks; ++task) {
    pool.post([&] {
      all_running.arrive_and_wait();
      ++finished;
    });
  }
  pool.drain();
  EXPECT_EQ(finished, tasks);
}

TEST(Text, OnlyBytesThatAreNotUtf8AreReplaced) {
  EXPECT_EQ(as_utf8("größe"), "größe");
  EXPECT_EQ(as_utf8("gr\xF6\xDF"
                    "e \xE2\x82"),
            "gr??e ??");
}

}  // namespace
}  // namespace tandem::client

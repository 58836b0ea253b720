// What every device with a memory of its own must do with it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <random>

#include "support/descriptor.hpp"
#include "support/mapping.hpp"
#include "tests/gpu/rig.hpp"

namespace tandem::test {
namespace {

using Bytes = std::vector<char>;

class OwnMemory : public testing::TestWithParam<daemon::ProbedDevice> {
 protected:
  void TearDown() override {
    rig_.reset();
    if (GetParam().library() == stand_in_library(5)) {
      EXPECT_THAT(control_of(GetParam().library()).take_complaints(), testing::IsEmpty());
    }
  }

  /// As often small as large.
  std::size_t random_size(std::size_t limit) {
    return 1 + random_() % std::max<std::size_t>(limit >> random_() % 24, 1);
  }

  Bytes random_bytes(std::size_t count) {
    static const Bytes stock = [] {
      std::vector<std::uint64_t> words(3 << 20);
      std::ranges::generate(words, std::mt19937_64());
      return Bytes(reinterpret_cast<char*>(words.data()), reinterpret_cast<char*>(words.data() + words.size()));
    }();
    const auto first = stock.begin() + random_() % (stock.size() - count);
    return {first, first + count};
  }

  std::optional<Rig> rig_{GetParam()};
  std::mt19937_64 random_{7};
};

TEST_P(OwnMemory, IsZeroedAndAlignedAlsoWhenReused) {
  for (const std::size_t bytes : {1, 1, 5000, 5000, 3 << 20, 3 << 20}) {
    const daemon::Mapping block = rig_->allocate(bytes);
    EXPECT_EQ(block.device_address % 256, 0U);
    EXPECT_TRUE(rig_->read<char>(block) == Bytes(bytes));
    rig_->write(block.device_address, random_bytes(bytes).data(), bytes);
    rig_->memory().release(block.device_address);
  }
}

TEST_P(OwnMemory, RefusesMoreThanItHas) {
  EXPECT_THROW(rig_->allocate(GetParam().info().memory_bytes() + 1), daemon::OutOfDeviceMemory);
  EXPECT_THROW(rig_->allocate(SIZE_MAX), daemon::OutOfDeviceMemory);
  EXPECT_EQ(rig_->read<int>(rig_->allocate(std::vector{5})).at(0), 5);
}

TEST_P(OwnMemory, RandomOperationsAtOnceMatchAModel) {
  constexpr std::size_t half = 3 << 20;
  struct Region {
    daemon::Mapping mapping;
    Bytes model = Bytes(2 * half);
    Bytes sent = {};
  };
  std::vector<Region> regions;
  regions.reserve(5);
  while (regions.size() < regions.capacity()) {
    regions.push_back({rig_->allocate(2 * half)});
  }
  for (int round = 0; round < 40; ++round) {
    std::vector<Pending> pending(regions.size());
    for (std::size_t index = 0; index < regions.size(); ++index) {
      Region& region = regions[index];
      const daemon::DeviceAddress base = region.mapping.device_address;
      const std::size_t offset = random_() % 2 == 0 ? 4 * (random_() % 64) : random_() % 256;
      std::size_t bytes = random_size(half - 256);
      char* model = region.model.data();
      switch (random_() % 3) {
        case 0:
          region.sent = random_bytes(2 * bytes);
          std::memcpy(model + offset, region.sent.data(), 2 * bytes);
          rig_->memory().upload(base + offset, region.sent.data(), 2 * bytes, pending[index].completion());
          break;
        case 1:
          std::memcpy(model + half, model + offset, bytes);
          rig_->device().copy(base + half, base + offset, bytes, pending[index].completion());
          break;
        default:
          const Bytes unit = random_bytes(std::array{1, 2, 3, 4, 12, 128, 70'001}.at(random_() % 7));
          std::string pattern;
          for (std::size_t repeats = 1 << random_() % 3; repeats > 0; --repeats) {
            pattern.append(unit.begin(), unit.end());
          }
          bytes = (bytes / pattern.size() + 1) * pattern.size();
          for (std::size_t done = 0; done < bytes; done += pattern.size()) {
            pattern.copy(model + offset + done, pattern.size());
          }
          rig_->device().fill(base + offset, bytes, pattern, pending[index].completion());
      }
    }
    std::ranges::for_each(pending, &Pending::expect_success);
    for (const Region& region : regions) {
      ASSERT_TRUE(rig_->read<char>(region.mapping) == region.model) << "round " << round;
    }
  }
}

TEST_P(OwnMemory, TakesManySmallTransfersAtOnce) {
  std::vector<int> values(500);
  std::ranges::generate(values, std::ref(random_));
  const daemon::Mapping block = rig_->allocate(values.size() * sizeof(int));
  std::vector<Pending> pending(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    rig_->memory().upload(block.device_address + index * sizeof(int), &values[index], sizeof(int),
                          pending[index].completion());
  }
  std::ranges::for_each(pending, &Pending::expect_success);
  EXPECT_EQ(rig_->read<int>(block), values);
}

TEST_P(OwnMemory, ACompletionMayStartTheNextOperation) {
  const Bytes sent = random_bytes(5 << 20);
  Bytes received(sent.size());
  const daemon::DeviceAddress address = rig_->memory().allocate(sent.size());
  Pending pending;
  rig_->memory().upload(address, sent.data(), sent.size(), [&](const daemon::Outcome&) {
    rig_->memory().download(received.data(), address, received.size(), pending.completion());
  });
  pending.expect_success();
  EXPECT_TRUE(received == sent);
}

TEST_P(OwnMemory, ReachesMappedHostMemoryInPlace) {
  constexpr std::size_t bytes = 8192;
  const support::Mapping host(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                              support::sealed_memory("test", bytes).get());
  for (const char* pattern : {"a", "bcde"}) {
    const daemon::DeviceAddress address = rig_->memory().map_host(host.data(), bytes);
    Pending pending;
    rig_->device().fill(address + 4096, 4096, pattern, pending.completion());
    pending.expect_success();
    EXPECT_EQ(static_cast<char>(host.data()[4096]), pattern[0]);
    rig_->memory().unmap_host(host.data());
  }
}

std::vector<daemon::ProbedDevice> devices() {
  std::vector<daemon::ProbedDevice> all = devices_that_run_kernels();
  all.push_back(probe_hip({stand_in_library(5)}).devices(1));
  return all;
}

INSTANTIATE_TEST_SUITE_P(, OwnMemory, testing::ValuesIn(devices()),
                         [](const auto& info) { return info.param.info().driver() + std::to_string(info.index); });

}  // namespace
}  // namespace tandem::test

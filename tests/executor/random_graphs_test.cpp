// The executor on a CPU and two test devices, each with a memory of its own.
#include <gtest/gtest.h>

#include "tests/executor/random_graph.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uint32_t node_device = 0;
constexpr std::uint32_t listed_devices = 4;

class SeveralDevices : public testing::Test, protected Rig {
 protected:
  SeveralDevices() : Rig(2) {}
};

TEST_F(SeveralDevices, TheNodeDeviceComesFirstWithTheLimitsThatAllShare) {
  ASSERT_EQ(probed().devices_size(), listed_devices);
  const v1::Device& node = probed().devices(node_device).info();
  EXPECT_EQ(node.kind(), v1::DEVICE_KIND_NODE);
  for (std::uint32_t index = 1; index < listed_devices; ++index) {
    const v1::Device& member = probed().devices(index).info();
    EXPECT_EQ(member.index(), index);
    EXPECT_LE(node.max_group_size(), member.max_group_size());
    EXPECT_LE(node.local_memory_bytes(), member.local_memory_bytes());
  }
}

TEST_F(SeveralDevices, AListBuiltOnOneDeviceIsWalkedOnAnother) {
  const std::string link = "typedef struct Link { global struct Link* next; long value; } Link;";
  const auto prepend = kernel(
      link +
      "kernel void k(global Link* link, global Link* next, long value) { link->next = next; link->value = value; }");
  const auto walk = kernel(
      link +
      "kernel void k(global uint* sum, global Link* at) { *sum = 0; for (; at; at = at->next) *sum += at->value; }");
  std::uint64_t head = 0;
  for (std::uint64_t value = 1; value <= 10; ++value) {
    const auto added = allocate(16, value % 3 == 0 ? v1::MEMORY_KIND_SHARED : v1::MEMORY_KIND_DEVICE);
    then(Step::launch(prepend, {added, std::exchange(head, added), value}, {1}).on(2));
  }
  const auto sum = allocate(4);
  for (const std::uint32_t device : {3, 1}) {
    const auto walked = then(Step::launch(walk, {sum, head}, {1}).on(device).timed());
    EXPECT_EQ(read(sum, 4), bytes_of(Words{55}));
    EXPECT_EQ(timing(walked).device(), device);
  }
}

TEST_F(SeveralDevices, RandomGraphsGiveTheResultOfRunningNodesOneByOne) {
  const RandomGraph::Kernels kernels(*this);
  for (unsigned seed = 1000; seed < 1020; ++seed) {
    ASSERT_NO_FATAL_FAILURE(RandomGraph(*this, kernels, seed, {0, 1, 2, 3}).check()) << "seed " << seed;
  }
  for (std::uint32_t device = 1; device < listed_devices; ++device) {
    EXPECT_GT(status().devices[device].kernels_launched, 0);
  }
}

}  // namespace
}  // namespace tandem::daemon

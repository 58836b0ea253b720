// Where workers, shares and pages go on EPYC machines.
#include <gmock/gmock.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include <algorithm>
#include <random>
#include <set>

#include "daemon/devices/cpu/page_homes.hpp"
#include "support/mapping.hpp"

namespace tandem::daemon {
namespace {

struct Model {
  const char* name;
  const char* topology;
  /// In a package, a NUMA node, an L3 cache and a core.
  std::array<std::size_t, 4> threads;
  std::size_t nodes;
};

class Epyc : public testing::TestWithParam<Model> {
 protected:
  const Machine machine_ = read_topology(GetParam().topology);
  const Team team_{machine_.processors};
};

INSTANTIATE_TEST_SUITE_P(, Epyc,
                         testing::Values(Model{"7551P", "package:1 numa:4 l3:2 core:4 pu:2", {64, 16, 8, 2}, 4},
                                         Model{
                                             "TwoTurins", "package:2 numa:1 l3:16 core:8 pu:2", {256, 256, 16, 2}, 2}),
                         [](const testing::TestParamInfo<Model>& model) { return model.param.name; });

TEST_P(Epyc, TheFirstWorkersGetWholeCoresThatShareACache) {
  std::set<std::uint32_t> cores;
  for (std::size_t worker = 0; worker < team_.size() / 2; ++worker) {
    cores.insert(team_.processors[worker].domains[3]);
    EXPECT_EQ(team_.processors[worker].domains[2], worker / (GetParam().threads[2] / 2));
  }
  EXPECT_EQ(cores.size(), team_.size() / 2);
}

TEST_P(Epyc, EachDomainHasOneRunOfShares) {
  ASSERT_EQ(std::set(team_.share_order.begin(), team_.share_order.end()).size(), team_.size());
  for (std::size_t level = 0; level < GetParam().threads.size(); ++level) {
    for (std::size_t share = 0; share < team_.size(); ++share) {
      ASSERT_EQ(team_.processors[team_.share_order[share]].domains[level], share / GetParam().threads[level]);
    }
  }
}

TEST_P(Epyc, WorkersStealNearestFirst) {
  for (std::size_t worker = 0; worker < team_.size(); ++worker) {
    EXPECT_EQ(team_.neighbours[worker][0], worker);
    for (std::size_t level = 0; level < GetParam().threads.size(); ++level) {
      for (std::size_t place = 0; place < GetParam().threads[level]; ++place) {
        ASSERT_EQ(team_.processors[team_.neighbours[worker][place]].domains[level],
                  team_.processors[worker].domains[level]);
      }
    }
  }
}

TEST_P(Epyc, PagesLieOnTheNodeOfTheirShareUnderAnyGrant) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20; ++round) {
    std::vector<Processor> granted;
    std::ranges::sample(machine_.processors, std::back_inserter(granted),
                        static_cast<std::ptrdiff_t>(team_.size() - round * team_.size() / 25), random);
    const Team team(granted);
    const std::uint64_t begin = random() % 100'000 * 4096;
    const scheduler::Range pages{begin, begin + (4096 + random() % 1'000'000) * 4096};
    const std::vector<PageHome> homes = page_homes(team, pages);
    ASSERT_GT(homes.size(), 1);
    ASSERT_LE(homes.size(), GetParam().nodes);
    EXPECT_EQ(homes.front().pages.begin, pages.begin);
    EXPECT_EQ(homes.back().pages.end, pages.end);
    for (std::size_t index = 1; index < homes.size(); ++index) {
      EXPECT_EQ(homes[index].pages.begin, homes[index - 1].pages.end);
      EXPECT_EQ(homes[index].pages.begin % huge_page_bytes, 0);
    }
    for (std::size_t share = 0; share < team.size(); ++share) {
      const std::uint32_t node = team.processors[team.share_order[share]].numa_node();
      const auto home = std::ranges::find(homes, node, &PageHome::numa_node);
      ASSERT_NE(home, homes.end());
      EXPECT_LE(home->pages.begin, begin + pages.size() * share / team.size() + huge_page_bytes / 2);
      EXPECT_GE(home->pages.end + huge_page_bytes / 2, begin + pages.size() * (share + 1) / team.size());
    }
  }
}

TEST_P(Epyc, SmallAllocationsAndTeamsOnOneNodeAreLeftAlone) {
  EXPECT_THAT(page_homes(team_, {0, huge_page_bytes}), testing::IsEmpty());
  const Team one_cache({machine_.processors.begin(), machine_.processors.begin() + 8});
  EXPECT_THAT(page_homes(one_cache, {0, 1000 * huge_page_bytes}), testing::IsEmpty());
}

TEST(PageHomes, LinuxIsToldThePreferredNode) {
  const support::Mapping memory(nullptr, huge_page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  const auto begin = reinterpret_cast<std::uint64_t>(memory.data());
  const std::uint32_t node = usable_processors().front().numa_node();
  prefer({{begin, begin + memory.size()}, node});
  int policy = 0;
  std::array<std::uint64_t, 16> mask{};
  if (syscall(SYS_get_mempolicy, &policy, mask.data(), 1024UL, begin, long{MPOL_F_ADDR}) != 0) {
    GTEST_SKIP() << "memory policies are not available here";
  }
  EXPECT_EQ(policy, MPOL_PREFERRED);
  EXPECT_EQ(mask.at(node / 64), std::uint64_t{1} << node % 64);
}

}  // namespace
}  // namespace tandem::daemon

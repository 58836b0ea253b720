// Kernels with translated addresses, on the test device and on any real GPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "support/descriptor.hpp"
#include "support/mapping.hpp"
#include "tests/gpu/rig.hpp"

namespace tandem::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Address = std::uint64_t;

kernels::Geometry line(std::uint64_t items) { return {.global_size = {items, 1, 1}}; }

class Kernels : public testing::TestWithParam<daemon::ProbedDevice> {
 protected:
  /// That back end reaches few allocations through stored pointers, which must lead to global memory.
  static bool through_opencl() { return GetParam().info().driver() == "opencl"; }

  void run(const std::string& source, std::string arguments, const kernels::Geometry& geometry = {}) {
    rig_.run(rig_.whole(opencl_kernel(source), std::move(arguments), geometry));
  }

  Rig rig_{GetParam()};
  std::mt19937_64 random_{11};
};

TEST_P(Kernels, SeeTheJobsValueOfEveryPointer) {
  const daemon::Mapping data = rig_.allocate(std::vector{1, 2, 3});
  const daemon::Mapping out = rig_.allocate(5 * sizeof(Address));
  run(R"(kernel void k(global ulong* out, global int* data, global int* null, ulong address) {
           out[0] = (ulong)(data + 1);
           ((global int* global*)out)[1] = data + data[1];
           out[2] = data == (global int*)address;
           out[3] = null ? *null : 7;
           out[4] = *(global int*)(address + 8);
         })",
      pack(out.address, data.address, Address{0}, data.address));
  EXPECT_THAT(rig_.read<Address>(out), ElementsAre(data.address + 4, data.address + 8, 1, 7, 3));
}

TEST_P(Kernels, TakePointersIntoAndJustOutsideAnAllocation) {
  rig_.allocate(4096);
  const daemon::Mapping data = rig_.allocate(std::vector(1024, 5));
  const daemon::Mapping stored = rig_.allocate(std::vector{data.address + data.bytes, data.address - 4});
  run(R"(kernel void k(global int* middle, global int* end, global int* before, global int* global* stored) {
           *middle = end[-1] + before[1] + stored[0][-1] + stored[1][1];
         })",
      pack(data.address + 40, data.address + data.bytes, data.address - 4, stored.address));
  EXPECT_EQ(rig_.read<int>(data).at(10), 20);
}

TEST_P(Kernels, WalkRandomListsWhileAllocationsComeAndGo) {
  const Kernel walk = opencl_kernel(R"(
    typedef struct Node { global struct Node* next; long value; } Node;
    kernel void k(global long* sums, global Node* global* heads) {
      long sum = 0;
      for (global Node* node = heads[get_global_id(0)]; node; node = node->next) sum += node->value;
      sums[get_global_id(0)] = sum;
    })");
  std::vector<Address> heads{0};
  std::vector<std::int64_t> sums{0};
  for (const std::size_t nodes : {0, 1, 2, 5, through_opencl() ? 6 : 70}) {
    while (heads.size() <= nodes) {
      const std::size_t next = random_() % heads.size();
      const Address value = random_() % 1000;
      heads.push_back(rig_.allocate(std::vector{heads[next], value}).address);
      sums.push_back(sums[next] + static_cast<std::int64_t>(value));
    }
    const daemon::Mapping out = rig_.allocate(sums.size() * sizeof sums[0]);
    const daemon::Mapping in = rig_.allocate(heads);
    rig_.run(rig_.whole(walk, pack(out.address, in.address), line(heads.size())));
    EXPECT_EQ(rig_.read<std::int64_t>(out), sums);
  }
}

TEST_P(Kernels, LeavePrivateLocalAndConstantAddressesAlone) {
  const daemon::Mapping data = rig_.allocate(std::vector{0, 1, 2, 100});
  const daemon::Mapping out = rig_.allocate(4 * sizeof(int));
  const std::string names = through_opencl() ? "constant char names[][2]" : "constant char* constant names[]";
  const Kernel kernel = opencl_kernel(names + R"( = {"a", "b", "c"};
    kernel void k(global int* out, global int* data) {
      local int shared[4];
      int own[4] = {10, 20, 30, data[3] + 1};
      shared[3] = 102;
      int* volatile any[3] = {data, own, shared};
      for (int i = 0; i < 3; i++) out[i] = any[data[i]][3];
      out[3] = names[data[2]][0];
    })");
  Pending launch = rig_.start(rig_.whole(kernel, pack(out.address, data.address)));
  if (through_opencl()) {
    EXPECT_THAT(launch.wait().message, testing::HasSubstr("private or local memory cannot be stored"));
    return;
  }
  launch.expect_success();
  EXPECT_THAT(rig_.read<int>(out), ElementsAre(100, 101, 102, 'c'));
}

TEST_P(Kernels, FindThatTheFirstLocalAddressIsNotNull) {
  const daemon::Mapping data = rig_.allocate(std::vector{0});
  run("kernel void k(global int* data) { local int shared[4]; local int* p = shared + *data; *data = p ? 7 : 9; }",
      pack(data.address));
  EXPECT_THAT(rig_.read<int>(data), ElementsAre(7));
}

TEST_P(Kernels, ReadConstantTables) {
  const daemon::Mapping data = rig_.allocate(std::vector{2});
  run(R"(constant char names[][2] = {"a", "b", "c"}; kernel void k(global int* data) { *data = names[*data][0]; })",
      pack(data.address));
  EXPECT_THAT(rig_.read<int>(data), ElementsAre('c'));
}

TEST_P(Kernels, SwapPointersCopyStructuresAndUpdateAtomically) {
  const daemon::Mapping first = rig_.allocate(std::vector(64 * 33, 1));
  const daemon::Mapping second = rig_.allocate(first.bytes);
  const daemon::Mapping count = rig_.allocate(sizeof(int));
  const daemon::Mapping indirect = rig_.allocate(std::vector{count.address});
  run(R"(typedef struct { int values[33]; } Row;
         kernel void k(global Row* from, global Row* to, global int* global* count, int steps) {
           size_t i = get_global_id(0);
           for (int step = 0; step < steps; step++) {
             to[i] = from[i];
             for (int j = 0; j < 33; j++) to[i].values[j]++;
             global Row* other = from; from = to; to = other;
           }
           atomic_add(*count, from[i].values[32]);
         })",
      pack(first.address, second.address, indirect.address, 3), line(64));
  EXPECT_THAT(rig_.read<int>(first), Each(3));
  EXPECT_THAT(rig_.read<int>(second), Each(4));
  EXPECT_THAT(rig_.read<int>(count), ElementsAre(64 * 4));
}

TEST_P(Kernels, TakeMorePointersThanTheLaunchTranslates) {
  if (through_opencl()) {
    GTEST_SKIP() << "SPIR-V allows fewer parameters";
  }
  std::array<Address, 150> pointers{};
  std::string sum = "0";
  for (std::size_t index = 0; index < pointers.size(); ++index) {
    pointers.at(index) = rig_.allocate(std::vector{static_cast<int>(index)}).address;
    sum += " + *many.p[" + std::to_string(index) + "]";
  }
  const daemon::Mapping out = rig_.allocate(sizeof(int));
  run("typedef struct { global int* p[150]; } Many; kernel void k(global int* out, Many many) { *out = " + sum + "; }",
      pack(out.address, pointers));
  EXPECT_THAT(rig_.read<int>(out), ElementsAre(149 * 150 / 2));
}

TEST_P(Kernels, WorkOnMappedHostMemory) {
  const support::Mapping host(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
                              support::sealed_memory("test", 4096).get());
  const std::span values(reinterpret_cast<int*>(host.data()), 1024);
  std::ranges::fill(values, 4);
  const daemon::Mapping shared = rig_.adopt(rig_.memory().map_host(host.data(), host.size()), host.size());
  run("kernel void k(global int* a) { a[get_global_id(0)] *= 3; }", pack(shared.address), line(values.size()));
  EXPECT_EQ(std::ranges::count(values, 12), 1024);
  rig_.memory().unmap_host(host.data());
}

TEST_P(Kernels, RunEachWorkItemOfARandomBoxOnce) {
  const std::string start = R"(
    kernel void k(global int* cells) {
      size_t cell = 0;
      for (int d = 2; d >= 0; d--) cell = cell * get_global_size(d) + get_global_id(d) - get_global_offset(d);
      int right = get_work_dim() == 3;)";
  const std::string check_groups = R"(
      for (int d = 0; d < 3; d++)
        right &= get_global_id(d) == get_global_offset(d) + get_group_id(d) * get_local_size(d) + get_local_id(d) &&
                 get_num_groups(d) * get_local_size(d) == get_global_size(d);)";
  const std::string end = "atomic_add(&cells[cell], right); }";
  const std::array both{opencl_kernel(start + end), opencl_kernel(start + check_groups + end)};
  for (const Kernel& kernel : both) {
    for (int round = 0; round < 30; ++round) {
      kernels::Geometry geometry{.group_size = {5, 3, 2}, .dimensions = 3};
      const kernels::Extent unit = kernel->facts().observes_groups() ? geometry.group_size : kernels::Extent{1, 1, 1};
      for (std::size_t d = 0; d < 3; ++d) {
        geometry.global_size[d] = geometry.group_size[d] * (1 + random_() % 12);
        geometry.global_offset[d] = round < 15 ? 0 : random_() >> 20;
      }
      const auto [width, height, depth] = geometry.global_size;
      const daemon::Mapping cells = rig_.allocate(width * height * depth * sizeof(int));
      daemon::KernelLaunch launch = rig_.whole(kernel, pack(cells.address), geometry);
      kernels::Box& box = launch.box;
      for (std::size_t d = 0; d < 3; ++d) {
        box.begin[d] = random_() % box.end[d];
        box.end[d] -= random_() % (box.end[d] - box.begin[d]);
      }
      rig_.run(launch);
      const auto inside = [&](std::size_t d, std::uint64_t id) {
        return id / unit[d] >= box.begin[d] && id / unit[d] < box.end[d];
      };
      std::vector<int> expected(width * height * depth);
      for (std::size_t cell = 0; cell < expected.size(); ++cell) {
        expected[cell] =
            inside(0, cell % width) && inside(1, cell / width % height) && inside(2, cell / width / height);
      }
      ASSERT_EQ(rig_.read<int>(cells), expected) << "round " << round;
    }
  }
}

TEST_P(Kernels, RunMoreGroupsThanOneGridHolds) {
  const daemon::Mapping cells = rig_.allocate(70'000 * sizeof(int));
  run("kernel void k(global int* cells) { cells[get_group_id(1)] += 1; }", pack(cells.address),
      {.global_size = {1, 70'000, 1}, .dimensions = 2});
  EXPECT_THAT(rig_.read<int>(cells), Each(1));
}

TEST_P(Kernels, KeepTheirOwnAndTheLaunchsLocalMemoryApart) {
  const daemon::Mapping out = rig_.allocate(2048 * sizeof(int));
  daemon::KernelLaunch launch = rig_.whole(opencl_kernel(R"(
    kernel void k(global int* out, local int* first, local int* second) {
      local char own[1027];
      int l = get_local_id(0);
      own[l] = 1; first[l] = l; second[l] = 1000 - l;
      barrier(CLK_LOCAL_MEM_FENCE);
      out[get_global_id(0)] = own[1023 - l] + first[1023 - l] + second[1023 - l];
    })"),
                                           pack(out.address, Address{0}, Address{4096}),
                                           {.global_size = {2048, 1, 1}, .group_size = {1024, 1, 1}});
  launch.local_bytes = 8192;
  rig_.run(launch);
  EXPECT_THAT(rig_.read<int>(out), Each(1001));
}

TEST_P(Kernels, DivideAndTakeRootsCorrectlyRoundedWithDenormals) {
  std::vector<float> values(4096);
  std::ranges::generate(
      values, [&] { return std::bit_cast<float>(std::uint32_t(1 + random_() % 0x7f000000) >> random_() % 12); });
  const daemon::Mapping data = rig_.allocate(values);
  run("kernel void k(global float2* a) { size_t i = get_global_id(0); a[i] = (float2)(a[i].x / a[i].y, sqrt(a[i].y)); "
      "}",
      pack(data.address), line(values.size() / 2));
  for (std::size_t index = 0; index < values.size(); index += 2) {
    values[index] /= values[index + 1];
    values[index + 1] = std::sqrt(values[index + 1]);
  }
  EXPECT_EQ(rig_.read<float>(data), values);
}

TEST_P(Kernels, GiveTheSameResultsInChainsThatRecurWhileTheyAreTuned) {
  if (rig_.device().chain_runner() == nullptr) {
    GTEST_SKIP() << "the device takes no chains";
  }
  constexpr int side = 1000;
  const Kernel step = opencl_kernel(R"(
    kernel void k(global uint* out, global const uint* in, int side, float salt) {
      int x = get_global_id(0), y = get_global_id(1);
      out[y * side + x] = in[y * side + max(x - 1, 0)] * 3 + in[min(y + 1, side - 1) * side + x] + as_uint(salt);
    })");
  std::vector<std::uint32_t> start(std::size_t{side} * side);
  std::ranges::generate(start, std::ref(random_));
  const std::array grids{rig_.allocate(start), rig_.allocate(start)};
  const auto steps = [&](float salt) {
    rig_.write(grids[0].device_address, start.data(), grids[0].bytes);
    std::vector<daemon::KernelLaunch> launches;
    for (std::size_t index = 0; index < 40; ++index) {
      launches.push_back(rig_.whole(step, pack(grids[1 - index % 2].address, grids[index % 2].address, side, salt),
                                    {.global_size = {side, side, 1}, .dimensions = 2}));
      launches.back().timed = false;
    }
    return launches;
  };
  std::array<std::vector<std::uint32_t>, 2> expected;
  for (std::size_t salt = 0; salt < 2; ++salt) {
    std::ranges::for_each(steps(salt), [&](const daemon::KernelLaunch& launch) { rig_.run(launch); });
    expected[salt] = rig_.read<std::uint32_t>(grids[0]);
  }
  const std::size_t rounds = GetParam().info().driver() == "test" ? 4 : 600;
  for (std::size_t round = 0; round < rounds; ++round) {
    rig_.start_chain(steps(round % 3 % 2)).expect_success();
    ASSERT_TRUE(rig_.read<std::uint32_t>(grids[0]) == expected[round % 3 % 2]) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(devices_that_run_kernels()),
                         [](const auto& info) { return info.param.info().driver() + std::to_string(info.index); });

}  // namespace
}  // namespace tandem::test

// The forms of launch, work-groups and their algorithms, and atomics.
#include <numeric>
#include <tuple>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

using Integers = std::vector<int>;

struct Scale {
  int* values;
  int factor;
  void operator()(sycl::id<1> i) const { values[i] *= factor; }
};

TEST_P(OnDevice, KernelsMayBeNamedUnnamedOrFunctors) {
  int* const values = upload<int>({1, 2, 3});
  queue.parallel_for<class Named>(sycl::range(3), [=](auto& item) { values[item] += item.get_range(0); });
  queue.parallel_for({3}, Scale{values, 2});
  queue.parallel_for(3, [=](sycl::id<1> i) { values[i] += i < 2 && values[i + 1 - 1] > 0 ? i * 2.5 + 0.5 : 100; });
  queue.parallel_for(sycl::range(2), sycl::id(1),
                     [=](sycl::item<1> item) { values[item] += 1000 * item.get_linear_id(); });
  queue.single_task([] {});
  EXPECT_EQ(download(values, 3), (Integers{8, 13, 1112}));
}

TEST_P(OnDevice, ClosuresArriveIntact) {
  const char letter = 'x';
  const std::tuple<short, double, bool> mixed{-3, 0.25, true};
  const sycl::double4 aligned(1, 2, 3, 4);
  std::array<int, 200> table{};
  std::iota(table.begin(), table.end(), 1000);
  const auto function = [=](size_t i) {
    static constexpr std::array<int, 3> primes{2, 3, 5};
    return letter + std::get<0>(mixed) * std::get<1>(mixed) + std::get<2>(mixed) + aligned[i % 4] + table[i] +
           primes[i % 3];
  };
  EXPECT_EQ(compute(200, function), tabulate(200, function));
}

TEST_P(OnDevice, RangesCoverEveryIndexOnceInRowMajorOrder) {
  for (const sycl::range<3> extent :
       {sycl::range(1, 1, 1), sycl::range(3, 5, 7), sycl::range(2, 130, 3), sycl::range(2, 3, 1025)}) {
    int* const cells = zeros<int>(extent.size());
    queue.parallel_for(extent, [=](sycl::item<3> item) {
      cells[item.get_linear_id()] += item[0] * 10'000'000 + item[1] * 10'000 + item[2];
    });
    queue.parallel_for({extent[0] * extent[1], extent[2]}, [=](sycl::id<2> at) { ++cells[at[0] * extent[2] + at[1]]; });
    EXPECT_EQ(download(cells, extent.size()), tabulate(extent.size(), [&](size_t i) -> int {
                return i / extent[2] / extent[1] * 10'000'000 + i / extent[2] % extent[1] * 10'000 + i % extent[2] + 1;
              }));
  }
}

TEST_P(OnDevice, WorkItemsKnowTheirPlace) {
  using Facts = std::array<size_t, 9>;
  const auto facts = compute(sycl::nd_range<3>({4, 6, 10}, {2, 3, 5}, {100, 200, 300}), [](sycl::nd_item<3> item) {
    const sycl::sub_group part = item.get_sub_group();
    return Facts{item.get_global_id(0),
                 item.get_global_id(2),
                 item.get_local_id(1),
                 item.get_group(2),
                 item.get_local_linear_id(),
                 item.get_group_linear_id(),
                 item.get_global_range(1) * 100 + item.get_local_range(2) * 10 + item.get_group_range(0),
                 part.get_group_linear_id() * part.get_max_local_range()[0] + part.get_local_linear_id(),
                 item.get_group().leader()};
  });
  EXPECT_EQ(facts, tabulate(240, [](size_t i) {
              const size_t z = i / 60, y = i / 10 % 6, x = i % 10;
              const size_t local = z % 2 * 15 + y % 3 * 5 + x % 5;
              return Facts{100 + z, 300 + x, y % 3,     x / 5, local, z / 2 * 4 + y / 3 * 2 + x / 5,
                           652,     local,   local == 0};
            }));
}

TEST_P(OnDevice, TiledMatrixProductUsesLocalMemoryAndBarriers) {
  constexpr size_t size = 48;
  constexpr size_t tile = 16;
  const Integers left = random_integers(size * size, -9, 9);
  const Integers right(left.rbegin(), left.rend());
  const int* const a = upload(left);
  const int* const b = upload(right);
  int* const product = zeros<int>(size * size);
  queue.submit([&](sycl::handler& group) {
    const sycl::local_accessor<int, 2> a_tile({tile, tile}, group);
    const sycl::local_accessor<int, 2> b_tile({tile, tile}, group);
    group.parallel_for(sycl::nd_range<2>({size, size}, {tile, tile}), [=](sycl::nd_item<2> item) {
      const size_t row = item.get_local_id(0);
      const size_t column = item.get_local_id(1);
      int sum = 0;
      for (size_t start = 0; start < size; start += tile) {
        a_tile[row][column] = a[item.get_global_id(0) * size + start + column];
        b_tile[item.get_local_id()] = b[(start + row) * size + item.get_global_id(1)];
        sycl::group_barrier(item.get_group());
        for (size_t k = 0; k < tile; ++k) {
          sum += a_tile[row][k] * b_tile[k][column];
        }
        item.barrier(sycl::access::fence_space::local_space);
      }
      product[item.get_global_linear_id()] = sum;
    });
  });
  EXPECT_EQ(download(product, size * size), tabulate(size * size, [&](size_t i) {
              int sum = 0;
              for (size_t k = 0; k < size; ++k) {
                sum += left[i / size * size + k] * right[k * size + i % size];
              }
              return sum;
            }));
}

TEST_P(OnDevice, GroupAlgorithmsMatchTheStandardOnes) {
  using Results = std::array<int, 6>;
  for (const size_t size : {size_t{1}, size_t{37}, device.get_info<sycl::info::device::max_work_group_size>()}) {
    const Integers input = random_integers(3 * size, -50, 50);
    const int* const values = upload(input);
    const auto results = compute(sycl::nd_range<1>(input.size(), size), [=](sycl::nd_item<1> item) {
      const auto group = item.get_group();
      const int own = values[item.get_global_id()];
      return Results{sycl::reduce_over_group(group, own, sycl::plus<>()),
                     static_cast<int>(sycl::reduce_over_group(group, own, -60.0, sycl::maximum<>())),
                     sycl::inclusive_scan_over_group(group, own, sycl::plus<>()),
                     sycl::exclusive_scan_over_group(group, own, 5, sycl::plus<>()),
                     sycl::group_broadcast(group, own, size / 2),
                     sycl::any_of_group(group, own > 47) + 2 * sycl::all_of_group(group, own > -48)};
    });
    EXPECT_EQ(results, tabulate(input.size(), [&](size_t i) {
                const auto first = input.begin() + i / size * size;
                const auto [least, most] = std::minmax_element(first, first + size);
                const int before = std::accumulate(first, input.begin() + i, 0);
                return Results{
                    std::accumulate(first, first + size, 0), *most, before + input[i], before + 5, first[size / 2],
                    (*most > 47) + 2 * (*least > -48)};
              }));
  }
}

TEST_P(OnDevice, JointAlgorithmsShareARangeAmongTheGroup) {
  constexpr size_t count = 101;
  const Integers input = random_integers(count, 0, 50);
  const int* const values = upload(input);
  int* const inclusive = zeros<int>(count);
  int* const exclusive = zeros<int>(count);
  const auto answers = compute(sycl::nd_range<2>({3, 8}, {3, 8}), [=](sycl::nd_item<2> item) {
    const auto group = item.get_group();
    sycl::joint_inclusive_scan(group, values, values + count, inclusive, sycl::plus<>());
    sycl::joint_exclusive_scan(group, values, values + count, exclusive, 3, sycl::plus<>());
    return sycl::joint_reduce(group, values, values + count, sycl::plus<>()) * 10 +
           sycl::joint_all_of(group, values, values + count, [](int value) { return value >= 0; });
  });
  Integers expected(count);
  std::inclusive_scan(input.begin(), input.end(), expected.begin());
  EXPECT_EQ(answers, Integers(24, expected.back() * 10 + 1));
  EXPECT_EQ(download(inclusive, count), expected);
  std::exclusive_scan(input.begin(), input.end(), expected.begin(), 3);
  EXPECT_EQ(download(exclusive, count), expected);
}

template <typename T, sycl::memory_scope Scope = sycl::memory_scope::device>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, Scope>;

struct Tallies {
  int sum = 0;
  int least = 1000;
  unsigned most = 0;
  unsigned parity = 0;
  std::uint64_t bits = 0;
  std::int64_t swapped = 0;
  float halves = 0;
  float coldest = 0;
  double quarters = 0;
  int* cursor = nullptr;
};

TEST_P(OnDevice, AtomicsLoseNoUpdate) {
  constexpr int count = 3001;
  int* const slots = zeros<int>(count);
  Tallies* const tallies = upload<Tallies>({{.cursor = slots}});
  queue.parallel_for(count, [=](int i) {
    Atomic<int>(tallies->sum) += i;
    Atomic<int>(tallies->least).fetch_min(5 - i);
    Atomic<unsigned>(tallies->most).fetch_max(0x80000000U + i);
    Atomic<unsigned>(tallies->parity) ^= i;
    Atomic<std::uint64_t>(tallies->bits).fetch_or(std::uint64_t{1} << i % 61);
    Atomic<float>(tallies->halves).fetch_add(0.5F);
    Atomic<float>(tallies->coldest).fetch_min(-0.5F * i);
    Atomic<double>(tallies->quarters) -= 0.25;
    *Atomic<int*>(tallies->cursor)++ = i;
    const sycl::atomic_ref<std::int64_t, sycl::memory_order::acq_rel, sycl::memory_scope::device> swapped(
        tallies->swapped);
    for (std::int64_t seen = swapped.load(); !swapped.compare_exchange_weak(seen, seen + 3);) {
    }
  });
  const Tallies result = download(tallies, 1)[0];
  EXPECT_EQ(result.sum, 4501500);
  EXPECT_EQ(result.least, -2995);
  EXPECT_EQ(result.most, 0x80000000U + 3000);
  EXPECT_EQ(result.parity, 3000U);
  EXPECT_EQ(result.bits, (std::uint64_t{1} << 61) - 1);
  EXPECT_EQ(result.swapped, 9003);
  EXPECT_EQ(result.halves, 1500.5F);
  EXPECT_EQ(result.coldest, -1500);
  EXPECT_EQ(result.quarters, -750.25);
  EXPECT_EQ(result.cursor, slots + count);
  Integers claimed = download(slots, count);
  std::ranges::sort(claimed);
  EXPECT_EQ(claimed, tabulate(count, [](int i) { return i; }));
}

TEST_P(OnDevice, AHistogramCountsInLocalMemoryFirst) {
  constexpr size_t bins = 64;
  const Integers input = random_integers(bins * 50, 0, bins - 1);
  const int* const values = upload(input);
  int* const histogram = zeros<int>(bins);
  queue.submit([&](sycl::handler& group) {
    const sycl::local_accessor<int> local(bins, group);
    group.parallel_for(sycl::nd_range<1>(input.size(), bins), [=](sycl::nd_item<1> item) {
      const auto counts = local.get_multi_ptr<sycl::access::decorated::yes>();
      counts[item.get_local_id(0)] = 0;
      sycl::group_barrier(item.get_group());
      ++Atomic<int, sycl::memory_scope::work_group>(*(counts + values[item.get_global_id(0)]));
      sycl::group_barrier(item.get_group(), sycl::memory_scope::device);
      Atomic<int>(histogram[item.get_local_id(0)]) += local[item.get_local_id()];
    });
  });
  EXPECT_EQ(download(histogram, bins), tabulate(bins, [&](int bin) -> int { return std::ranges::count(input, bin); }));
}

TEST_P(OnDevice, AHierarchicalKernelSharesItsGroupsVariables) {
  constexpr size_t groups = 6;
  constexpr size_t size = 20;
  const Integers input = random_integers(groups * size, 0, 99);
  const int* const values = upload(input);
  int* const sums = zeros<int>(groups);
  int* const results = zeros<int>(groups * size);
  queue.submit([&](sycl::handler& handler) {
    handler.parallel_for_work_group(sycl::range(2, 3), sycl::range(4, 5), [=](sycl::group<2> group) {
      const size_t first = group.get_group_linear_id() * size;
      int shared[size];
      sycl::private_memory<int, 2> own(group);
      group.parallel_for_work_item([&](sycl::h_item<2> item) {
        shared[item.get_local().get_linear_id()] = values[first + item.get_local().get_linear_id()];
        own(item) = 1000 * item.get_global_id(1);
      });
      for (const int value : shared) {
        sums[group.get_group_linear_id()] += value;
      }
      // Twice the rows, so each work-item takes two turns.
      group.parallel_for_work_item(sycl::range(8, 5), [&](sycl::h_item<2> item) {
        const size_t place = item.get_physical_local().get_linear_id();
        results[first + place] += item.get_logical_local_id(0) < 4 ? own(item) : shared[size - 1 - place];
      });
    });
  });
  EXPECT_EQ(download(sums, groups),
            tabulate(groups, [&](size_t i) { return std::reduce(&input[i * size], &input[i * size] + size); }));
  EXPECT_EQ(download(results, groups * size), tabulate(groups * size, [&](size_t i) -> int {
              return 1000 * (i / size % 3 * 5 + i % 5) + input[i / size * size + size - 1 - i % size];
            }));
}

TEST_P(OnDevice, GroupsCopyBetweenGlobalAndLocalMemory) {
  const Integers input = random_integers(200, 0, 99);
  int* const values = upload(input);
  int* const results = zeros<int>(201);
  const auto run = [&](const auto& launch) {
    queue.submit([&](sycl::handler& handler) {
      const sycl::local_accessor<int> tile(50, handler);
      launch(handler, [=](sycl::group<1> group, int* out) {
        const auto local = tile.get_multi_ptr<sycl::access::decorated::yes>();
        using Global = sycl::decorated_global_ptr<int>;
        group.async_work_group_copy(local, Global(values + 100 * group[0]), 50, 2).wait();
        group.wait_for(group.async_work_group_copy(Global(out + 50 * group[0]), local, 50));
        sycl::atomic_fetch_add(sycl::atomic<int>(sycl::global_ptr<int>(results + 200)), tile[49]);
      });
    });
  };
  run([&](sycl::handler& handler, const auto& copy) {
    handler.parallel_for(sycl::nd_range<1>(32, 16), [=](sycl::nd_item<1> item) { copy(item.get_group(), results); });
  });
  run([&](sycl::handler& handler, const auto& copy) {
    handler.parallel_for_work_group(sycl::range(2), [=](sycl::group<1> group) { copy(group, results + 100); });
  });
  EXPECT_EQ(download(results, 201),
            tabulate(201, [&](size_t i) { return i < 200 ? input[i % 100 * 2] : 17 * (input[98] + input[198]); }));
}

}  // namespace
}  // namespace tandem::test

// Sub-groups of every size, also where they part ways within a work-group.
#include <array>
#include <numeric>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

struct Odd {
  double wide;
  std::array<char, 11> letters;
};

using Results = std::array<int, 9>;

Results cooperate(sycl::sub_group part, int own) {
  const Odd last = sycl::group_broadcast(part, Odd{own * 0.5, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, static_cast<char>(own)}},
                                         part.get_local_linear_range() - 1);
  return {static_cast<int>(part.get_group_linear_range() * 100 + part.get_local_linear_range()),
          sycl::reduce_over_group(part, own, sycl::plus<>()),
          sycl::inclusive_scan_over_group(part, own, sycl::maximum<>()),
          sycl::exclusive_scan_over_group(part, own, 5, sycl::plus<>()),
          static_cast<int>(last.wide * 2) + last.letters[10],
          sycl::shift_group_left(part, own, 2),
          sycl::shift_group_right(part, static_cast<short>(own)),
          sycl::permute_group_by_xor(part, own, 5),
          sycl::any_of_group(part, own > 45)};
}

std::vector<Results> expected_results(const std::vector<int>& input, size_t group_size, size_t width) {
  return tabulate(input.size(), [&](size_t i) {
    const size_t lane = i % group_size % width;
    const size_t size = std::min(width, group_size - (i % group_size - lane));
    const int* const first = &input[i - lane];
    const auto from = [&](size_t source) { return first[source < size ? source : lane]; };
    return Results{static_cast<int>((group_size + width - 1) / width * 100 + size),
                   std::accumulate(first, first + size, 0),
                   *std::max_element(first, first + lane + 1),
                   std::accumulate(first, first + lane, 5),
                   2 * first[size - 1],
                   from(lane + 2),
                   from(lane - 1),
                   from(lane ^ 5),
                   *std::max_element(first, first + size) > 45};
  });
}

template <size_t Width>
struct OfWidth {
  const int* values;
  [[sycl::reqd_sub_group_size(Width)]] Results operator()(sycl::nd_item<1> item) const {
    return cooperate(item.get_sub_group(), values[item.get_global_id()]);
  }
};

TEST_P(OnDevice, ABallotHasABitFromEachMember) {
  constexpr size_t size = 75;
  const std::vector<int> input = random_integers(2 * size, 0, 1);
  const int* const votes = upload(input);
  using Views = std::array<std::uint64_t, 6>;
  const auto vote = [=](sycl::nd_item<1> item) {
    const sycl::sub_group part = item.get_sub_group();
    const auto mask = sycl::ext::oneapi::group_ballot(part, votes[item.get_global_id()] != 0);
    auto changed = ~mask << 3;
    changed.insert_bits(std::int8_t{-2}, 8);
    changed[part.get_local_id()].flip();
    std::uint64_t all = 1;
    sycl::marray<std::uint16_t, 3> parts(1);
    mask.extract_bits(parts, 4);
    changed.extract_bits(all);
    return Views{mask.count(), mask.find_low()[0], mask.find_high()[0], parts[1], parts[2], all};
  };
  EXPECT_EQ(compute(sycl::nd_range<1>(input.size(), size), vote), tabulate(input.size(), [&](size_t i) {
              const size_t lane = i % size % 32;
              std::uint32_t bits = 0;
              std::vector<std::uint64_t> voters;
              for (size_t other = 0; other < std::min<size_t>(32, size - (i % size - lane)); ++other) {
                if (input[i - lane + other] != 0) {
                  bits |= 1U << other;
                  voters.push_back(other);
                }
              }
              return Views{voters.size(),
                           voters.at(0),
                           voters.back(),
                           bits >> 20,
                           0,
                           ((~bits << 3 & ~0xff00U) | 0xfe00U) ^ (1U << lane)};
            }));
}

TEST_P(OnDevice, SubGroupsExchangeValues) {
  for (const size_t size : {4, 75, 128}) {
    const std::vector<int> input = random_integers(3 * size, -50, 50);
    const int* const values = upload(input);
    const sycl::nd_range<1> shape(input.size(), size);
    const auto by_default = [=](sycl::nd_item<1> item) {
      return cooperate(item.get_sub_group(), values[item.get_global_id()]);
    };
    EXPECT_EQ(compute(shape, by_default), expected_results(input, size, 32));
    EXPECT_EQ(compute(shape, OfWidth<1>{values}), expected_results(input, size, 1));
    EXPECT_EQ(compute(shape, OfWidth<8>{values}), expected_results(input, size, 8));
  }
}

TEST_P(OnDevice, TheDefaultSubGroupIsTheLargest) {
  const auto kernel = [](sycl::nd_item<1> item) { return item.get_sub_group().get_local_range()[0]; };
  EXPECT_EQ(compute(sycl::nd_range<1>(128, 128), kernel).front(),
            std::ranges::max(device.get_info<sycl::info::device::sub_group_sizes>()));
}

TEST_P(OnDevice, EachCallOfGroupLocalMemoryGetsItsOwn) {
  struct Seeded {
    int value = 7;
  };
  const auto kernel = [](sycl::nd_item<1> item) {
    namespace oneapi = sycl::ext::oneapi;
    using Row = std::array<int, 64>;
    Row& first = *oneapi::group_local_memory_for_overwrite<Row>(item.get_group());
    Row& second = *oneapi::group_local_memory_for_overwrite<Row>(item.get_group());
    const auto& zeros = *oneapi::group_local_memory<int[2][3]>(item.get_group());
    const Seeded& seeded = *oneapi::group_local_memory_for_overwrite<Seeded>(item.get_group());
    const double given = *oneapi::group_local_memory<double>(item.get_group(), item.get_group(0) + 0.5);
    const size_t i = oneapi::this_work_item::get_nd_item<1>().get_local_id(0);
    first[i] = static_cast<int>(i);
    second[i] = oneapi::plus<int>()(1000, first[i]);
    sycl::group_barrier(oneapi::this_work_item::get_work_group<1>());
    const auto lane = static_cast<int>(oneapi::this_work_item::get_sub_group().get_local_linear_id());
    return std::array{first[63 - i], second[63 - i], zeros[1][2], seeded.value, static_cast<int>(2 * given), lane};
  };
  EXPECT_EQ(compute(sycl::nd_range<1>(192, 64), kernel), tabulate(192, [](size_t item) {
              const auto i = static_cast<int>(item);
              return std::array{63 - i % 64, 1063 - i % 64, 0, 7, i / 64 * 2 + 1, i % 32};
            }));
}

TEST_P(OnDevice, SubGroupsSpanTheRowsOfAGroup) {
  for (const sycl::range<2> group : {sycl::range<2>(8, 8), {4, 16}, {2, 64}, {3, 16}, {64, 1}}) {
    const std::vector<int> input = random_integers(3 * group.size(), -50, 50);
    const int* const values = upload(input);
    const auto kernel = [=](sycl::nd_item<2> item) {
      return cooperate(item.get_sub_group(), values[item.get_global_linear_id()]);
    };
    EXPECT_EQ(compute(sycl::nd_range<2>({3 * group[0], group[1]}, group), kernel),
              expected_results(input, group.size(), 32));
  }
}

TEST_P(OnDevice, SubGroupsFollowSourcesFromMemoryAndShareLocalMemory) {
  constexpr size_t size = 96;
  const std::vector<int> input = random_integers(2 * size, 0, 31);
  const int* const sources = upload(input);
  auto* const results = zeros<std::array<double, 4>>(input.size());
  queue.submit([&](sycl::handler& group) {
    const sycl::local_accessor<int> board(size, group);
    group.parallel_for(sycl::nd_range<1>(input.size(), size), [=](sycl::nd_item<1> item) {
      const sycl::sub_group part = item.get_sub_group();
      const int i = static_cast<int>(item.get_global_id(0));
      board[item.get_local_id(0)] = i;
      sycl::group_barrier(part);
      const int opposite = board[item.get_local_id(0) ^ 31];
      sycl::group_barrier(part);
      board[item.get_local_id(0)] = -1;
      results[i] = {sycl::select_from_group(part, i + 0.25, sources[i]),
                    sycl::select_from_group(part, i + 0.5F, sources[i]),
                    1.0 * sycl::group_broadcast(part, i, sources[i / 32]), 1.0 * opposite};
    });
  });
  EXPECT_EQ(download(results, input.size()), tabulate(input.size(), [&](size_t i) {
              const double first = i - i % 32;
              return std::array{first + input[i] + 0.25, first + input[i] + 0.5, first + input[i / 32], 1.0 * (i ^ 31)};
            }));
}

// Where a sub-group runs as one tile, these are taken to be constant or consecutive across it.
TEST_P(OnDevice, IdsAreRightAcrossASubGroup) {
  const auto derived = [](int i, int offset) {
    return std::array{i / 32,
                      i % 32,
                      i / 16,
                      (i + offset) / 32,
                      (i - 64) / 32,
                      (i - 64) >> 5,
                      i & ~31,
                      i & 47,
                      (i + 16) % 32,
                      i % 96,
                      i / 96,
                      i < 64 ? 1 : 0,
                      i > 63 ? 1 : 0,
                      i > 64 ? 1 : 0,
                      i < 40 ? 1 : 0,
                      i | 64,
                      int{static_cast<signed char>(i)},
                      static_cast<int>(i / (0x80000000U | offset << 5))};
  };
  const int* const offset = upload(std::vector{5});
  const auto kernel = [=](sycl::nd_item<1> item) {
    return derived(static_cast<int>(item.get_global_id(0)), sycl::group_broadcast(item.get_sub_group(), *offset));
  };
  EXPECT_EQ(compute(sycl::nd_range<1>(384, 128), kernel), tabulate(384, [&](size_t i) { return derived(i, 5); }));
}

TEST_P(OnDevice, SubGroupsTakeDifferentPathsBetweenBarriers) {
  constexpr size_t parts = 7;
  for (const size_t size : {200, 224}) {
    const std::vector<int> input = random_integers(3 * size, -50, 50);
    const int* const values = upload(input);
    int* const totals = zeros<int>(input.size());
    queue.submit([&](sycl::handler& group) {
      const sycl::local_accessor<int> sums(parts, group);
      group.parallel_for(sycl::nd_range<1>(input.size(), size), [=](sycl::nd_item<1> item) {
        const sycl::sub_group part = item.get_sub_group();
        const size_t index = part.get_group_linear_id();
        const size_t lane = part.get_local_linear_id();
        int sum = 0;
        for (size_t turn = 0; turn < index; ++turn) {
          sum += sycl::reduce_over_group(part, values[item.get_global_id()], sycl::plus<>());
        }
        if (part.leader()) {
          sums[index] = sum;
        }
        sycl::group_barrier(item.get_group());
        if (index == 1) {
          sum = sycl::reduce_over_group(part, lane < parts ? sums[lane] : 0, sycl::plus<>());
        }
        totals[item.get_global_id()] = sycl::group_broadcast(item.get_group(), sum, 40);
        if (index != 2) {
          return;
        }
        totals[item.get_global_id()] += sycl::inclusive_scan_over_group(part, 1, sycl::plus<>());
      });
    });
    EXPECT_EQ(download(totals, input.size()), tabulate(input.size(), [&](size_t i) {
                int total = i % size / 32 == 2 ? i % size % 32 + 1 : 0;
                for (size_t other = 0; other < size; ++other) {
                  total += static_cast<int>(other / 32) * input[i / size * size + other];
                }
                return total;
              }));
  }
}

TEST_P(OnDevice, EachSubGroupScansARangeOfItsOwn) {
  constexpr size_t row = 100;
  constexpr size_t rows = 6;
  const std::vector<int> input = random_integers(rows * row, -50, 50);
  const int* const values = upload(input);
  int* const scanned = zeros<int>(input.size());
  queue.parallel_for(sycl::nd_range<2>({rows, 32}, {3, 32}), [=](sycl::nd_item<2> item) {
    const size_t index = item.get_global_id(0);
    const int* const first = values + index * row;
    sycl::joint_inclusive_scan(item.get_sub_group(), first, first + index * 19, scanned + index * row, sycl::plus<>());
  });
  EXPECT_EQ(download(scanned, input.size()), tabulate(input.size(), [&](size_t i) {
              return i % row < i / row * 19 ? std::accumulate(&input[i / row * row], &input[i] + 1, 0) : 0;
            }));
}

}  // namespace
}  // namespace tandem::test

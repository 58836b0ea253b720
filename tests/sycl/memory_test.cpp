// Buffers, accessors and USM.
#include <atomic>
#include <list>
#include <numeric>
#include <thread>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

using sycl::errc;
using Integers = std::vector<int>;

Integers counting(size_t count) {
  return tabulate(count, [](int i) { return i; });
}

void add(sycl::queue& queue, sycl::buffer<int> data, int amount) {
  queue.submit([&](sycl::handler& group) {
    sycl::accessor values(data, group);
    group.parallel_for(data.get_range(), [=](sycl::id<1> i) { values[i] += amount; });
  });
}

template <typename T, int Dimensions>
std::vector<T> content(sycl::buffer<T, Dimensions>& data) {
  const sycl::host_accessor values(data, sycl::read_only);
  return {values.begin(), values.end()};
}

TEST_P(OnDevice, OnlyBuffersOverWritableMemoryWriteBack) {
  Integers container{1, 2};
  int array[2] = {1, 2};
  const Integers constant{1, 2};
  std::list<int> list{1, 2};
  const std::shared_ptr<int[]> shared(new int[2]{1, 2});
  {
    std::vector<sycl::buffer<int>> buffers{sycl::buffer(container), sycl::buffer(array, sycl::range(2)),
                                           sycl::buffer(constant.data(), sycl::range(2)),
                                           sycl::buffer(list.begin(), list.end()), sycl::buffer<int>(shared, 2)};
    for (auto& each : buffers) {
      add(unordered, each, 10);
    }
    EXPECT_EQ(content(buffers[2]), (Integers{11, 12}));
    EXPECT_EQ(content(buffers[3]), (Integers{11, 12}));
  }
  EXPECT_EQ(container, (Integers{11, 12}));
  EXPECT_EQ(array[1], 12);
  EXPECT_EQ(shared[1], 12);
  EXPECT_EQ(constant[1], 2);
  EXPECT_EQ(list.back(), 2);
}

TEST_P(OnDevice, FinalDataCanBeRedirectedOrDropped) {
  Integers source{1, 2, 3};
  const auto finish_with = [&](const auto& configure) {
    sycl::buffer data(source);
    configure(data);
    add(unordered, data, 1);
    sycl::host_accessor{data}[0] = 9;
  };
  Integers pointed(3);
  Integers appended;
  finish_with([&](auto& data) { data.set_final_data(pointed.data()); });
  finish_with([&](auto& data) { data.set_final_data(std::back_inserter(appended)); });
  finish_with([](auto& data) { data.set_final_data(nullptr); });
  finish_with([](auto& data) { data.set_write_back(false); });
  EXPECT_EQ(pointed, (Integers{9, 3, 4}));
  EXPECT_EQ(appended, (Integers{9, 3, 4}));
  EXPECT_EQ(source, (Integers{1, 2, 3}));
}

TEST_P(OnDevice, AHostAccessorHoldsBackLaterCommands) {
  sycl::buffer<int> data(100'000);
  {
    const sycl::host_accessor values(data, sycl::write_only, sycl::no_init);
    EXPECT_EQ(&sycl::host_accessor{data}[5], &values[5]);
    add(unordered, data, 1);
    std::iota(values.begin(), values.end(), -1);
  }
  EXPECT_EQ(content(data), counting(100'000));
}

TEST_P(OnDevice, AHostTaskMayHoldTheLastReferenceToItsBuffer) {
  const auto value = std::make_shared<int>(1);
  std::atomic<bool> is_last = false;
  {
    sycl::buffer<int> data(value, 1);
    add(unordered, data, 1);
    unordered.submit([&](sycl::handler& group) {
      group.host_task([&is_last, data, values = data.get_host_access(group, sycl::read_write_host_task)] {
        is_last.wait(false);
        values[0] *= 10;
      });
    });
  }
  is_last = true;
  is_last.notify_one();
  unordered.wait_and_throw();
  while (value.use_count() > 1) {
    std::this_thread::yield();
  }
  EXPECT_EQ(*value, 20);
}

TEST_P(OnDevice, RangedAccessorsIndexFromTheirOffsetAndKeepTheRest) {
  Integers cells = counting(4 * 5 * 6);
  {
    sycl::buffer<int, 3> data(cells.data(), {4, 5, 6});
    unordered.submit([&](sycl::handler& group) {
      sycl::accessor box(data, group, sycl::range(2, 3, 4), sycl::id(1, 2, 1), sycl::write_only, sycl::no_init);
      group.parallel_for(box.get_range(), [=](sycl::id<3> at) {
        box[at[0]][at[1]][at[2]] = &box[at] - box.get_multi_ptr<sycl::access::decorated::no>().get() + 1000;
      });
    });
    const sycl::host_accessor corner(data, sycl::range(1, 2, 2), sycl::id(1, 1, 0), sycl::read_only);
    EXPECT_EQ(Integers(corner.begin(), corner.end()), (Integers{36, 37, 42, 1043}));
    EXPECT_EQ(thrown_by([&] { return sycl::host_accessor(data, sycl::range(1, 1, 2), sycl::id(0, 0, 5)); }),
              errc::invalid);
    EXPECT_EQ(thrown_by([&] { return sycl::host_accessor(data, sycl::read_only, sycl::no_init); }), errc::invalid);
  }
  EXPECT_EQ(cells, tabulate(cells.size(), [](int i) {
              const bool inside = i / 30 >= 1 && i / 30 < 3 && i / 6 % 5 >= 2 && i % 6 >= 1 && i % 6 < 5;
              return inside ? i + 1000 : i;
            }));
}

TEST_P(OnDevice, NoInitKeepsWhatAnotherAccessorReads) {
  Integers values{1, 2, 3};
  sycl::buffer data(values);
  unordered.submit([&](sycl::handler& group) {
    const auto out = data.get_access<sycl::access::mode::discard_write>(group);
    const sycl::accessor<const int> in = data.get_access(group, sycl::read_only);
    group.parallel_for(3, [=](sycl::item<1> i) { out[i] = 2 * in[i]; });
  });
  EXPECT_EQ(data.get_access<sycl::access::mode::read>()[2], 6);
}

TEST_P(OnDevice, PlaceholdersMustBeRequired) {
  Integers values{1};
  sycl::buffer data(values);
  const sycl::accessor<int, 0> only(data);
  EXPECT_TRUE(only.is_placeholder());
  const auto run = [&](bool require) {
    unordered.submit([&](sycl::handler& group) {
      if (require) {
        group.require(only);
      }
      group.single_task([=] { only = only + 1; });
    });
  };
  run(true);
  EXPECT_EQ(thrown_by([&] { run(false); }), errc::kernel_argument);
  EXPECT_EQ(content(data), Integers{2});
}

TEST_P(OnDevice, SubBuffersAndReinterpretedBuffersShareTheirParentsBytes) {
  Integers values(12, 0);
  sycl::buffer<int, 2> grid(values.data(), {3, 4});
  sycl::buffer<int, 2> middle_row(grid, {1, 0}, {1, 4});
  add(unordered, middle_row.reinterpret<int, 1>(), 0x0102);
  add(unordered, grid.reinterpret<int>(sycl::range(12)), 1);
  EXPECT_EQ(content(grid), (Integers{1, 1, 1, 1, 259, 259, 259, 259, 1, 1, 1, 1}));
  auto bytes = middle_row.reinterpret<char, 1>();
  EXPECT_EQ(bytes.get_host_access()[4], 3);
  EXPECT_EQ(thrown_by([&] { return sycl::buffer<int, 2>(grid, {0, 0}, {2, 2}); }), errc::invalid);
  EXPECT_EQ(thrown_by([&] { return sycl::buffer<int, 2>(grid, {2, 0}, {2, 4}); }), errc::invalid);
  EXPECT_EQ(thrown_by([&] { return grid.reinterpret<int>(sycl::range(11)); }), errc::invalid);
}

TEST_P(OnDevice, HandlersCopyAndFillBoxes) {
  const Integers source = counting(6);
  Integers result(4);
  sycl::buffer<int, 2> grid({4, 4});
  sycl::buffer<int, 2> other({4, 4});
  const auto box = [](auto& data, sycl::range<2> extent, sycl::id<2> offset) {
    return sycl::accessor(data, extent, offset);
  };
  unordered.fill(sycl::accessor(grid), -1);
  unordered.fill(sycl::accessor(other), 0);
  unordered.copy(source.data(), box(grid, {2, 3}, {1, 1}));
  unordered.fill(box(grid, {4, 1}, {0, 0}), 8);
  unordered.copy(box(grid, {2, 3}, {1, 1}), box(other, {3, 2}, {0, 2}));
  unordered.copy(box(grid, {2, 2}, {1, 0}), result.data()).wait_and_throw();
  EXPECT_EQ(content(grid), (Integers{8, -1, -1, -1, 8, 0, 1, 2, 8, 3, 4, 5, 8, -1, -1, -1}));
  EXPECT_EQ(content(other), (Integers{0, 0, 0, 1, 0, 0, 2, 3, 0, 0, 4, 5, 0, 0, 0, 0}));
  EXPECT_EQ(result, (Integers{8, 0, 8, 3}));
  EXPECT_EQ(thrown_by([&] { unordered.copy(sycl::accessor(grid), box(other, {1, 1}, {})); }), errc::invalid);
}

TEST_P(OnDevice, EmptyBuffersAndRangesDoNothing) {
  Integers nothing;
  sycl::buffer data(nothing);
  add(unordered, data, 1);
  unordered.memcpy(nullptr, nullptr, 0);
  unordered.wait_and_throw();
  EXPECT_EQ(content(data), nothing);
  EXPECT_EQ(thrown_by([] { return sycl::buffer<int, 2>({size_t{1} << 40, size_t{1} << 40}); }),
            errc::memory_allocation);
}

// Kernels on any device, host tasks and host accessors, on random parts of one buffer, against a plain vector.
TEST_P(OnDevice, RandomCommandsOnABufferActInTheirOrder) {
  const std::vector<sycl::device> devices = sycl::device::get_devices();
  auto queues = tabulate(devices.size(), [&](size_t i) { return sycl::queue(devices[i], rethrow_first); });
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed + 100 * GetParam());
    const size_t size = seed % 2 == 0 ? 50 : 40'000;
    Integers model = counting(size);
    Integers actual = model;
    {
      auto data = seed % 3 == 0 ? sycl::buffer(model.begin(), model.end()) : sycl::buffer(actual);
      data.set_final_data(actual.data());
      for (int step = 0; step < 40; ++step) {
        const size_t first = random() % 3 == 0 ? 0 : random() % size;
        const sycl::range count(random() % 3 == 0 ? size - first : 1 + random() % (size - first));
        const bool overwrite = random() % 3 == 0;
        const auto properties = overwrite ? sycl::property_list{sycl::no_init} : sycl::property_list{};
        const auto change = [=](int& value) { value = overwrite ? step : (value * 3 + step) % 1009; };
        const auto part = model.begin() + first;
        const unsigned kind = random() % 4;
        if (kind == 0) {
          const sycl::host_accessor seen(data, count, sycl::id(first), sycl::read_only);
          ASSERT_TRUE(std::equal(seen.begin(), seen.end(), part)) << "seed " << seed << ", step " << step;
          continue;
        }
        std::for_each(part, part + count[0], change);
        if (kind == 1) {
          std::ranges::for_each(sycl::host_accessor(data, count, sycl::id(first), properties), change);
          continue;
        }
        queues[random() % queues.size()].submit([&](sycl::handler& group) {
          const sycl::accessor values(data, group, count, sycl::id(first), properties);
          if (kind == 2) {
            group.host_task([=] { std::ranges::for_each(values, change); });
          } else {
            group.parallel_for(count, [=](size_t i) { change(values[i]); });
          }
        });
      }
    }
    ASSERT_EQ(actual, model) << "seed " << seed;
  }
}

struct Link {
  Link* next;
  int value;
};

TEST_P(OnDevice, ALinkedListBuiltHereIsWalkedOnEveryDevice) {
  constexpr int length = 101;
  Link* const even = zeros<Link>(length);
  Link* const odd = zeros<Link>(length);
  Link** const head = zeros<Link*>(1);
  unsigned* const digest = zeros<unsigned>(1);
  unsigned expected = 0;
  for (const sycl::device& walker : sycl::device::get_devices()) {
    const int salt = expected % 1000;
    const sycl::event built = queue.parallel_for(length, [=](int i) {
      const auto place = [=](int position) { return (position % 2 == 0 ? even : odd) + position * 37 % length; };
      *place(i) = {i + 1 < length ? place(i + 1) : nullptr, i * i + salt};
      if (i == 0) {
        *head = place(0);
      }
    });
    sycl::queue other(walker, rethrow_first);
    other.single_task(built, [=] {
      *digest = 0;
      for (const Link* link = *head; link != nullptr; link = link->next) {
        *digest = *digest * 31 + link->value;
      }
    });
    other.wait_and_throw();
    expected = 0;
    for (int i = 0; i < length; ++i) {
      expected = expected * 31 + i * i + salt;
    }
    EXPECT_EQ(download(digest, 1)[0], expected);
  }
}

TEST_P(OnDevice, UsmIsCopiedFilledAndQueried) {
  constexpr size_t count = 700'000;
  int* const first = upload(counting(count));
  int* const second = sycl::aligned_alloc_device<int>(1 << 16, count, queue);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(second) % (1 << 16), 0U);
  queue.memcpy(second, first, count * sizeof(int));
  queue.memset(second + 1, 0xff, sizeof(int));
  queue.fill(second + 2, std::array{7, 8, 9}, 2);
  queue.prefetch(second, 4);
  Integers expected = counting(count);
  std::ranges::copy(Integers{0, -1, 7, 8, 9, 7, 8, 9}, expected.begin());
  EXPECT_EQ(download(second, count), expected);
  Integers on_host(count);
  queue.copy(expected.data(), on_host.data(), count).wait_and_throw();
  EXPECT_EQ(on_host, expected);

  const sycl::context scope = queue.get_context();
  EXPECT_EQ(sycl::get_pointer_type(second + 5, scope), sycl::usm::alloc::device);
  EXPECT_TRUE(sycl::get_pointer_device(second + 5, scope) == device);
  EXPECT_EQ(sycl::get_pointer_type(on_host.data(), scope), sycl::usm::alloc::unknown);
  EXPECT_EQ(thrown_by([&] { sycl::free(second + 1, queue); }), errc::invalid);
  sycl::free(second, queue);
  EXPECT_EQ(thrown_by([&] { sycl::free(second, queue); }), errc::invalid);
  EXPECT_EQ(sycl::malloc_device<int>(size_t{1} << 50, queue), nullptr);
  EXPECT_EQ(sycl::malloc_device<int>(size_t{1} << 63, queue), nullptr);
}

TEST_P(OnDevice, HostAndKernelsTakeTurnsWithSharedAndHostMemory) {
  EXPECT_TRUE(device.has(sycl::aspect::usm_shared_allocations) && device.has(sycl::aspect::usm_host_allocations));
  using Allocator = sycl::usm_allocator<int, sycl::usm::alloc::shared>;
  std::vector<int, Allocator> values(1000, 1, Allocator(queue));
  int* const term = sycl::malloc_host<int>(1, queue.get_context());
  EXPECT_EQ(sycl::get_pointer_type(term, queue.get_context()), sycl::usm::alloc::host);
  for (*term = 1; *term <= 3; ++*term) {
    queue.parallel_for(values.size(), [=, data = values.data()](size_t i) { data[i] += *term; }).wait_and_throw();
    values[999] *= 10;
  }
  EXPECT_EQ(values[0], 7);
  EXPECT_EQ(values[999], 2230);
  sycl::free(term, queue);
}

}  // namespace
}  // namespace tandem::test

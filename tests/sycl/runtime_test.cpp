// Devices, queues, events, host tasks, errors and kernels from source.
#include <atomic>
#include <thread>
#include <unordered_set>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

namespace experimental = sycl::ext::oneapi::experimental;
namespace info = sycl::info;
using sycl::errc;

INSTANTIATE_TEST_SUITE_P(Every, OnDevice, testing::Range<size_t>(0, sycl::device::get_devices().size()));

TEST(Platform, ListsItsDevicesWithTheDefaultFirst) {
  const auto platforms = sycl::platform::get_platforms();
  ASSERT_EQ(platforms.size(), 1U);
  const auto devices = platforms[0].get_devices();
  EXPECT_EQ(platforms[0].get_info<info::platform::name>(), "Tandem");
  EXPECT_TRUE(sycl::device(sycl::default_selector_v) == devices.at(0));
  EXPECT_TRUE(sycl::queue().get_device() == devices.at(0));
  EXPECT_TRUE(sycl::queue().get_context() == sycl::queue().get_context());
  EXPECT_EQ(std::unordered_set<sycl::device>(devices.begin(), devices.end()).size(), devices.size());
}

int reject_all(const sycl::device& /*candidate*/) { return -1; }

TEST(Platform, SelectorsPickByScoreOrThrow) {
  EXPECT_TRUE(sycl::device(sycl::cpu_selector_v).is_cpu());
  EXPECT_TRUE(sycl::queue(sycl::aspect_selector(sycl::aspect::cpu, sycl::aspect::fp64)).get_device().is_cpu());
  const sycl::device last = sycl::device::get_devices().back();
  EXPECT_TRUE(sycl::device([&](const sycl::device& candidate) { return candidate == last ? 7 : 3; }) == last);
  EXPECT_EQ(thrown_by([] { return sycl::queue(reject_all, [](const auto& list) { rethrow_first(list); }); }),
            errc::runtime);
  EXPECT_EQ(thrown_by([] { return sycl::device(sycl::aspect_selector<sycl::aspect::image>()); }), errc::runtime);
  EXPECT_EQ(thrown_by([] { return sycl::queue(sycl::gpu_selector_v); }),
            sycl::device::get_devices(info::device_type::gpu).empty() ? errc::runtime : errc::success);
}

TEST(Platform, AFailureWithNoHandlerIsPrintedOnceAtTheNextWait) {
  sycl::queue queue;
  const auto fail = [](sycl::handler& group) { group.host_task([] { throw std::runtime_error("out of cheese"); }); };
  testing::internal::CaptureStderr();
  queue.submit(fail);
  queue.wait();
  queue.submit(fail).wait();
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "tandem: a command failed, and its queue has no async_handler: out of cheese\n");
}

TEST_P(OnDevice, DescribesItself) {
  EXPECT_NE(device.get_info<info::device::name>(), "");
  EXPECT_GE(device.get_info<info::device::max_compute_units>(), 1U);
  EXPECT_GE(device.get_info<info::device::max_work_group_size>(), 256U);
  EXPECT_GE(device.get_info<info::device::max_work_item_sizes<3>>()[2], 256U);
  EXPECT_GE(device.get_info<info::device::local_mem_size>(), 32U << 10);
  EXPECT_EQ(device.is_cpu() + device.is_gpu() + device.is_accelerator(), 1);
  for (const sycl::aspect listed : device.get_info<info::device::aspects>()) {
    EXPECT_TRUE(device.has(listed));
  }
  EXPECT_TRUE(queue.is_in_order());
  EXPECT_FALSE(unordered.has_property<sycl::property::queue::in_order>());
  EXPECT_EQ(thrown_by([&] { unordered.get_property<sycl::property::queue::in_order>(); }), errc::invalid);
}

TEST_P(OnDevice, EventsOrderAnOutOfOrderQueue) {
  constexpr size_t count = 5000;
  int* const a = zeros<int>(count);
  int* const b = zeros<int>(count);
  const sycl::event first = unordered.fill(a, 3, count);
  const sycl::event second = unordered.parallel_for(count, [=](size_t i) { b[i] = i; });
  const sycl::event sum = unordered.parallel_for(count, {first, second}, [=](size_t i) { a[i] += b[i]; });
  std::vector<sycl::event> events{sum, sycl::event()};
  const sycl::event last = unordered.single_task(events, [=] { a[0] = -a[count - 1]; });
  std::vector<int> result(count);
  const sycl::event copied = unordered.memcpy(result.data(), a, count * sizeof(int), last);

  while (copied.get_info<info::event::command_execution_status>() != info::event_command_status::complete) {
    std::this_thread::yield();
  }
  EXPECT_EQ(result, tabulate(count, [](int i) { return i == 0 ? -5002 : i + 3; }));
}

TEST_P(OnDevice, HostTasksTakeTheirTurnInAnInOrderQueue) {
  int* const value = upload<int>({1});
  int on_host = 0;
  for (int round = 0; round < 10; ++round) {
    queue.single_task([=] { *value *= 2; });
    queue.copy(value, &on_host, 1);
    queue.submit(
        [&](sycl::handler& group) { group.host_task([&, step = std::make_unique<int>(1)] { on_host += *step; }); });
    queue.copy(&on_host, value, 1);
  }
  EXPECT_EQ(download(value, 1)[0], 2047);
}

TEST_P(OnDevice, ThreadsShareAQueueAndABuffer) {
  int total = 0;
  {
    sycl::buffer counter(&total, sycl::range(1));
    const auto add_many = [&] {
      for (int round = 0; round < 50; ++round) {
        unordered.submit([&](sycl::handler& group) {
          sycl::accessor count(counter, group);
          group.single_task([=] { ++count[0]; });
        });
        if (round % 10 == 0) {
          sycl::host_accessor{counter}[0] += 1000;
        }
      }
    };
    const auto threads = tabulate(4, [&](size_t) { return std::jthread(add_many); });
  }
  EXPECT_EQ(total, 20200);
}

TEST_P(OnDevice, ProfilingGivesOrderedTimesAndThePhysicalDevice) {
  sycl::queue timed(device, sycl::property::queue::enable_profiling());
  int* const values = zeros<int>(100);
  const sycl::event done = timed.parallel_for(100, [=](size_t i) { values[i] = 1; });
  const auto start = done.get_profiling_info<info::event_profiling::command_start>();
  EXPECT_LE(done.get_profiling_info<info::event_profiling::command_submit>(), start);
  EXPECT_LE(start, done.get_profiling_info<info::event_profiling::command_end>());
  const sycl::device ran_on = done.get_profiling_info<sycl::ext::tandem::info::event_profiling::device>();
  EXPECT_TRUE(device.is_accelerator() ? !ran_on.is_accelerator() : ran_on == device);
  EXPECT_EQ(thrown_by([&] { queue.fill(values, 0, 1).get_profiling_info<info::event_profiling::command_end>(); }),
            errc::invalid);
}

TEST_P(OnDevice, MistakesThrowAtOnceAndSubmitNothing) {
  int* const flag = zeros<int>(1);
  const auto raise = [=](auto) { *flag = 1; };
  EXPECT_EQ(thrown_by([&] { queue.parallel_for(sycl::nd_range<1>(10, 3), raise); }), errc::nd_range);
  EXPECT_EQ(thrown_by([&] { queue.parallel_for(sycl::nd_range<1>(10, 0), raise); }), errc::nd_range);
  EXPECT_EQ(thrown_by([&] { queue.parallel_for(sycl::nd_range<1>(1 << 20, 1 << 20), raise); }), errc::nd_range);
  EXPECT_EQ(thrown_by([&] { queue.memset(flag, 1, 1 << 20); }), errc::invalid);
  EXPECT_EQ(thrown_by([&] { queue.memcpy(nullptr, flag, 4); }), errc::invalid);

  const auto submitting = [&](const auto& command_group) { return thrown_by([&] { queue.submit(command_group); }); };
  EXPECT_EQ(submitting([&](sycl::handler& group) {
              group.fill(flag, 1, 1);
              group.fill(flag, 2, 1);
            }),
            errc::invalid);
  EXPECT_EQ(submitting([&](sycl::handler& group) {
              const sycl::local_accessor<int> local(4, group);
              group.parallel_for(4, [=](sycl::id<1> i) { *flag = local[i]; });
            }),
            errc::kernel_argument);
  EXPECT_EQ(submitting([&](sycl::handler& group) {
              const sycl::local_accessor<int> uncaptured(size_t{1} << 30, group);
              group.single_task([] {});
            }),
            errc::success);
  EXPECT_EQ(submitting([&](sycl::handler& group) {
              const sycl::local_accessor<int> local(size_t{1} << 62, group);
              group.parallel_for(sycl::nd_range<1>(4, 4), [=](sycl::nd_item<1>) { *flag = local[0]; });
            }),
            errc::memory_allocation);
  EXPECT_EQ(download(flag, 1)[0], 0);
}

struct Tantrum {
  int strength;
};

TEST_P(OnDevice, AHostTasksExceptionReachesTheHandlerAndStopsWhatDependsOnIt) {
  std::vector<std::exception_ptr> seen;
  const sycl::context scope(device, [&](const sycl::exception_list& list) { seen.assign(list.begin(), list.end()); });
  sycl::queue failing(scope, device);
  bool dependant_ran = false;
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass)
  const sycl::event failed = failing.submit([](sycl::handler& group) { group.host_task([] { throw Tantrum{7}; }); });
  failing.submit([&](sycl::handler& group) {
    group.depends_on(failed);
    group.host_task([&] { dependant_ran = true; });
  });
  failing.wait();
  EXPECT_TRUE(seen.empty());

  failing.throw_asynchronous();
  ASSERT_EQ(seen.size(), 1U);
  EXPECT_THROW(std::rethrow_exception(seen[0]), Tantrum);
  seen.clear();
  failing.wait_and_throw();
  EXPECT_TRUE(seen.empty());
  EXPECT_FALSE(dependant_ran);
}

TEST_P(OnDevice, PoisonedDataIsNeitherShownNorWrittenBack) {
  int value = 5;
  testing::internal::CaptureStderr();
  {
    sycl::buffer data(&value, sycl::range(1));
    const sycl::event failed =
        unordered.submit([](sycl::handler& group) { group.host_task([] { throw std::runtime_error("no"); }); });
    unordered.submit([&](sycl::handler& group) {
      group.depends_on(failed);
      group.fill(sycl::accessor(data, group, sycl::write_only), 6);
    });
    EXPECT_EQ(thrown_by([&] { return sycl::host_accessor(data, sycl::read_only); }), errc::runtime);
    EXPECT_THROW(unordered.wait_and_throw(), std::runtime_error);
  }
  EXPECT_NE(testing::internal::GetCapturedStderr().find("not written back"), std::string::npos);
  EXPECT_EQ(value, 5);
}

auto build_opencl(const sycl::queue& queue, const std::string& source, const experimental::properties& given = {}) {
  return experimental::build(experimental::create_kernel_bundle_from_source(
                                 queue.get_context(), experimental::source_language::opencl, source),
                             given);
}

TEST_P(OnDevice, OpenClKernelsTakeEveryKindOfArgument) {
  const auto bundle = build_opencl(queue, R"(
    kernel void mirror(global const int* in, local int* row, global int* out, int2 terms) {
      size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
      row[get_local_id(0)] = in[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[i] = row[get_local_size(0) - 1 - get_local_id(0)] * SCALE + terms.x - terms.y;
    })",
                                   experimental::properties{experimental::build_options("-DSCALE=3 -DUNUSED")});
  EXPECT_FALSE(bundle.ext_oneapi_has_kernel("absent"));
  EXPECT_EQ(thrown_by([&] { bundle.ext_oneapi_get_kernel("absent"); }), errc::invalid);
  const sycl::kernel mirror = bundle.ext_oneapi_get_kernel("mirror");
  EXPECT_EQ(mirror.get_info<info::kernel::num_args>(), 4U);

  const std::vector<int> input = random_integers(48, 0, 99);
  sycl::buffer in(input);
  int* const out = zeros<int>(48);
  const auto run = [&](const auto&... last_arguments) {
    queue.submit([&](sycl::handler& group) {
      group.set_args(sycl::accessor(in, group, sycl::read_only), sycl::local_accessor<int>(16, group), out,
                     last_arguments...);
      group.parallel_for(sycl::nd_range<2>({3, 16}, {1, 16}), mirror);
    });
  };
  run(sycl::int2(9, 2));
  EXPECT_EQ(download(out, 48), tabulate(48, [&](size_t i) { return input[i ^ 15] * 3 + 7; }));
  EXPECT_EQ(thrown_by([&] { run(); }), errc::kernel_argument);
  EXPECT_EQ(thrown_by([&] { run(1); }), errc::kernel_argument);
  EXPECT_EQ(thrown_by([&] { run(sycl::int2(), 1); }), errc::kernel_argument);
}

TEST(Platform, AnOpenClBuildErrorComesWithItsLog) {
  std::string log;
  EXPECT_EQ(thrown_by([&] {
              build_opencl(sycl::queue(), "kernel void k() { mystery = 1; }",
                           experimental::properties{experimental::save_log(&log)});
            }),
            errc::build);
  EXPECT_NE(log.find("mystery"), std::string::npos) << log;
}

}  // namespace
}  // namespace tandem::test

// Sub-devices, properties, pointers, kernel bundles and specialisation constants.
#include <future>
#include <unordered_set>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

namespace info = sycl::info;
namespace property = sycl::property;
using sycl::bundle_state;
using sycl::errc;
using enum info::partition_property;

static_assert(sycl::is_property_of_v<property::buffer::use_mutex, sycl::buffer<int>> &&
              !sycl::is_property_of_v<property::no_init, sycl::queue>);
static_assert(sycl::all_devices_have_v<sycl::aspect::online_linker> && !sycl::any_device_has_v<sycl::aspect::image>);
static_assert(sycl::is_device_copyable_v<const std::pair<int, std::tuple<float>>> &&
              !sycl::is_device_copyable_v<std::optional<std::string>>);

TEST(Platform, OffersTheDefaultDeviceAsAGpuOnRequest) {
  const bool is_asked = std::getenv("TANDEM_NODE_AS_GPU") != nullptr;
  EXPECT_EQ(sycl::device().is_gpu(), is_asked);
  EXPECT_EQ(sycl::device::get_devices(info::device_type::cpu).size(), 1U);
  if (is_asked) {
    EXPECT_TRUE(sycl::device(sycl::gpu_selector_v) == sycl::device());
  }
}

TEST_P(OnDevice, DividesIntoSubDevicesOrSaysThatItCannot) {
  const size_t units = device.get_info<info::device::max_compute_units>();
  EXPECT_EQ(thrown_by([&] { device.get_info<info::device::parent_device>(); }), errc::invalid);
  if (device.get_info<info::device::partition_properties>().empty()) {
    EXPECT_EQ(thrown_by([&] { device.create_sub_devices<partition_equally>(1); }), errc::feature_not_supported);
    return;
  }
  EXPECT_EQ(thrown_by([&] { device.create_sub_devices<partition_equally>(0); }), errc::invalid);
  EXPECT_EQ(thrown_by([&] { device.create_sub_devices<partition_by_counts>({units, 1}); }), errc::invalid);
  size_t in_domains = 0;
  for (const auto& part :
       device.create_sub_devices<partition_by_affinity_domain>(info::partition_affinity_domain::next_partitionable)) {
    in_domains += part.get_info<info::device::max_compute_units>();
  }
  EXPECT_EQ(in_domains, units);

  const std::vector<sycl::device> parts = device.create_sub_devices<partition_equally>(1);
  EXPECT_EQ(std::unordered_set(parts.begin(), parts.end()).size(), units);
  EXPECT_TRUE(parts.back().get_info<info::device::parent_device>() == device);
  EXPECT_EQ(parts.back().get_info<info::device::partition_type_property>(), partition_equally);
  EXPECT_EQ(thrown_by([&] { return sycl::queue(sycl::context(parts.front()), parts.back()); }), errc::invalid);
  queue = sycl::queue(sycl::context(device), parts.back(), property::queue::in_order());
  EXPECT_EQ(compute(1000, [](size_t i) { return 2 * i; }).back(), 1998U);
}

TEST_P(OnDevice, ListsTheEventsThatACommandWaitsFor) {
  std::promise<void> release;
  const sycl::event first =
      unordered.submit([&](sycl::handler& group) { group.host_task([&] { release.get_future().wait(); }); });
  const sycl::event second = unordered.submit([&](sycl::handler& group) {
    group.depends_on(first);
    group.host_task(
        [](const sycl::interop_handle& handle) { EXPECT_EQ(handle.get_backend(), sycl::backend::ext_tandem); });
  });
  EXPECT_TRUE(second.get_wait_list() == std::vector{first});
  EXPECT_TRUE(first.get_wait_list().empty());
  release.set_value();
  second.wait_and_throw();
}

sycl::event add_one(sycl::queue& queue, sycl::buffer<int>& data) {
  return queue.submit([&](sycl::handler& group) {
    const sycl::accessor values(data, group);
    group.parallel_for(data.get_range(), [=](size_t i) { ++values[i]; });
  });
}

TEST_P(OnDevice, SharesABuffersMemoryUnderAMutex) {
  std::mutex mutex;
  std::vector<int> values{1, 2};
  const auto exchange_first = [&](int value) {
    const std::lock_guard lock(mutex);
    return std::exchange(values[0], value);
  };
  {
    sycl::buffer data(values, {property::buffer::use_mutex(mutex)});
    EXPECT_EQ(data.get_property<property::buffer::use_mutex>().get_mutex_ptr(), &mutex);
    add_one(queue, data).wait();
    EXPECT_EQ(exchange_first(10), 2);
    sycl::host_accessor(data)[0] *= 2;
    EXPECT_EQ(exchange_first(30), 20);
    add_one(queue, data);
    add_one(unordered, data);
  }
  EXPECT_EQ(values, (std::vector{32, 5}));
}

TEST_P(OnDevice, RemembersABuffersContext) {
  sycl::queue other(sycl::context(device), device);
  sycl::buffer<int> data(1, {property::buffer::context_bound(other.get_context())});
  EXPECT_EQ(data.get_property<property::buffer::context_bound>().get_context(), other.get_context());
  EXPECT_EQ(thrown_by([&] { add_one(queue, data).wait(); }), errc::success);
  EXPECT_EQ(thrown_by([&] { data.get_property<property::buffer::use_mutex>(); }), errc::invalid);
}

static_assert(std::is_same_v<decltype(sycl::buffer{std::declval<int*>(), {1}}), sycl::buffer<int, 1>>);

TEST(Platform, ARangedHostAccessorPointsToTheStartOfConstantData) {
  const std::vector<int> values{7, 8, 9};
  sycl::buffer<const int> data(values.data(), 3);
  const sycl::host_accessor last(data, sycl::range(1), sycl::id(2));
  EXPECT_EQ(std::vector(last.get_pointer(), last.get_pointer() + 3), values);
}

TEST(Platform, EachDefaultEventIsAnObjectOfItsOwn) {
  const std::vector<sycl::event> events(2);
  EXPECT_NE(events[0], events[1]);
  EXPECT_EQ(events[0], sycl::event(events[0]));
}

TEST_P(OnDevice, HasTheSystemScopeWhereItSharesAtomicsWithTheHost) {
  const auto has_system = [](const std::vector<sycl::memory_scope>& scopes) {
    return scopes.back() == sycl::memory_scope::system;
  };
  EXPECT_EQ(has_system(device.get_info<sycl::info::device::atomic_memory_scope_capabilities>()),
            device.has(sycl::aspect::usm_atomic_shared_allocations));
  EXPECT_EQ(has_system(sycl::context().get_info<sycl::info::context::atomic_fence_scope_capabilities>()),
            sycl::platform().has(sycl::aspect::usm_atomic_shared_allocations));
}

TEST_P(OnDevice, WritesASubBufferBackByItself) {
  std::vector<int> values{1, 2, 3, 4};
  std::vector<int> copy(2);
  sycl::buffer whole(values);
  {
    sycl::buffer part(whole, sycl::id(1), sycl::range(2));
    part.set_final_data(copy.data());
    add_one(queue, part);
  }
  EXPECT_EQ(copy, (std::vector{3, 4}));
}

TEST_P(OnDevice, CastsAPointerOnlyToItsOwnAddressSpace) {
  using enum sycl::access::address_space;
  int* const spaces = zeros<int>(3);
  queue.submit([&](sycl::handler& group) {
    const sycl::local_accessor<int> shared(1, group);
    group.parallel_for(sycl::nd_range<1>(1, 1), [=](sycl::nd_item<1>) {
      const auto space_of = [](int* pointer) {
        constexpr auto raw = sycl::access::decorated::no;
        return (sycl::address_space_cast<global_space, raw>(pointer) != nullptr ? 1 : 0) +
               (sycl::address_space_cast<local_space, raw>(pointer) != nullptr ? 2 : 0) +
               (sycl::address_space_cast<private_space, raw>(pointer) != nullptr ? 4 : 0);
      };
      int own = 0;
      spaces[0] = space_of(spaces);
      spaces[1] = space_of(sycl::multi_ptr(shared).get());
      spaces[2] = space_of(&own);
    });
  });
  EXPECT_EQ(download(spaces, 3), (std::vector{1, 2, 4}));
}

struct Line {
  int slope;
  double intercept;
};
constexpr sycl::specialization_id<Line> line(Line{2, 0.5});
constexpr sycl::specialization_id<int> unread(7);

struct EvaluateLine {
  double* result;
  void operator()(sycl::kernel_handler constants) const {
    const Line given = constants.get_specialization_constant<line>();
    *result = given.slope * 10 + given.intercept;
  }
};

TEST_P(OnDevice, BuildsInTheConstantsOfACommandGroup) {
  double* const results = zeros<double>(3);
  queue.submit([&](sycl::handler& group) {
    group.set_specialization_constant<line>({3, 0.25});
    EXPECT_EQ(group.get_specialization_constant<line>().slope, 3);
    EXPECT_EQ(group.get_specialization_constant<unread>(), 7);
    group.single_task(EvaluateLine{results});
  });
  queue.single_task(EvaluateLine{results + 1});
  queue.submit([&](sycl::handler& group) {
    group.single_task(EvaluateLine{results + 2});
    group.set_specialization_constant<line>({4, 0});
  });
  EXPECT_EQ(download(results, 3), (std::vector{30.25, 20.5, 40.0}));
}

TEST_P(OnDevice, RunsAKernelFromABundle) {
  const sycl::context context = queue.get_context();
  auto input = sycl::get_kernel_bundle<EvaluateLine, bundle_state::input>(context, {device, device});
  EXPECT_TRUE(input.has_specialization_constant<line>() && !input.has_specialization_constant<unread>());
  input.set_specialization_constant<line>({4, 0});
  const auto built = sycl::link(sycl::compile(input));
  EXPECT_TRUE(built == sycl::build(input) && built == sycl::join(std::vector{built, built}));
  EXPECT_TRUE(built.get_devices() == std::vector{device} &&
              built.begin()->has_kernel(sycl::get_kernel_id<EvaluateLine>()));
  EXPECT_GT(sycl::get_kernel_bundle<bundle_state::input>(context).get_kernel_ids().size(), 3U);

  const sycl::kernel kernel = built.get_kernel<EvaluateLine>();
  EXPECT_GE(kernel.get_info<info::kernel_device_specific::work_group_size>(device), 256U);
  EXPECT_EQ(thrown_by([&] { kernel.get_info<info::kernel::num_args>(); }), errc::invalid);

  double* const result = zeros<double>(1);
  const auto run_with = [&](const sycl::kernel_bundle<bundle_state::executable>& bundle) {
    return thrown_by([&] {
      queue.submit([&](sycl::handler& group) {
        group.use_kernel_bundle(bundle);
        EXPECT_EQ(thrown_by([&] { group.set_specialization_constant<unread>(1); }), errc::invalid);
        group.single_task(EvaluateLine{result});
      });
    });
  };
  EXPECT_EQ(run_with(kernel.get_kernel_bundle()), errc::success);
  EXPECT_EQ(download(result, 1)[0], 40);
  EXPECT_EQ(run_with(sycl::get_kernel_bundle<bundle_state::executable>(context, [](auto) { return false; })),
            errc::kernel_not_supported);
  EXPECT_EQ(run_with(sycl::get_kernel_bundle<bundle_state::executable>(sycl::context(device))), errc::invalid);
  EXPECT_EQ(thrown_by([&] { sycl::build(input, std::vector<sycl::device>{}); }), errc::invalid);
  EXPECT_EQ(thrown_by([] { sycl::get_kernel_id<Line>(); }), errc::invalid);
}

}  // namespace
}  // namespace tandem::test

// The HIP binding, against stand-ins that check each call.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <thread>

#include "daemon/devices/gpu/gpu.hpp"
#include "daemon/devices/gpu/translated_arguments.hpp"
#include "tests/gpu/rig.hpp"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <typename Value>
Value value_at(const std::string& bytes, std::size_t offset = 0) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

const Kernel& increment() {
  static const Kernel kernel = opencl_kernel("kernel void k(global int* a) { a[get_global_id(0)] += 1; }");
  return kernel;
}

void expect_failure(Pending pending, v1::ErrorCode code, const testing::Matcher<std::string>& message) {
  const daemon::Outcome outcome = pending.wait();
  EXPECT_EQ(outcome.error, code);
  EXPECT_THAT(outcome.message, message);
}

class Hip : public testing::TestWithParam<int> {
 protected:
  void TearDown() override {
    rig_.reset();
    EXPECT_THAT(control_.take_complaints(), IsEmpty());
  }

  Pending start_increment(const kernels::Geometry& geometry = {}) {
    return rig_->start(rig_->whole(increment(), pack(data_.address + 4), geometry));
  }

  /// Launch N increments from element `first` + N, so that the arguments show the order.
  std::vector<daemon::KernelLaunch> increments(std::size_t count, std::size_t first = 0) {
    std::vector<daemon::KernelLaunch> launches;
    while (launches.size() < count) {
      launches.push_back(rig_->whole(increment(), pack(data_.address + 4 * (first + launches.size()))));
      launches.back().timed = false;
    }
    return launches;
  }

  void expect_increments(std::size_t count, std::size_t first = 0) {
    const std::vector<RecordedLaunch> launches = control_.take_launches();
    ASSERT_EQ(launches.size(), count);
    for (std::size_t index = 0; index < count; ++index) {
      EXPECT_EQ(value_at<std::uint64_t>(launches[index].parameters.at(0)), data_.address + 4 * (first + index));
      EXPECT_EQ(launches[index].stream, launches[0].stream);
    }
  }

  Pending start_upload(const std::vector<char>& bytes) {
    Pending pending;
    rig_->memory().upload(data_.device_address, bytes.data(), bytes.size(), pending.completion());
    return pending;
  }

  const std::string library_ = stand_in_library(GetParam());
  StandInControl& control_ = control_of(library_);
  const daemon::ProbeResult probed_ = probe_hip({library_});
  /// The second GPU, so that a thread that forgets to choose it is caught.
  std::optional<Rig> rig_{probed_.devices(1)};
  const daemon::Mapping data_ = rig_->allocate(4 << 20);
};

TEST_P(Hip, DescribesItsGpus) {
  ASSERT_EQ(probed_.devices_size(), 2);
  const v1::Device& first = probed_.devices(0).info();
  EXPECT_EQ(first.kind(), v1::DEVICE_KIND_GPU);
  EXPECT_EQ(first.name(), "AMD Instinct MI50");
  EXPECT_EQ(first.architecture(), "gfx906");
  EXPECT_THAT(first.driver_version(), testing::StartsWith(std::to_string(GetParam()) + ".2."));
  EXPECT_EQ(first.compute_units(), 60U);
  EXPECT_EQ(first.clock_mhz(), 1700U);
  EXPECT_EQ(first.memory_bytes(), stand_in_memory_bytes);
  EXPECT_EQ(first.local_memory_bytes(), 65536U);
  EXPECT_EQ(first.lanes(), 64U);
  EXPECT_EQ(probed_.devices(1).info().name(), "AMD gfx1010");
  EXPECT_EQ(probed_.devices(1).info().lanes(), 32U);
}

TEST_P(Hip, ProbingUsesTheFirstLibraryThatWorksAndSaysWhatIsWrongWithOthers) {
  const daemon::ProbeResult result = probe_hip({"libabsent.so.7", "libm.so.6", library_, stand_in_library(5)});
  EXPECT_EQ(result.devices_size(), 2);
  EXPECT_THAT(result.notes(), ElementsAre("libm.so.6: the library has no function hipInit"));

  control_.fail_once("hipGetDeviceCount", 100);
  EXPECT_THAT(probe_hip({library_}).notes(), ElementsAre(HasSubstr("no GPU was found")));

  control_.fail_once("hipDeviceGetAttribute", 1);
  const daemon::ProbeResult partial = probe_hip({library_});
  EXPECT_THAT(partial.notes(), ElementsAre(HasSubstr("GPU 0 is left out")));
  EXPECT_EQ(partial.devices(0).ordinal(), 1U);
}

TEST_P(Hip, PassesTheJobsPointerItsDeviceAddressAndTheSlice) {
  start_increment({.global_size = {1000, 1, 1}}).expect_success();
  const RecordedLaunch launch = control_.take_launches().at(0);
  EXPECT_EQ(launch.code_object_version, GetParam() == 5 ? 4U : 5U);
  EXPECT_EQ(launch.parameters.at(0), pack(data_.address + 4, kernels::TableReference{}, data_.device_address + 4));
  EXPECT_THAT(value_at<kernels::GpuSlice>(launch.parameters.at(1)).end, ElementsAre(1000, 1, 1));
  EXPECT_EQ(launch.blocks[0], 999 / launch.block[0] + 1);
}

TEST_P(Hip, SplitsLaunchesThatOneGridCannotHold) {
  start_increment({.global_size = {std::uint64_t{1} << 33, 1, 1}}).expect_success();
  EXPECT_EQ(control_.take_launches().size(), 3U);
  start_increment({.global_size = {1, 1 << 25, 1}, .dimensions = 2}).expect_success();
  EXPECT_EQ(control_.take_launches().size(), 3U);
}

TEST_P(Hip, UploadsTheTableOnlyWhenItChanges) {
  const Kernel kernel = opencl_kernel("kernel void k(global int* global* a) { **a = 1; }");
  for (int round = 0; round < 2; ++round) {
    rig_->allocate(100);
    const daemon::KernelLaunch launch = rig_->whole(kernel, pack(data_.address));
    const std::size_t uploads = control_.calls("hipMemcpyHtoDAsync");
    rig_->run(launch);
    rig_->run(launch);
    EXPECT_EQ(control_.calls("hipMemcpyHtoDAsync"), uploads + 1);
    const auto table = value_at<kernels::TableReference>(control_.take_launches().at(1).parameters.at(0), 8);
    const std::vector<kernels::TableEntry> expected = daemon::translation_table(launch.mappings);
    EXPECT_EQ(control_.read_device_memory(table.address, table.entries * sizeof expected[0]),
              std::string(reinterpret_cast<const char*>(expected.data()), std::span(expected).size_bytes()));
  }
}

TEST_P(Hip, DoesEverythingElseWhileAKernelRuns) {
  start_increment().expect_success();
  control_.pause_kernels(true);
  Pending kernel = start_increment();
  const std::vector<int> values(1 << 20, 9);
  const daemon::Mapping other = rig_->allocate(values);
  Pending fill;
  rig_->device().fill(other.device_address, other.bytes, pack(9), fill.completion());
  fill.expect_success();
  EXPECT_TRUE(rig_->read<int>(other) == values);
  rig_->memory().release(rig_->memory().allocate(stand_in_memory_bytes / 4));
  Pending beside = start_increment();
  EXPECT_FALSE(kernel.ended());

  control_.take_launches();
  control_.pause_kernels(false);
  kernel.expect_success();
  beside.expect_success();
  const std::vector<RecordedLaunch> launches = control_.take_launches();
  EXPECT_NE(launches.at(0).stream, launches.at(1).stream);
}

TEST_P(Hip, AsksTheGpusClockOnlyForTimedLaunches) {
  for (const bool timed : {false, true, false, true}) {
    daemon::KernelLaunch launch = rig_->whole(increment(), pack(data_.address));
    launch.timed = timed;
    const std::size_t before = control_.calls("hipEventElapsedTime");
    rig_->run(launch);
    EXPECT_EQ(control_.calls("hipEventElapsedTime") - before, timed ? 1U : 0U);
  }
}

TEST_P(Hip, PutsAChainOnOneStreamWithOneEvent) {
  const std::size_t events = control_.calls("hipEventRecord");
  rig_->start_chain(increments(9)).expect_success();
  expect_increments(9);
  EXPECT_EQ(control_.calls("hipEventRecord"), events + 1);
}

TEST_P(Hip, GivesEachLaunchOfATimedChainItsShare) {
  std::vector<daemon::KernelLaunch> launches = increments(5);
  launches[3].timed = true;
  EXPECT_EQ(rig_->start_chain(launches).wait().shares.size(), 5U);
  expect_increments(5);
}

TEST_P(Hip, ReplaysAChainThatRecursAsAGraphWithTheNewArguments) {
  for (int round = 0; round < 5; ++round) {
    rig_->start_chain(increments(25)).expect_success();
    expect_increments(25);
  }
  const std::size_t launched = control_.calls("hipModuleLaunchKernel");
  const std::size_t changed = control_.calls("hipGraphExecKernelNodeSetParams");
  for (const std::size_t first : {0, 7, 7}) {
    rig_->start_chain(increments(25, first)).expect_success();
    expect_increments(25, first);
  }
  // Graphs of 16 and 8, and one launch left over.
  EXPECT_EQ(control_.calls("hipModuleLaunchKernel") - launched, GetParam() == 5 ? 75U : 3U);
  EXPECT_EQ(control_.calls("hipGraphExecKernelNodeSetParams") - changed, GetParam() == 5 ? 0U : 24U);
}

TEST_P(Hip, NeverTouchesAGraphThatIsRunning) {
  for (int round = 0; round < 12; ++round) {
    control_.pause_kernels(true);
    std::vector<Pending> pending;
    while (pending.size() < 10) {
      pending.push_back(rig_->start_chain(increments(4, pending.size())));
    }
    control_.pause_kernels(false);
    std::ranges::for_each(pending, &Pending::expect_success);
    EXPECT_EQ(control_.take_launches().size(), 40U);
  }
}

TEST_P(Hip, LaunchesOneByOneIfAGraphIsRefused) {
  if (GetParam() > 5) {
    control_.fail_once("hipGraphInstantiateWithFlags", 801);
  }
  for (int round = 0; round < 6; ++round) {
    rig_->start_chain(increments(8)).expect_success();
    expect_increments(8);
  }
}

TEST_P(Hip, RunsNoneOfAChainUnlessAllOfItCompiles) {
  rig_->start_chain(increments(1)).expect_success();
  expect_increments(1);
  std::vector<daemon::KernelLaunch> launches = increments(3);
  launches[2] = rig_->whole(opencl_kernel("kernel void k() {}"), "");
  control_.fail_once("hipModuleLoadData", 218);
  expect_failure(rig_->start_chain(launches), v1::ERROR_CODE_BUILD, HasSubstr("does not accept the code"));
  expect_increments(0);
}

TEST_P(Hip, TriesTunedCodeOnAHotKernelAndOnlyForItsBox) {
  const kernels::Geometry geometry{.global_size = {4096, 4096, 1}, .dimensions = 2};
  const Kernel kernel =
      opencl_kernel("kernel void k(global char* a) { a[get_global_id(1) * 4096 + get_global_id(0)]++; }");
  daemon::KernelLaunch launch = rig_->whole(kernel, pack(data_.address), geometry);
  const auto runs_as_one_row = [&] {
    rig_->run(launch);
    return control_.take_launches().at(0).blocks[1] == 1;
  };
  EXPECT_FALSE(runs_as_one_row());
  // One long launch makes it hot.
  control_.pause_kernels(true);
  Pending slow = rig_->start(launch);
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  control_.pause_kernels(false);
  slow.expect_success();
  control_.take_launches();
  while (!runs_as_one_row()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  launch.box.end[1] -= 1;
  EXPECT_FALSE(runs_as_one_row());
}

TEST_P(Hip, CompletesEachOperationOnceWhicheverThreadSeesItEnd) {
  start_increment().expect_success();
  EXPECT_FALSE(daemon::attend_to_gpus([] { return false; }));
  int attended = 0;
  for (int round = 0; round < 20 || attended == 0; ++round) {
    control_.pause_kernels(true);
    std::vector<Pending> pending{start_increment(), start_increment()};
    EXPECT_FALSE(daemon::attend_to_gpus([] { return true; }));
    const auto resume = [&] {
      control_.pause_kernels(false);
      return false;
    };
    attended += daemon::attend_to_gpus(resume) ? 1 : 0;
    std::ranges::for_each(pending, &Pending::expect_success);
  }
}

TEST_P(Hip, CopiesMappedHostMemoryWhereItLies) {
  std::vector<int> host(3 << 20, 7);
  const std::size_t bytes = host.size() / 2 * sizeof(int);
  const daemon::Mapping half = rig_->allocate(bytes);
  rig_->memory().map_host(host.data(), 2 * bytes);
  const std::size_t buffers = control_.calls("hipHostMalloc");
  std::iota(host.begin(), host.begin() + std::ssize(host) / 2, 0);
  rig_->write(half.device_address, host.data(), bytes);
  Pending back;
  rig_->memory().download(&host[host.size() / 2], half.device_address, bytes, back.completion());
  back.expect_success();
  rig_->memory().unmap_host(host.data());
  EXPECT_TRUE(std::equal(host.begin() + std::ssize(host) / 2, host.end(), host.begin()));
  EXPECT_EQ(control_.calls("hipHostMalloc"), buffers);
}

TEST_P(Hip, MakesNoCallsWhenIdle) {
  start_increment().expect_success();
  const std::size_t queries = control_.calls("hipEventQuery");
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(control_.calls("hipEventQuery"), queries);
}

TEST_P(Hip, FreesSpareBlocksToMakeRoom) {
  const daemon::DeviceAddress most = rig_->memory().allocate(stand_in_memory_bytes * 3 / 4);
  EXPECT_THROW(rig_->memory().allocate(stand_in_memory_bytes / 4), daemon::OutOfDeviceMemory);
  rig_->memory().release(most);
  EXPECT_NO_THROW(rig_->memory().allocate(stand_in_memory_bytes / 4));
}

TEST_P(Hip, ServesTwoGpusFromOneThreadWithHostMemoryMappedIntoBoth) {
  Rig other(probed_.devices(0));
  std::vector<int> host(1024, 3);
  const daemon::Mapping there = other.adopt(other.memory().map_host(host.data(), 4096), 4096);
  const daemon::Mapping here = rig_->adopt(rig_->memory().map_host(host.data(), 4096), 4096);
  other.run(other.whole(increment(), pack(there.address)));
  start_increment().expect_success();
  other.memory().unmap_host(host.data());
  EXPECT_EQ(rig_->read<int>(here), host);
  rig_->memory().unmap_host(host.data());
}

TEST_P(Hip, ARefusedCallFailsOnlyItsOwnOperation) {
  const std::vector<char> bytes(data_.bytes, 1);
  control_.fail_once("hipHostMalloc", 2);
  expect_failure(start_upload(bytes), v1::ERROR_CODE_OUT_OF_MEMORY, HasSubstr("could not pin host memory"));
  control_.fail_once("hipMemcpyHtoDAsync", 1);
  expect_failure(start_upload(bytes), v1::ERROR_CODE_DEVICE, HasSubstr("could not copy to the GPU"));
  control_.fail_once("hipModuleLaunchKernel", 701);
  expect_failure(start_increment(), v1::ERROR_CODE_DEVICE, HasSubstr("more registers or local memory"));
  for (const char* function : {"hipModuleLoadData", "hipModuleGetFunction"}) {
    control_.fail_once(function, 218);
    expect_failure(rig_->start(rig_->whole(opencl_kernel("kernel void k() {}"), "")), v1::ERROR_CODE_BUILD,
                   HasSubstr("does not accept the code"));
  }
  for (const char* function : {"hipMalloc", "hipMemsetD32Async"}) {
    control_.fail_once(function, 1);
    EXPECT_THROW(rig_->allocate(100), std::runtime_error);
  }
  std::vector<char> host(4096);
  for (const char* function : {"hipHostRegister", "hipHostGetDevicePointer"}) {
    control_.fail_once(function, 1);
    EXPECT_THROW(rig_->memory().map_host(host.data(), host.size()), std::runtime_error);
  }
  start_upload(bytes).expect_success();
  start_increment().expect_success();
}

TEST_P(Hip, AFailureToOpenLeavesNothingBehind) {
  for (const char* function : {"hipSetDevice", "hipSetDeviceFlags", "hipStreamCreateWithFlags"}) {
    rig_.reset();
    control_.fail_once(function, 101);
    EXPECT_THROW(rig_.emplace(probed_.devices(1)), std::runtime_error);
  }
}

TEST_P(Hip, AFaultFailsWhatRunsAndAllThatFollows) {
  start_increment().expect_success();
  control_.pause_kernels(true);
  control_.fault_in_next_kernel(700);
  const std::vector<Pending> running{start_increment(), start_increment(), start_increment()};
  control_.pause_kernels(false);
  for (const Pending& pending : running) {
    expect_failure(pending, v1::ERROR_CODE_DEVICE, HasSubstr("an access to an illegal address"));
  }
  const auto earlier = AllOf(HasSubstr("failed earlier"), HasSubstr("illegal address"));
  expect_failure(start_increment(), v1::ERROR_CODE_DEVICE, earlier);
  const std::vector<char> bytes(100);
  expect_failure(start_upload(bytes), v1::ERROR_CODE_DEVICE, earlier);
}

TEST_P(Hip, ClosingWaitsForCompilesAndTransfers) {
  const std::vector<char> bytes(data_.bytes, 1);
  std::vector<Pending> pending{start_increment(), start_upload(bytes)};
  rig_.reset();
  EXPECT_TRUE(std::ranges::all_of(pending, &Pending::ended));
  std::ranges::for_each(pending, &Pending::expect_success);
}

INSTANTIATE_TEST_SUITE_P(, Hip, testing::Values(5, 6, 7), testing::PrintToStringParamName());

}  // namespace
}  // namespace tandem::test

// Probing with options, and the keeper's tasks: on the stand-in, the test device and any real GPU.
#include "daemon/devices/keeper.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "daemon/devices/probe.hpp"
#include "daemon/worker/test_devices.hpp"
#include "support/message_socket.hpp"
#include "tests/gpu/rig.hpp"

namespace tandem::test {
namespace {

using daemon::KeeperRequest;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A keeper on a thread of its own.
class Kept {
 public:
  explicit Kept(const daemon::ProbedDevice& device) {
    daemon::KeeperSetup setup;
    *setup.add_devices() = daemon::probe_devices({}).devices(0);
    *setup.add_devices() = device;
    setup.set_device(1);
    thread_ = std::jthread([this, setup] { daemon::keep_device(setup, compiler_, sockets_.second.get()); });
  }
  ~Kept() { sockets_.first = {}; }

  daemon::KeeperReply ask(KeeperRequest::Task task, bool memory_freed = false) {
    KeeperRequest request;
    request.set_task(task);
    request.set_memory_freed(memory_freed);
    daemon::KeeperReply reply;
    EXPECT_TRUE(support::send_message(sockets_.first.get(), request) &&
                support::receive_message(sockets_.first.get(), reply, 1 << 20));
    return reply;
  }

 private:
  OwnCompiler compiler_;
  std::pair<support::Descriptor, support::Descriptor> sockets_ = support::socket_pair();
  std::jthread thread_;
};

class KeeperOnHip : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(control_.take_complaints(), IsEmpty()); }

  const std::string library_ = stand_in_library(7);
  StandInControl& control_ = control_of(library_);
  const daemon::ProbedDevice gpu_ = probe_hip({library_}).devices(0);
};

TEST_F(KeeperOnHip, ReadsSensorsWithoutOpeningTheGpu) {
  const std::size_t opened = control_.calls("hipSetDeviceFlags");
  EXPECT_EQ(Kept(gpu_).ask(KeeperRequest::TASK_READ_SENSORS).failure(), "");
  EXPECT_EQ(control_.calls("hipSetDeviceFlags"), opened);
}

TEST_F(KeeperOnHip, ScrubsWithMoreWavesThanFitThatTakeAllRegistersAndLocalMemory) {
  Kept keeper(gpu_);
  EXPECT_EQ(keeper.ask(KeeperRequest::TASK_SCRUB).failure(), "");
  const std::vector<RecordedLaunch> launches = control_.take_launches();
  const auto has = [&](unsigned waves_for_each_unit, const auto& takes_all) {
    return std::ranges::any_of(launches, [&](const RecordedLaunch& launch) {
      return takes_all(launch) && launch.blocks[0] > waves_for_each_unit * gpu_.info().compute_units();
    });
  };
  EXPECT_TRUE(has(4, [](const RecordedLaunch& launch) { return launch.vector_registers == 256; }));
  EXPECT_TRUE(has(40, [](const RecordedLaunch& launch) {
    return launch.scalar_registers >= 102 && launch.vector_registers <= 24;
  }));
  EXPECT_TRUE(has(1, [](const RecordedLaunch& launch) { return launch.local_bytes == 65536; }));
}

TEST_F(KeeperOnHip, ZeroesAllFreeMemoryAndGivesItBack) {
  Kept keeper(gpu_);
  for (int round = 0; round < 2; ++round) {
    const std::size_t allocated = control_.calls("hipMalloc");
    const std::size_t freed = control_.calls("hipFree");
    const std::size_t filled = control_.filled_bytes();
    if (round == 1) {
      // As if another process had some.
      control_.fail_once("hipMalloc", 2);
    }
    EXPECT_EQ(keeper.ask(KeeperRequest::TASK_SCRUB, true).failure(), "");
    EXPECT_GE(control_.filled_bytes() - filled, stand_in_memory_bytes);
    EXPECT_EQ(control_.calls("hipFree") - freed, control_.calls("hipMalloc") - allocated - round);
  }
}

TEST_F(KeeperOnHip, FailsTheSelfTestOfAGpuThatComputesNothingOrFaults) {
  Kept keeper(gpu_);
  EXPECT_THAT(keeper.ask(KeeperRequest::TASK_SELF_TEST).failure(), HasSubstr("results wrong"));
  control_.fault_in_next_kernel(700);
  EXPECT_THAT(keeper.ask(KeeperRequest::TASK_SELF_TEST).failure(), HasSubstr("illegal address"));
  EXPECT_THAT(keeper.ask(KeeperRequest::TASK_SCRUB).failure(), HasSubstr("illegal address"));
}

TEST_F(KeeperOnHip, FindsItsGpuByAddressWhateverItsNumberWas) {
  daemon::ProbedDevice renumbered = probe_hip({library_}).devices(1);
  renumbered.set_ordinal(0);
  // The stand-in refuses code for the other GPU.
  EXPECT_EQ(Kept(renumbered).ask(KeeperRequest::TASK_SCRUB).failure(), "");
  renumbered.set_pci_address("fff0:77:00.0");
  EXPECT_THAT(Kept(renumbered).ask(KeeperRequest::TASK_SCRUB).failure(), HasSubstr("no GPU at fff0:77:00.0"));
}

TEST(Keeper, PassesWorkingDevices) {
  for (const daemon::ProbedDevice& device : devices_that_run_kernels()) {
    Kept keeper(device);
    EXPECT_EQ(keeper.ask(KeeperRequest::TASK_SELF_TEST).failure(), "");
    EXPECT_EQ(keeper.ask(KeeperRequest::TASK_SCRUB, true).failure(), "");
    EXPECT_EQ(keeper.ask(KeeperRequest::TASK_READ_SENSORS).failure(), "");
  }
}

TEST(Keeper, LeavesNothingInLocalMemory) {
  const std::vector<daemon::ProbedDevice> devices = devices_that_run_kernels();
  if (daemon::is_test_device(devices.back().info())) {
    GTEST_SKIP() << "this machine has no GPU";
  }
  // In one process no driver clears anything in between, so only the scrub can.
  Rig rig(devices.back());
  Kept keeper(devices.back());
  const Kernel kernel = opencl_kernel(R"(
    kernel void k(global uint* found, local volatile uint* words, int count) {
      for (int index = get_local_id(0); index < count; index += 64) {
        if (words[index] == 0x5ec4e7) atomic_inc(found);
        for (int round = 0; round < 50; round++) words[index] = 0x5ec4e7;
      }
    })");
  const v1::Device& info = devices.back().info();
  const auto find_and_leave = [&](int bytes) {
    const daemon::Mapping found = rig.allocate(sizeof(int));
    daemon::KernelLaunch launch =
        rig.whole(kernel, pack(found.address, std::uint64_t{0}, bytes / 4),
                  {.global_size = {64UL * info.compute_units(), 1, 1}, .group_size = {64, 1, 1}});
    launch.local_bytes = bytes;
    rig.run(launch);
    return rig.read<int>(found).at(0);
  };
  // No two groups use the same bytes, as each compute unit has room for one.
  for (const int bytes : {5000, static_cast<int>(info.local_memory_bytes())}) {
    find_and_leave(bytes);
    std::cout << "Without a scrub, " << find_and_leave(bytes) << " words were left.\n";
    EXPECT_EQ(keeper.ask(KeeperRequest::TASK_SCRUB).failure(), "");
    EXPECT_EQ(find_and_leave(bytes), 0);
  }
}

TEST(Probe, LeavesOutDevicesByAddressOrName) {
  daemon::DeviceOptions options;
  options.add_hip_libraries(stand_in_library(6));
  options.set_test_devices(2);
  for (const char* entry : {"fff0:C1:00.0", "device 0", "Voodoo"}) {
    options.add_leave_out(entry);
  }
  const daemon::ProbeResult result = daemon::probe_devices(options);
  ASSERT_EQ(result.devices_size(), 4);
  EXPECT_EQ(result.devices(2).pci_address(), "fff0:03:00.0");
  EXPECT_EQ(result.devices(3).info().name(), "Test device 1");
  EXPECT_THAT(result.left_out(), ElementsAre("fff0:c1:00.0"));
  EXPECT_THAT(result.notes(), ElementsAre(HasSubstr("'Voodoo'")));
}

TEST(Probe, KeepsTheLastCoreHoweverManyAreReserved) {
  daemon::DeviceOptions options;
  const daemon::ProbedDevice all = daemon::probe_devices(options).devices(0);
  options.set_reserved_cores(100'000);
  const daemon::ProbedDevice rest = daemon::probe_devices(options).devices(0);
  ASSERT_GT(rest.processors_size(), 0);
  EXPECT_EQ(rest.info().compute_units(), static_cast<unsigned>(rest.processors_size()));
  for (const daemon::ProcessorPlace& processor : rest.processors()) {
    EXPECT_THAT(processor.domains(), testing::ElementsAreArray(all.processors().rbegin()->domains()));
  }
}

}  // namespace
}  // namespace tandem::test

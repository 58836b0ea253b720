// Turns, memory and failures, on a test device: it runs on the CPU but is granted like a GPU.
#include <csignal>
#include <future>

#include "tests/daemon/caller.hpp"
#include "tests/daemon/client.hpp"
#include "tests/daemon/inspection.hpp"

namespace tandem::test {
namespace {

using testing::Each;
using testing::HasSubstr;

/// After the node device and the CPU.
constexpr std::uint32_t gpu = 2;
constexpr std::size_t words_per_mebibyte = (1 << 20) / sizeof(std::uint64_t);

class SharedGpu : public SharedNode {
 protected:
  static std::string config(const std::string& sharing = "", const std::string& devices = "") {
    return "[sharing]\n" + sharing + "\n" + cpu_only + "test_devices = 1\n" + devices;
  }
  void configure(const std::string& sharing, const std::string& devices = "") {
    ASSERT_EQ(reload(daemon_, config(sharing, devices)).errors, "");
  }
  Client user(const std::string& name) { return Client(new_profile(daemon_, name), gpu); }
  double figure(const std::string& name) { return metric(daemon_, name + R"({device="2"})"); }

  Daemon daemon_{{.config = config(), .tls = true, .metrics = true}};
};

TEST_F(SharedGpu, IsScrubbedBetweenUsersAndNotBetweenOneUsersJobs) {
  Client alice = user("alice");
  alice.expect_right_answers();
  user("alice").expect_right_answers();
  EXPECT_EQ(figure("tandem_gpu_scrubs_total"), 1);
  user("bob").expect_right_answers();
  alice.expect_right_answers();
  EXPECT_EQ(figure("tandem_gpu_scrubs_total"), 3);

  configure("one_user_per_gpu = false");
  Client busy = user("busy");
  const client::EventPtr endless = busy.start_endless(daemon_);
  alice.expect_right_answers();
  EXPECT_EQ(figure("tandem_gpu_scrubs_total"), 3);
  Caller(daemon_).close(busy.job().id());
}

TEST_F(SharedGpu, GivesRightAnswersToUsersWhoTakeTurnsAndEvictEachOther) {
  configure("gpu_slice_ms = 5\ngpu_memory_mib = 6");
  const auto work = [&](const v1::Profile& profile) {
    Client client(profile, gpu);
    for (int round = 0; round < 15; ++round) {
      client.expect_right_answers(2 * words_per_mebibyte);
    }
  };
  std::vector<std::future<void>> users;
  for (const char* name : {"alice", "bob", "bob", "carol"}) {
    users.push_back(std::async(std::launch::async, work, new_profile(daemon_, name)));
  }
  users.clear();
  EXPECT_GE(figure("tandem_gpu_scrubs_total"), 3);
  EXPECT_EQ(endings(daemon_, "kept_gpu"), 0);
}

TEST_F(SharedGpu, MakesOthersWaitForAKernelThatCannotYieldAndThenEndsIt) {
  Client culprit = user("culprit");
  Client victim = user("victim");
  const client::EventPtr endless = culprit.start_endless(daemon_);
  std::vector<std::uint64_t> data{3};
  const client::EventPtr waiting = victim.start("square", data);
  EXPECT_TRUE(
      eventually([&] { return job_info(daemon_, victim.job().id()).reason() == "waiting for its turn on device 2"; }));
  EXPECT_EQ(figure("tandem_gpu_waiting_jobs"), 1);
  EXPECT_FALSE(waiting->ended());

  configure("gpu_yield_seconds = 1");
  EXPECT_THAT(culprit.finish(endless), HasSubstr("gpu_yield_seconds"));
  EXPECT_EQ(victim.finish(waiting), "");
  EXPECT_EQ(data[0], 9U);
}

TEST_F(SharedGpu, EvictsAnIdleJobsMemoryWithoutLosingIt) {
  configure("gpu_memory_mib = 24");
  Client idle = user("idle");
  std::vector<std::uint64_t> data(16 * words_per_mebibyte, 3);
  ASSERT_EQ(idle.finish(idle.start("square", data)), "");
  EXPECT_GE(job_info(daemon_, idle.job().id()).gpu_memory_bytes(), 16U << 20);

  Client keen = user("keen");
  keen.expect_right_answers(16 * words_per_mebibyte);
  EXPECT_LE(job_info(daemon_, idle.job().id()).gpu_memory_bytes(), 8U << 20);
  ASSERT_EQ(idle.finish(idle.continue_with("square", data)), "");
  EXPECT_EQ(std::ranges::count(data, 81), std::ssize(data));
}

TEST_F(SharedGpu, HoldsAllOfAUsersJobsToOneQuota) {
  ASSERT_EQ(reload(daemon_, config() + "[limits]\ngpu_memory_mib = 12").errors, "");
  std::array clients{user("alice"), user("alice"), user("bob")};
  for (Client& client : clients) {
    client.expect_right_answers(8 * words_per_mebibyte);
  }
  const auto held = [&](Client& client) { return job_info(daemon_, client.job().id()).gpu_memory_bytes() >> 20; };
  EXPECT_TRUE(eventually([&] { return held(clients[0]) + held(clients[1]) <= 12; }));
  EXPECT_GE(held(clients[2]), 8U);
}

TEST_F(SharedGpu, LeavesServiceOnRequestWithNoLossOfData) {
  Client client = user("alice");
  std::vector<std::uint64_t> data(1000, 3);
  ASSERT_EQ(client.finish(client.start("square", data)), "");
  EXPECT_THAT(tandem(daemon_, {"node", "disable", "1"}).errors, HasSubstr("not a GPU"));
  EXPECT_THAT(tandem(daemon_, {"node", "disable", "2"}).output, HasSubstr("was taken out of service by"));
  EXPECT_TRUE(eventually([&] { return figure("tandem_device_memory_used_bytes") == 0; }));
  Client refused = user("bob");
  refused.run("square", {1});
  EXPECT_THAT(refused.first_failure(), HasSubstr("was taken out of service by"));
  Client(new_profile(daemon_, "bob")).expect_right_answers();

  EXPECT_EQ(tandem(daemon_, {"node", "enable", "2"}).errors, "");
  ASSERT_EQ(client.finish(client.continue_with("square", data)), "");
  EXPECT_THAT(data, Each(81));
}

TEST_F(SharedGpu, ThatFailsItsSelfTestLeavesServiceUntilItPasses) {
  ASSERT_EQ(tandem(daemon_, {"node", "enable", "2"}).errors, "");
  const pid_t keeper = await_process(daemon_, "tandem-executor");
  Client on_gpu = user("alice");
  on_gpu.expect_right_answers();
  Client on_cpu(new_profile(daemon_, "bob"), 1);
  Caller caller(daemon_);
  EXPECT_EQ(caller.health("device/2"), "serving");

  // A device that hangs looks the same.
  configure("", "self_test_seconds = 1\nretest_seconds = 3600");
  kill(keeper, SIGSTOP);
  EXPECT_THAT(tandem(daemon_, {"node", "enable", "2"}).errors, HasSubstr("failed its self-test"));
  EXPECT_TRUE(eventually([&] { return endings(daemon_, "device_failed") == 1; }));
  EXPECT_THAT(on_gpu.run("square", {1}), HasSubstr("failed its self-test and is out of service: it gave no answer"));
  EXPECT_EQ(caller.health("device/2"), "not serving");
  EXPECT_EQ(figure("tandem_device_up"), 0);
  EXPECT_EQ(tandem(daemon_, {"node", "status", "--check"}).status, 1);
  on_cpu.expect_right_answers();

  configure("", "retest_seconds = 1");
  EXPECT_TRUE(eventually([&] { return caller.health("device/2") == "serving"; }));
  EXPECT_EQ(figure("tandem_gpu_failures_total"), 1);
  user("alice").expect_right_answers();
}

}  // namespace
}  // namespace tandem::test

// Jobs that run kernels, and how they end.
#include <csignal>
#include <thread>

#include "tests/daemon/caller.hpp"
#include "tests/daemon/client.hpp"
#include "tests/daemon/inspection.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;

/// The parameter says whether clients share memory with the daemon.
class Jobs : public testing::TestWithParam<bool> {
 protected:
  static client::Server server_of(const Daemon& daemon) {
    if (!GetParam()) {
      daemon.hide_handover_socket();
    }
    return server_at(daemon.server());
  }
};

TEST_P(Jobs, ACrashingKernelFailsOnlyItsOwnJob) {
  const Daemon daemon({.config = cpu_only, .metrics = true});
  Client bystander(server_of(daemon));
  bystander.expect_right_answers();
  EXPECT_THAT(Client(server_of(daemon)).run("stray", {std::uint64_t{1} << 36}),
              HasSubstr("kernel 'stray' crashed: invalid memory access"));
  bystander.expect_right_answers();
  EXPECT_TRUE(eventually([&] { return endings(daemon, "crashed") == 1; }));
}

TEST_P(Jobs, AnEndlessKernelFailsOnlyItsOwnJob) {
  const Daemon daemon({.config = "kernel_time_limit_seconds = 2\n" + cpu_only, .metrics = true});
  Client bystander(server_of(daemon));
  Client culprit(server_of(daemon));
  std::vector<std::uint64_t> zero = {0};
  const client::EventPtr endless = culprit.start("endless", zero);
  bystander.expect_right_answers();
  EXPECT_THAT(culprit.finish(endless), AllOf(HasSubstr("kernel 'endless'"), HasSubstr("time limit of 2 s")));
  bystander.expect_right_answers();
  EXPECT_TRUE(eventually([&] { return endings(daemon, "time_limit") == 1; }));
}

TEST_P(Jobs, AClientLearnsThatItsJobWasCancelled) {
  const Daemon daemon({.config = cpu_only});
  Client client(server_of(daemon));
  std::vector<std::uint64_t> zero = {0};
  const client::EventPtr endless = client.start("endless", zero);
  Caller caller(daemon);
  ASSERT_TRUE(eventually([&] { return caller.jobs().at(0).state() == "running"; }));
  caller.close(client.job().id());
  EXPECT_THAT(client.finish(endless), HasSubstr("closed by"));
}

TEST_P(Jobs, AClientLearnsThatTheDaemonWasShutDown) {
  Daemon daemon({.config = "lease_seconds = 5\n" + cpu_only});
  Client client(server_of(daemon));
  client.expect_right_answers();
  std::vector<std::uint64_t> zero = {0};
  const client::EventPtr endless = client.start("endless", zero);
  EXPECT_EQ(daemon.stop().status, 0);
  EXPECT_THAT(client.finish(endless), HasSubstr("the daemon was shut down"));
}

INSTANTIATE_TEST_SUITE_P(, Jobs, testing::Bool(),
                         [](const auto& info) { return info.param ? "SharedMemory" : "Lanes"; });

TEST(Workers, AKilledCompilerFailsBuildsAndNothingElse) {
  const Daemon daemon({.config = cpu_only});
  client::Job job(server_at(daemon.server()), "test");
  kill(await_process(daemon, "tandem-compiler"), SIGKILL);
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_content(kernels);
  EXPECT_FALSE(job.build(source)->built().succeeded());
  EXPECT_THAT(Caller(daemon).jobs(), ElementsAre(Property(&v1::JobInfo::job, job.id())));
  Client(server_at(daemon.server())).expect_right_answers();
}

TEST(Workers, AKilledExecutorIsReportedWithItsKernel) {
  const Daemon daemon({.config = cpu_only});
  Client client(server_at(daemon.server()));
  std::vector<std::uint64_t> zero = {0};
  const client::EventPtr endless = client.start("endless", zero);
  ASSERT_TRUE(eventually([&] { return Caller(daemon).jobs().at(0).state() == "running"; }));
  kill(await_process(daemon, "tandem-executor"), SIGKILL);
  EXPECT_THAT(client.finish(endless), HasSubstr("killed by SIGKILL (Killed) while running kernel 'endless'"));
}

TEST(Workers, RunUnconfinedWhereTheyMust) {
  const Daemon daemon({.config = cpu_only, .environment = {{"PATH", "/absent"}}});
  Client client(server_at(daemon.server()));
  client.expect_right_answers();
  EXPECT_THAT(client.run("stray", {std::uint64_t{1} << 36}), HasSubstr("kernel 'stray'"));
}

TEST(ForwardedSocket, CarriesAJobAcrossACut) {
  const Daemon daemon({.config = cpu_only});
  daemon.hide_handover_socket();
  Forwarder forwarder(daemon.server(), "unix:" + (daemon.folder() / "forwarded").string());
  Client client(server_at(forwarder.address()));
  EXPECT_FALSE(client.job().shares_memory());
  forwarder.cut_after(3 << 20);
  const std::jthread mender([&] {
    EXPECT_TRUE(eventually([&] { return forwarder.is_cut(); }));
    forwarder.restore();
  });
  client.expect_right_answers(2'000'000);
}

TEST(Metrics, CountWhatJobsDidEvenAfterTheyEnd) {
  const Daemon daemon({.config = cpu_only, .metrics = true});
  for (int round = 0; round < 2; ++round) {
    Client client(server_at(daemon.server()));
    client.expect_right_answers(100'000);
    EXPECT_GE(metric(daemon, "tandem_allocated_bytes"), 800'000);
    EXPECT_TRUE(eventually([&] { return metric(daemon, R"(tandem_jobs{state="idle"})") == 1; }));
  }
  ASSERT_TRUE(eventually([&] { return endings(daemon, "closed") + endings(daemon, "client_gone") == 2; }));
  EXPECT_EQ(metric(daemon, "tandem_jobs_opened_total"), 2);
  EXPECT_EQ(metric(daemon, "tandem_allocated_bytes"), 0);
  EXPECT_EQ(metric(daemon, R"(tandem_kernels_launched_total{device="0"})"), 2);
  EXPECT_GT(metric(daemon, R"(tandem_device_busy_seconds_total{device="0"})"), 0);
  EXPECT_EQ(metric(daemon, R"(tandem_transferred_bytes_total{direction="upload"})"), 1'600'000);
  EXPECT_EQ(metric(daemon, R"(tandem_transferred_bytes_total{direction="download"})"), 1'600'000);
  EXPECT_GT(metric(daemon, "tandem_compile_cache_hits_total"), 0);
  EXPECT_GT(metric(daemon, "tandem_compiles_total"), 0);
}

}  // namespace
}  // namespace tandem::test

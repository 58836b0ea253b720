// Quotas, the queue, exclusive use, reloading and draining.
#include <csignal>

#include "support/files.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/client.hpp"
#include "tests/daemon/inspection.hpp"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

constexpr std::uint64_t mebibyte = 1 << 20;

v1::OpenJobRequest asking_for(std::uint64_t mebibytes) {
  v1::OpenJobRequest request = job_request();
  request.set_memory_bytes(mebibytes * mebibyte);
  return request;
}

Environment with(Environment environment, const Environment& more) {
  environment.insert(more.begin(), more.end());
  return environment;
}

std::vector<std::string> short_program() { return {built("examples/heat_equation"), "32", "10"}; }

TEST_F(SharedNode, AProgramOverItsUsersQuotaWaitsAndSaysWhy) {
  const Daemon daemon({.config = "[users.alice]\njobs = 1\n" + cpu_only, .tls = true, .metrics = true});
  const Environment alice = daemon.remote_environment("alice");
  const std::uint64_t first = Caller(new_profile(daemon, "alice")).open().job();
  const std::string reason = "you have 1 jobs, which is your limit";

  Process patient(short_program(), alice);
  ASSERT_TRUE(eventually([&] { return patient.errors().find(reason) != std::string::npos; })) << patient.errors();
  EXPECT_THAT(tandem(daemon, {"jobs"}, alice).output,
              AllOf(ContainsRegex("2 +alice \\(remote\\) +waiting"), HasSubstr("Job 2: " + reason)));
  EXPECT_EQ(metric(daemon, R"(tandem_jobs{state="waiting"})"), 1);
  EXPECT_THAT(run(short_program(), with(alice, {{"TANDEM_WAIT_SECONDS", "0"}})).errors,
              HasSubstr("refused: " + reason));
  Client(new_profile(daemon, "bob")).expect_right_answers();

  Process cancelled(short_program(), alice);
  ASSERT_TRUE(eventually([&] { return job_info(daemon, 5).state() == "waiting"; }));
  EXPECT_THAT(Caller(new_profile(daemon, "bob")).close(5), is_status(grpc::NOT_FOUND));
  EXPECT_EQ(tandem(daemon, {"cancel", "5", std::to_string(first)}, alice).status, 0);
  EXPECT_THAT(cancelled.wait().errors, HasSubstr("closed by alice"));
  EXPECT_THAT(patient.wait().output, HasSubstr("checksum"));
}

TEST_F(SharedNode, MemoryIsSetAsideWithinTheUsersQuotaAndTheNodes) {
  const Daemon daemon({.config = "[sharing]\nmemory_mib = 150\n[limits]\nmemory_mib = 100\n" + cpu_only, .tls = true});
  Caller alice(new_profile(daemon, "alice"));
  Caller bob(new_profile(daemon, "bob"));
  EXPECT_THAT(alice.try_open(asking_for(101)).status, is_status(grpc::RESOURCE_EXHAUSTED, "at most 100 MiB"));
  const v1::OpenJobResponse large = alice.try_open(asking_for(70)).response;
  EXPECT_EQ(large.memory_credit(), 70 * mebibyte);
  EXPECT_EQ(alice.try_open(job_request()).response.memory_credit(), 30 * mebibyte);
  EXPECT_THAT(alice.try_open(asking_for(40)).status,
              is_status(grpc::RESOURCE_EXHAUSTED, "your jobs have 70 MiB of the 100 MiB"));

  v1::OpenJobRequest request = asking_for(90);
  request.set_may_wait(true);
  const v1::OpenJobResponse waiting = bob.try_open(request).response;
  EXPECT_THAT(waiting.waiting_reason(), HasSubstr("the node's jobs have 70 MiB of the 150 MiB"));
  alice.close(large.job());
  const v1::OpenJobResponse started = bob.try_open(request).response;
  EXPECT_EQ(std::pair(started.job(), started.waiting_reason()), std::pair(waiting.job(), std::string()));
}

TEST_F(SharedNode, TheKernelHoldsAUsersJobsToTheirMemoryTogether) {
  if (!offers_cgroups() || is_sanitized) {
    GTEST_SKIP() << "this needs cgroups, and workers of the usual size";
  }
  const Daemon daemon({.config = "[users.alice]\nmemory_mib = 400\n" + cpu_only, .tls = true, .metrics = true});
  Client bystander(new_profile(daemon, "bob"));
  const v1::Profile alice = new_profile(daemon, "alice");
  std::array clients{Client(alice), Client(alice), Client(alice)};
  std::string failures;
  for (Client& client : clients) {
    constexpr std::size_t bytes = 380 * mebibyte;
    const std::array pattern{std::byte{1}};
    failures +=
        client.finish(client.job().fill({}, client.job().allocate(bytes, v1::MEMORY_KIND_DEVICE), bytes, pattern));
  }
  EXPECT_TRUE(eventually([&] { return endings(daemon, "memory_limit") >= 1; })) << failures;
  EXPECT_THAT(daemon.log(), HasSubstr("its user's jobs together"));
  bystander.expect_right_answers();
}

TEST_F(SharedNode, AJobEndsAtItsRunTimeEvenIfThatIsSetLater) {
  const Daemon daemon({.config = cpu_only, .tls = true});
  Client student(new_profile(daemon, "student"));
  Client professor(new_profile(daemon, "professor"));
  const client::EventPtr endless = student.start_endless(daemon);
  ASSERT_EQ(reload(daemon, "[limits]\njob_seconds = 1\n[users.professor]\njob_seconds = 0\n" + cpu_only).status, 0);
  EXPECT_THAT(student.finish(endless), HasSubstr("time limit of 1 s (job_seconds"));
  professor.expect_right_answers();
}

TEST(Leases, EndEarlyOnlyForTheSakeOfAWaitingJob) {
  const Daemon daemon({.config = "max_jobs = 2\ncontested_lease_seconds = 1"});
  Caller caller(daemon);
  const v1::LaneKey attended = caller.open();
  const auto lane = caller.start_sending(attended);
  const v1::LaneKey abandoned = caller.open();
  v1::OpenJobRequest request = job_request();
  request.set_may_wait(true);
  EXPECT_TRUE(eventually([&] { return caller.try_open(request).response.waiting_reason().empty(); }));
  EXPECT_THAT(caller.try_lane(abandoned), is_status(grpc::ABORTED, "another job needed its place"));
  EXPECT_EQ(job_info(daemon, attended.job()).state(), "idle");
}

TEST_F(SharedNode, AnExclusiveJobPausesTheOthersUntilItEnds) {
  if (!offers_cgroups()) {
    GTEST_SKIP() << "this needs cgroups";
  }
  const Daemon daemon({.config = "[users.timer]\nexclusive_seconds = 3\n" + cpu_only, .tls = true});
  Client other(new_profile(daemon, "other"));
  other.expect_right_answers();
  v1::OpenJobRequest request = job_request();
  request.set_exclusive(true);
  Caller stranger(new_profile(daemon, "stranger"));
  EXPECT_THAT(stranger.try_open(request).status, is_status(grpc::PERMISSION_DENIED, "exclusive_seconds"));

  Caller administrator(daemon);
  const std::uint64_t exclusive = administrator.open(request).job();
  EXPECT_EQ(job_info(daemon, other.job().id()).state(), "paused");
  std::vector<std::uint64_t> data{3};
  const client::EventPtr held_up = other.start("square", data);
  request = job_request();
  request.set_may_wait(true);
  EXPECT_THAT(stranger.try_open(request).response.waiting_reason(), HasSubstr("exclusive use"));
  EXPECT_FALSE(held_up->ended());
  administrator.close(exclusive);
  EXPECT_EQ(other.finish(held_up), "");
  EXPECT_EQ(data[0], 9U);

  request.set_exclusive(true);
  Caller timer(new_profile(daemon, "timer"));
  ASSERT_TRUE(eventually([&] { return timer.try_open(request).response.waiting_reason().empty(); }));
  other.expect_right_answers();
  EXPECT_THAT(daemon.log(), HasSubstr("time limit of 3 s (exclusive_seconds"));
}

TEST(Terms, ComeFromTheEnvironment) {
  const Daemon daemon({.config = cpu_only});
  const auto environment = [&](const Environment& more) { return with(daemon.local_environment(), more); };
  EXPECT_THAT(run(short_program(), environment({{"TANDEM_PRIORITY", "urgent"}})).errors,
              HasSubstr("low, normal or high"));
  EXPECT_THAT(run(short_program(), environment({{"TANDEM_MEMORY_MIB", "4G"}})).errors, HasSubstr("a whole number"));
  const Process program({built("examples/heat_equation"), "32", "1000000000"},
                        environment({{"TANDEM_PRIORITY", "low"}, {"TANDEM_EXCLUSIVE", "1"}}));
  ASSERT_TRUE(eventually([&] { return job_info(daemon, 1).kernels_launched() > 0; }));
  EXPECT_THAT(tandem(daemon, {"jobs"}).output, HasSubstr(",low,exclusive"));
  EXPECT_THAT(tandem(daemon, {"top"}).output, ContainsRegex("Jobs: 1 open.*% .*heat_equation"));
}

TEST(Usage, OutlastsARestart) {
  Daemon daemon({.config = cpu_only});
  Client(server_at(daemon.server())).expect_right_answers();
  daemon.stop();
  daemon.start();
  EXPECT_THAT(tandem(daemon, {"usage", "--json"}).output,
              AllOf(HasSubstr(R"("jobs": "1")"), ContainsRegex(R"("cpu_seconds": [0-9]+\.[0-9])")));
}

TEST(Reloading, AWrongConfigNamesItsLineAndChangesNothing) {
  Daemon daemon({.config = "max_jobs = 1", .metrics = true});
  Caller caller(daemon);
  caller.open();
  EXPECT_THAT(reload(daemon, "max_jobs = 2\n[limits]\njbos = 1").errors,
              HasSubstr("tandemd.toml:3: unknown key \"jbos\""));
  EXPECT_THAT(reload(daemon, "max_jobs = 2\n[devices]\ntest_devices = 1").errors,
              HasSubstr("tandemd.toml:3: changing devices.test_devices takes a restart"));
  daemon.process().signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return daemon.log().find("nothing is reloaded") != std::string::npos; }));
  EXPECT_EQ(metric(daemon, "tandem_config_last_reload_successful"), 0);
  EXPECT_THAT(caller.try_open(job_request()).status, is_status(grpc::RESOURCE_EXHAUSTED));

  support::replace_file(daemon.folder() / "tandemd.toml", "max_jobs = 2", 0600, false);
  daemon.process().signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return metric(daemon, "tandem_config_last_reload_successful") == 1; }));
  EXPECT_THAT(caller.try_open(job_request()).status, is_status(grpc::OK));
}

TEST_F(SharedNode, DrainingRefusesNewJobsAndLetsOpenOnesFinish) {
  const Daemon daemon({.config = cpu_only, .tls = true});
  std::optional<Client> open(std::in_place, new_profile(daemon, "alice"));
  Caller bob(new_profile(daemon, "bob"));
  Process drain({built("bin/tandem"), "node", "drain", "--wait", "--reason", "new disks"}, daemon.local_environment());
  ASSERT_TRUE(eventually([&] { return bob.health() == "not serving"; }));
  EXPECT_THAT(bob.try_open(job_request()).status, is_status(grpc::FAILED_PRECONDITION, "new disks"));
  EXPECT_EQ(tandem(daemon, {"node", "status", "--check"}).status, 1);
  open->expect_right_answers();
  EXPECT_TRUE(drain.running());
  open.reset();
  EXPECT_EQ(drain.wait().status, 0);

  tandem(daemon, {"node", "resume"});
  EXPECT_EQ(bob.health(), "serving");
  EXPECT_THAT(bob.try_open(job_request()).status, is_status(grpc::OK));
}

TEST(Stopping, OnSigtermWaitsForOpenJobs) {
  Daemon daemon({.config = "drain_seconds = 100000\n" + cpu_only});
  std::optional<Client> open(std::in_place, server_at(daemon.server()));
  daemon.process().signal(SIGTERM);
  Caller caller(daemon);
  ASSERT_TRUE(eventually([&] { return caller.health() == "not serving"; }));
  EXPECT_THAT(caller.try_open(job_request()).status, is_status(grpc::UNAVAILABLE, "shutting down"));
  open->expect_right_answers();
  open.reset();
  EXPECT_EQ(daemon.process().wait().status, 0);
}

TEST(Stopping, OnSigtermWaitsNoLongerThanItsConfigSays) {
  Daemon daemon({.config = "drain_seconds = 1\n" + cpu_only});
  Client client(server_at(daemon.server()));
  const client::EventPtr endless = client.start_endless(daemon);
  daemon.process().signal(SIGTERM);
  EXPECT_THAT(client.finish(endless), HasSubstr("the daemon was shut down"));
  EXPECT_EQ(daemon.process().wait().status, 0);
}

TEST(Progress, ShowsOnATerminalOnly) {
  const Daemon daemon({.config = "max_jobs = 2\n" + cpu_only});
  const Environment environment = with(daemon.local_environment(), {{"TERM", "xterm"}});
  const std::string program = built("examples/heat_equation");
  const auto on_terminal = [&] {
    return Process({"script", "-qc", "exec " + program + " 2048 4000", "/dev/null"}, environment);
  };
  const auto shows = [](const Process& process, const char* text) {
    return eventually([&] { return process.output().find(text) != std::string::npos; });
  };
  // A stopped executor makes the wait as long as need be.
  const auto stop_executors = [&] {
    for (const pid_t process : descendants(daemon.id())) {
      if (program_of(process) == "tandem-executor") {
        kill(process, SIGSTOP);
      }
    }
  };
  const Process piped({program, "2048", "4000"}, environment);
  const Process running = on_terminal();
  ASSERT_TRUE(eventually(
      [&] { return job_info(daemon, 1).kernels_launched() > 0 && job_info(daemon, 2).kernels_launched() > 0; }));
  stop_executors();
  EXPECT_TRUE(shows(on_terminal(), "\r\x1b[Ktandem: waiting for 0:00:0"));
  EXPECT_TRUE(shows(running, "\r\x1b[Ktandem: [")) << running.output();
  EXPECT_EQ(piped.errors(), "");
}

TEST(Completion, OffersCommandsAndOptionsInBash) {
  const auto offered = [](const std::string& words) {
    const std::string script = "PATH=$0:$PATH; source <(tandem completion bash); COMP_WORDS=(" + words +
                               "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tandem; echo ${COMPREPLY[*]}";
    return run({"bash", "-c", script, built("bin")}).output;
  };
  EXPECT_EQ(offered("tandem us"), "usage user\n");
  EXPECT_EQ(offered("tandem user ''"), "add import list revoke\n");
  EXPECT_EQ(offered("tandem node drain --w"), "--wait\n");
  EXPECT_EQ(offered("tandem login ''"), "\n");
}

}  // namespace
}  // namespace tandem::test

// From submission to removal, on a daemon that stays up.
#include <csignal>

#include "support/files.hpp"
#include "tests/daemon/inspection.hpp"
#include "tests/detached/desk.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::size_t words_per_mebibyte = (1 << 20) / sizeof(std::uint32_t);

TEST(Detached, TakesAnothersResultOnTheNodeAndKeepsItPastItsProducer) {
  const Daemon daemon({.config = cpu_only, .tls = true, .metrics = true});
  const Desk desk(daemon.remote_environment());
  const std::string first = desk.submit("stir.toml", {"salt=5", "rounds=3000"});
  const std::string second = desk.submit("next.toml", {"after=" + first, "salt=9"});
  const Words expected = stirred(desk.input, 5, 3000);
  EXPECT_EQ(desk.result(second), stirred(expected, 9));
  EXPECT_EQ(desk.result(first), expected);
  EXPECT_EQ(desk.job(first).progress().replays_done(), 3000U);
  EXPECT_EQ(metric(daemon, R"(tandem_detached_jobs{state="succeeded"})"), 2);

  ASSERT_EQ(run({built("bin/tandem"), "node", "drain"}, daemon.local_environment()).status, 0);
  EXPECT_THAT(desk.tandem({"submit", "stir.toml"}).errors, HasSubstr("takes no new jobs"));
  const Desk administrator(daemon.local_environment());
  const std::string own = administrator.submit("stir.toml");
  EXPECT_THAT(administrator.job(own).reason(), HasSubstr("the node starts no jobs"));
  administrator.must({"node", "resume"});
  EXPECT_EQ(administrator.result(own), stirred(desk.input, 0));

  const std::string endless = desk.submit_endless();
  const std::string blocker = desk.submit_endless();
  const std::string third = desk.submit("next.toml", {"after=" + first});
  desk.must({"remove", first});
  desk.must({"cancel", endless, blocker});
  EXPECT_EQ(desk.result(third), stirred(expected, 0));
  desk.must({"remove", second + "-" + third});
  EXPECT_EQ(desk.used_bytes(), 0U);
}

TEST(Detached, ThatIsCancelledStopsAndFailsThoseThatNeedIt) {
  const Daemon daemon({.config = cpu_only});
  const Desk desk(daemon.local_environment());
  const std::string endless = desk.submit_endless();
  const std::string second = desk.submit("next.toml", {"after=" + endless});
  const std::string third = desk.submit("next.toml", {"after=" + second});
  desk.await_progress(endless);
  EXPECT_THAT(desk.must({"jobs"}), AllOf(HasSubstr("2 queued, 1 running"), HasSubstr("needs the results of a job")));
  EXPECT_THAT(desk.tandem({"wait", endless, "--timeout", "1"}).errors, HasSubstr("not every job has ended"));
  EXPECT_THAT(desk.tandem({"results", endless}).errors, HasSubstr("not every job has ended"));
  EXPECT_THAT(desk.tandem({"remove", endless}).errors, HasSubstr("cancel it first"));

  desk.must({"cancel", endless});
  const Outcome waited = desk.tandem({"wait", endless, third});
  EXPECT_THAT(desk.tandem({"cancel", endless}).output, HasSubstr("had already ended (cancelled)"));
  EXPECT_EQ(waited.status, 1);
  EXPECT_THAT(waited.errors, AllOf(HasSubstr("cancelled by"), HasSubstr("what job " + endless + " was to give")));
  EXPECT_THAT(desk.tandem({"submit", "next.toml", "--set", "after=" + endless}).errors, HasSubstr("has no results"));
  EXPECT_TRUE(eventually([&] { return holds_no_job(daemon); }));
}

TEST(Detached, ThatKeepsCrashingIsGivenUpAndHarmsNoOther) {
  const Daemon daemon({.config = cpu_only});
  const Desk desk(daemon.local_environment());
  const std::string stray = desk.submit("stray.toml");
  const std::string good = desk.submit("stir.toml");
  EXPECT_THAT(desk.tandem({"wait", stray}).errors,
              AllOf(HasSubstr("it crashed 3 times, and is not tried again"), HasSubstr("kernel 'stray' crashed")));
  EXPECT_EQ(desk.job(stray).starts(), 3U);
  EXPECT_EQ(desk.result(good), stirred(desk.input, 0));
}

TEST(Detached, IsHeldToItsOwnersLimitsWhichLeaveRoomToSubmitMore) {
  const Daemon daemon({.config = "[limits]\njobs = 1\njob_seconds = 3\nmemory_mib = 64\n" + cpu_only});
  const Desk desk(daemon.local_environment());
  const std::string endless = desk.submit_endless();
  desk.await_progress(endless);
  const std::string next = desk.submit("stir.toml");
  EXPECT_THAT(desk.tandem({"wait", endless}).errors, HasSubstr("time limit of 3 s"));
  EXPECT_EQ(desk.job(endless).starts(), 1U);
  EXPECT_EQ(desk.result(next), stirred(desk.input, 0));

  desk.write("large.toml", "[array.x]\ntype = 'uint8'\nshape = 100_000_000");
  EXPECT_THAT(desk.tandem({"submit", "large.toml"}).errors, HasSubstr("a job of yours may have at most 64 MiB"));
}

TEST(Detached, IsMadeOnceForAKey) {
  const Daemon daemon({.config = cpu_only});
  const Desk desk(daemon.local_environment());
  const std::vector<std::string> sweep{"submit", "stir.toml", "--set", "salt=[1, 2, 3]", "--key", "it's; --"};
  const std::string ids = desk.must(sweep);
  EXPECT_EQ(lines_of(ids).size(), 3U);
  EXPECT_EQ(desk.must(sweep), ids);
  EXPECT_THAT(desk.tandem({"submit", "stir.toml", "--key", "it's; --"}).errors, HasSubstr("but is another job"));
  EXPECT_NE(desk.submit("stir.toml"), desk.submit("stir.toml"));
}

TEST(Detached, IsHiddenFromOtherUsersAndEndsWithItsOwnersAccess) {
  const Daemon daemon({.config = cpu_only, .tls = true});
  const Desk alice(daemon.remote_environment("alice"));
  const Desk bob(daemon.remote_environment("bob"));
  const Desk administrator(daemon.local_environment());
  const std::string done = alice.submit("stir.toml");
  alice.must({"wait", done});
  const std::string endless = alice.submit_endless();
  for (const char* command : {"jobs", "wait", "logs", "results", "remove", "cancel"}) {
    EXPECT_THAT(bob.tandem({command, done}).errors, HasSubstr("you have no")) << command;
  }
  EXPECT_THAT(bob.tandem({"submit", "next.toml", "--set", "after=" + done}).errors, HasSubstr("you have no"));
  EXPECT_THAT(bob.must({"jobs", "--all"}), Not(HasSubstr("alice")));
  EXPECT_THAT(administrator.must({"jobs"}), HasSubstr("alice"));

  administrator.must({"user", "revoke", "alice"});
  EXPECT_THAT(administrator.tandem({"wait", endless}).errors, HasSubstr("revoked"));
  EXPECT_EQ(administrator.result(done), stirred(alice.input, 0));
}

TEST(Detached, CountsAgainstTheDiskQuotaForAStatedTime) {
  const Daemon daemon(
      {.config = "[limits]\ndisk_mib = 16\n[detached]\nkeep_seconds = 3600\n" + cpu_only, .metrics = true});
  const Desk desk(daemon.local_environment());
  desk.write("in", random_words(3 * words_per_mebibyte, 2));
  EXPECT_THAT(desk.tandem({"submit", "stir.toml", "--set", "salt=[1, 2, 3]"}).errors,
              AllOf(HasSubstr("needs 12.0 MiB of disk"), HasSubstr("of the 12.0 allowed (disk_mib)")));
  EXPECT_EQ(desk.used_bytes(), 0U);
  const std::vector<std::string> ids = lines_of(desk.submit("stir.toml", {"salt=[1, 2]"}));
  desk.must({"wait", ids.at(0), ids.at(1)});
  EXPECT_NEAR(desk.used_bytes(), 9 << 20, 20'000);
  EXPECT_EQ(desk.job(ids[0]).kept_until(), desk.job(ids[0]).ended() + 3600);
  EXPECT_GT(metric(daemon, "tandem_journal_bytes"), 4 << 20);

  support::replace_file(daemon.folder() / "tandemd.toml", "[detached]\nkeep_seconds = 1\n" + cpu_only, 0600, false);
  desk.must({"node", "reload"});
  EXPECT_TRUE(eventually([&] { return desk.used_bytes() == 0; }));
  EXPECT_TRUE(eventually([&] { return metric(daemon, "tandem_journal_bytes") < (1 << 20); }));
}

TEST(Detached, UploadsSharedInputsOnceAndResumesBothWays) {
  const Daemon daemon({.config = cpu_only, .tls = true});
  Forwarder link(daemon.tls_address());
  Environment environment = daemon.remote_environment("alice", link.address());
  const Desk patient(environment);
  environment["TANDEM_RETRY_SECONDS"] = "0";
  const Desk hasty(environment);
  constexpr std::uint64_t bytes = 40 << 20;
  const Words large = random_words(bytes / sizeof(std::uint32_t), 3);
  hasty.write("in", large);

  const std::vector<std::string> sweep{"submit", "stir.toml", "--set", "salt=[1, 2, 3]"};
  link.cut_after(bytes * 3 / 4);
  EXPECT_THAT(hasty.tandem(sweep).errors, HasSubstr("add --key"));
  link.restore();
  const std::vector<std::string> ids = lines_of(hasty.must(sweep));
  ASSERT_EQ(ids.size(), 3U);
  EXPECT_LT(link.bytes_forwarded(), bytes * 3 / 2);
  hasty.must({"wait", ids[0] + "-" + ids[2]});

  const std::uint64_t before = link.bytes_forwarded();
  link.cut_after(bytes * 3 / 4);
  EXPECT_EQ(hasty.tandem({"results", ids[0]}).status, 1);
  EXPECT_FALSE(exists(hasty / "out"));
  link.restore();
  hasty.must({"results", ids[0]});
  hasty.must({"results", ids[0]});
  EXPECT_LT(link.bytes_forwarded() - before, bytes * 3 / 2);
  EXPECT_TRUE(hasty.read("out") == stirred(large, 1));
  EXPECT_THAT(hasty.tandem({"results", ids[1]}).errors, HasSubstr("out exists, and is not job"));

  link.cut_after(bytes / 2);
  Process download(patient.command({"results", ids[2]}), patient.environment());
  ASSERT_TRUE(eventually([&] { return link.is_cut(); }));
  link.restore();
  EXPECT_EQ(download.wait().errors, "");
  EXPECT_TRUE(patient.read("out") == stirred(large, 3));
}

TEST(Detached, ThatAFailingGpuTookDownRunsAgainAndIsNotCharged) {
  const std::string devices = cpu_only + "test_devices = 1\nself_test_seconds = 2\nretest_seconds = 2\n";
  const Daemon daemon({.config = devices});
  const Desk desk(daemon.local_environment());
  desk.must({"node", "enable", "2"});
  const pid_t keeper = await_process(daemon, "tandem-executor");
  desk.write("gpu.toml", "device = 2\n" + support::read_file(desk / "stir.toml"));
  desk.write("in", random_words(4 * words_per_mebibyte, 4));
  const std::string id = desk.submit("gpu.toml", {"rounds=1000000000000"});
  ASSERT_TRUE(eventually([&] { return desk.job(id).progress().gpu_seconds() > 0.5; }));
  const auto charged = [&] {
    const std::string usage = desk.must({"usage", "--json"});
    return std::stod(usage.substr(usage.find(':', usage.find("gpu_seconds")) + 1));
  };
  EXPECT_GT(charged(), 0.3);

  // A device that hangs looks the same.
  kill(keeper, SIGSTOP);
  EXPECT_THAT(desk.tandem({"node", "enable", "2"}).errors, HasSubstr("failed its self-test"));
  desk.must({"node", "drain"});
  ASSERT_TRUE(eventually([&] { return desk.job(id).state() == v1::JOB_STATE_QUEUED; }));
  EXPECT_LT(charged(), 0.1);
  desk.must({"node", "resume"});
  desk.await_progress(id, 2);
}

TEST(Detached, ExamplesRun) {
  const Daemon daemon({.config = cpu_only});
  const Desk desk(daemon.local_environment());
  const std::string id =
      lines_of(desk.must({"submit", TANDEM_SOURCE "/examples/jobs/heat.toml", "--out", "plates"})).at(2);
  EXPECT_EQ(file_size(desk / "plates/heat-rate=0.05/plate.npy"), 128U + 256 * 256 * 4);
  // Far from the other rims, that is 100 erfc(y / sqrt(4 rate steps)), or 42.4.
  EXPECT_THAT(desk.must({"logs", id, "--follow"}), HasSubstr("an eighth of the way down: 42."));

  const Outcome submitted = run({built("examples/detached_eigenvalue"), "submit", "100"}, desk.environment());
  ASSERT_EQ(submitted.errors, "");
  EXPECT_EQ(
      run({built("examples/detached_eigenvalue"), "collect", lines_of(submitted.output).at(0)}, desk.environment())
          .output,
      "found 4093.56; in theory 4093.56\n");
}

}  // namespace
}  // namespace tandem::test

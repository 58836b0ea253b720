// Starting and stopping tandemd.
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "tests/daemon/caller.hpp"
#include "tests/daemon/inspection.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;

/// Runs a daemon that should refuse to start, with a socket and a state folder of its own unless others are given.
std::string refusal(std::vector<std::string> arguments, const std::string& socket = {}, const std::string& state = {}) {
  const TemporaryFolder folder;
  arguments.insert(arguments.begin(), {built("bin/tandemd"), "--listen",
                                       socket.empty() ? "unix:" + (folder.path() / "s").string() : socket,
                                       "--state-dir", state.empty() ? (folder.path() / "state").string() : state});
  const Outcome outcome = run(arguments);
  EXPECT_NE(outcome.status, 0);
  return outcome.errors;
}

std::vector<pid_t> processes_with_a_job(const Daemon& daemon) {
  Caller(daemon).open();
  await_process(daemon, "tandem-executor");
  await_process(daemon, "tandem-compiler");
  return descendants(daemon.id());
}

bool all_die(const std::vector<pid_t>& processes) {
  return eventually([&] { return std::none_of(processes.begin(), processes.end(), is_alive); });
}

TEST(Starting, PrintsItsVersion) {
  EXPECT_EQ(run({built("bin/tandemd"), "--version"}).output, "tandemd " TANDEM_VERSION "\n");
}

TEST(Starting, NamesAWrongFlagOrConfigLine) {
  EXPECT_THAT(refusal({"--listen", "7070"}), HasSubstr("neither unix:PATH nor HOST:PORT"));
  EXPECT_THAT(refusal({"--metrics", "localhost"}), HasSubstr("not HOST:PORT"));
  EXPECT_THAT(refusal({"--exit-when-idle", "0"}), HasSubstr("--exit-when-idle"));
  const TemporaryFolder folder;
  EXPECT_THAT(refusal({"--config", folder.path() / "absent.toml"}), HasSubstr("absent.toml: No such file"));
  EXPECT_THAT(refusal({"--config", folder.write("typo.toml", "max_jobs = 3\n\nlease = 5\n")}),
              HasSubstr("typo.toml:3: unknown key \"lease\""));
}

TEST(Starting, LeavesARunningDaemonsStateSocketAndPortsAlone) {
  const Daemon daemon({.tls = true, .metrics = true});
  EXPECT_THAT(refusal({}, "", daemon.state_folder()), HasSubstr("another tandemd is using it"));
  EXPECT_THAT(refusal({}, daemon.server()), HasSubstr("another process is listening"));
  EXPECT_THAT(refusal({"--listen", daemon.tls_address()}), HasSubstr("cannot listen on " + daemon.tls_address()));
  EXPECT_THAT(refusal({"--metrics", daemon.metrics_address()}), HasSubstr("cannot serve /metrics"));
  EXPECT_THAT(Caller(daemon).describe().status, is_status(grpc::OK));
}

TEST(Starting, RefusesUnfitPathsAndDamagedState) {
  const TemporaryFolder folder;
  const fs::path file = folder.write("notes", "keep");
  EXPECT_THAT(refusal({}, "unix:" + file.string()), HasSubstr("not a socket"));
  EXPECT_TRUE(fs::is_regular_file(file));
  EXPECT_THAT(refusal({}, "unix:" + (folder.path() / std::string(120, 'x')).string()), HasSubstr("at most 107 bytes"));

  const fs::path authority = folder.write("authority.pem", "cut short");
  EXPECT_THAT(refusal({}, "", folder.path()), HasSubstr(authority.string() + " does not hold a key"));
  fs::permissions(folder.path(), fs::perms::all);
  EXPECT_THAT(refusal({}, "", folder.path()), HasSubstr("every user may write"));
}

TEST(Starting, ListensOnEverySocketAndCreatesItsFolder) {
  const TemporaryFolder folder;
  const std::string second = "unix:" + (folder.path() / "new/second").string();
  const Daemon daemon({.arguments = {"--listen", second}});
  Caller other(grpc::CreateChannel(second, grpc::InsecureChannelCredentials()));
  EXPECT_EQ("unix:" + other.try_open(job_request()).response.handover_socket(), second + ".shm");
  EXPECT_THAT(Caller(daemon).jobs(), testing::SizeIs(1));
}

TEST(Stopping, OnASignalEndsJobsAndRemovesSockets) {
  for (const int signal : {SIGTERM, SIGINT}) {
    Daemon daemon({.tls = true, .metrics = true});
    const std::vector<pid_t> processes = processes_with_a_job(daemon);
    daemon.process().signal(signal);
    const Outcome outcome = daemon.process().wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.errors, HasSubstr("job=1 cause=shutdown"));
    EXPECT_TRUE(std::none_of(processes.begin(), processes.end(), is_alive));
    EXPECT_FALSE(fs::exists(daemon.folder() / "tandemd.sock"));
    EXPECT_FALSE(fs::exists(daemon.folder() / "tandemd.sock.shm"));
  }
}

TEST(Stopping, AKilledFrontTakesItsWorkersAlongAndCanBeReplaced) {
  Daemon daemon;
  const std::vector<pid_t> processes = processes_with_a_job(daemon);
  kill(await_process(daemon, "tandem-executor"), SIGSTOP);
  daemon.process().signal(SIGKILL);
  daemon.process().wait();
  EXPECT_TRUE(all_die(processes));

  daemon.start();
  EXPECT_THAT(Caller(daemon).jobs(), IsEmpty());
}

TEST(Stopping, AKilledLauncherTakesTheFrontAndTheWorkersAlong) {
  Daemon daemon;
  const std::vector<pid_t> processes = processes_with_a_job(daemon);
  kill(await_process(daemon, "tandem-launcher"), SIGKILL);
  EXPECT_THAT(daemon.process().wait().errors, HasSubstr("the launcher has died"));
  EXPECT_TRUE(all_die(processes));

  // The next daemon takes over the sockets and cgroups that are left.
  daemon.start();
  EXPECT_THAT(Caller(daemon).try_open(job_request()).status, is_status(grpc::OK));
}

TEST(Stopping, JobsClosedAsTheyStartLeaveNothingBehind) {
  const Daemon daemon;
  Caller caller(daemon);
  for (int round = 0; round < 40; ++round) {
    const std::uint64_t job = caller.open().job();
    std::this_thread::sleep_for(round * std::chrono::microseconds(250));
    caller.close(job);
  }
  EXPECT_TRUE(eventually([&] { return holds_no_job(daemon); }));
}

TEST(Stopping, WhenIdleWaitsForTheLastJob) {
  Daemon daemon({.config = "lease_seconds = 3", .arguments = {"--exit-when-idle=2"}});
  Caller(daemon).open();
  const Outcome outcome = daemon.process().wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.errors, testing::ContainsRegex("lease ran out.*exiting, being idle"));
}

}  // namespace
}  // namespace tandem::test

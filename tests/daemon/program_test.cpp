// An ordinary SYCL program against the daemon, near and far.
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include <csignal>
#include <future>

#include "support/error.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/inspection.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

using testing::HasSubstr;

std::vector<std::string> heat_equation(const char* steps) { return {built("examples/heat_equation"), "128", steps}; }

/// A network with nothing in it but a loopback interface and one listening socket.
struct FarNetwork {
  static FarNetwork create() {
    // A namespace belongs to a thread, so this process stays where it is.
    return std::async(std::launch::async, make_in_this_thread).get();
  }

  [[nodiscard]] std::vector<std::string> command(std::vector<std::string> words) const {
    words.insert(words.begin(), {"nsenter", fmt::format("--net=/proc/{}/fd/{}", getpid(), name_space.get())});
    return words;
  }

  support::Descriptor name_space;
  support::Descriptor listener;

 private:
  static FarNetwork make_in_this_thread() {
    support::check_errno(unshare(CLONE_NEWNET), "cannot create a network namespace");
    EXPECT_EQ(run({"ip", "link", "set", "lo", "up"}).status, 0);
    return {support::Descriptor(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)),
            Forwarder::listen_on("127.0.0.1:0")};
  }
};

void expect_freed_when_killed(const Daemon& daemon, const Environment& environment, const std::string& cause) {
  Caller caller(daemon);
  Process program(heat_equation("1000000000"), environment);
  ASSERT_TRUE(eventually([&] {
    const auto jobs = caller.jobs();
    return !program.running() || (!jobs.empty() && jobs[0].kernels_launched() > 0);
  }));
  ASSERT_TRUE(program.running()) << program.errors();
  EXPECT_GT(shared_memory_held(daemon.id()), 0U);

  program.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return holds_no_job(daemon); }));
  EXPECT_EQ(metric(daemon, "tandem_jobs_ended_total{cause=\"" + cause + "\"}"), 1);
}

TEST(KilledProgram, FreesALocalJobAtOnce) {
  const Daemon daemon({.config = "lease_seconds = 100000", .metrics = true});
  expect_freed_when_killed(daemon, daemon.local_environment(), "client_gone");
}

TEST(KilledProgram, FreesARemoteJobWhenItsLeaseRunsOut) {
  if (!can_confine()) {
    GTEST_SKIP() << "this machine cannot confine workers";
  }
  const Daemon daemon({.config = "lease_seconds = 2", .tls = true, .metrics = true});
  expect_freed_when_killed(daemon, daemon.remote_environment(), "lease_expired");
}

TEST(RemoteProgram, GivesTheLocalAnswersFromAnotherNetworkAcrossCuts) {
  if (geteuid() != 0 || !can_confine()) {
    GTEST_SKIP() << "this needs the right to create network namespaces";
  }
  const Daemon daemon({.tls = true});
  const Outcome local = run(heat_equation("20000"), daemon.local_environment());
  ASSERT_THAT(local.output, HasSubstr("checksum")) << local.errors;

  FarNetwork network = FarNetwork::create();
  Forwarder forwarder(daemon.tls_address(), std::move(network.listener));
  const Environment environment = daemon.remote_environment("alice", forwarder.address());
  const std::uint64_t bytes_between_cuts = 400'000;
  forwarder.cut_after(bytes_between_cuts);
  Process remote(network.command(heat_equation("20000")), environment);

  Caller administrator(daemon);
  for (int cuts = 1; cuts <= 3; ++cuts) {
    ASSERT_TRUE(eventually([&] { return forwarder.is_cut() || !remote.running(); }));
    ASSERT_TRUE(remote.running()) << remote.errors();
    EXPECT_TRUE(eventually([&] { return administrator.jobs().back().state() == "disconnected"; }));
    if (cuts < 3) {
      forwarder.cut_after(bytes_between_cuts);
    }
    forwarder.restore();
  }
  const Outcome outcome = remote.wait();
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(outcome.output, local.output);
}

}  // namespace
}  // namespace tandem::test

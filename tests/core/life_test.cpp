// How a job ends, and what it survives.
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "client/cpp/core/connection.hpp"
#include "tests/core/job_fixture.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::client {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr auto ended = v1::ERROR_CODE_CONNECTION;

class Life : public JobTest {};
INSTANTIATE_TEST_SUITE_P(, Life, all_routes, route_name);

TEST_P(Life, ACrashFailsEveryEventWithItsReason) {
  const Gate unrelated = job->gate({});
  Word* pointer = allocate(2);
  fill(in_order, pointer, 2, 0);
  const Arguments arguments{nullptr, pointer, 0};
  const EventPtr crash = job->launch(in_order, launch_of(*job->kernel(program, "crash"), arguments, 1));
  for (const EventPtr& event : {crash, unrelated.closed, job->marker(in_order)}) {
    EXPECT_THAT(outcome(event), IsError(ended, "kernel 'crash'"));
  }
  EXPECT_THAT(error_of([&] { job->build(opencl_source(""))->built(); }), IsError(ended, "kernel 'crash'"));
}

TEST_P(Life, CancellingFailsEveryEventWithItsReason) {
  const Gate gate = job->gate({});
  expect_success(gate.opened);
  Connection(shared_site().server).close_job(job->id());
  EXPECT_THAT(outcome(gate.closed), IsError(ended, "closed by"));
}

TEST_P(Life, ClosingFinishesSubmittedWorkAndLeavesNoJob) {
  const std::uint64_t id = job->id();
  Words host(100'000);
  Word* data = allocate(host.size());
  fill(in_order, data, host.size(), 1);
  advance(in_order, {data, data, 1}, host.size());
  copy(in_order, host.data(), data, host.size());
  const Gate forgotten = job->gate({});
  close();
  EXPECT_EQ(host.back(), 4);
  EXPECT_TRUE(forgotten.closed->failure());
  Connection connection(shared_site().server);
  EXPECT_TRUE(test::eventually([&] {
    const v1::ListJobsResponse listing = connection.list_jobs();
    return std::ranges::none_of(listing.jobs(), [&](const v1::JobInfo& info) { return info.job() == id; });
  }));
}

TEST_P(Life, AForkedChildCannotHarmTheJob) {
  Word* data = allocate(1);
  fill(in_order, data, 1, 5);
  const Gate gate = job->gate(in_order);
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = outcome(fill(in_order, data, 1, 6)).code() == ended && outcome(gate.closed).code() == ended;
    job->release(data);
    close();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  job->close_gate(gate);
  EXPECT_THAT(read(data, 1), ElementsAre(5));
}

class OwnDaemon : public JobTest {
 protected:
  void SetUp() override {}

  void open_site(const std::string& config) { open(site.emplace(GetParam(), config).server); }

  /// Reaches the daemon through a link that can be cut.
  void open_through_forwarder(const std::string& config) {
    Server server = site.emplace(GetParam(), config).server;
    if (server.profile) {
      server.profile->set_address(link.emplace(server.address()).address());
    } else {
      server.socket = site->daemon.folder() / "forwarded 100%?.sock";
      link.emplace(site->server.address(), server.address());
    }
    open(server);
  }

  std::optional<Site> site;
  std::optional<test::Forwarder> link;
};
INSTANTIATE_TEST_SUITE_P(, OwnDaemon, all_routes, route_name);

TEST_P(OwnDaemon, AllocationWaitsForReleasesButNotForEver) {
  open_site("job_memory_mib = 64");
  constexpr std::size_t count = 10 << 20;
  for (Word round = 0; round < 5; ++round) {
    Word* data = allocate(count);
    fill(in_order, data, count, round);
    job->release(data);
  }
  allocate(count);
  EXPECT_THAT(error_of([&] { allocate(count); }), IsError(v1::ERROR_CODE_OUT_OF_MEMORY, "the job may hold 67108864"));
  job->wait(*queue);
  EXPECT_THAT(job->take_failures(*queue), ElementsAre());
}

TEST_P(OwnDaemon, TheDeathOfTheDaemonEndsTheJob) {
  open_site("lease_seconds = 1");
  const Gate gate = job->gate({});
  expect_success(gate.opened);
  site->daemon.process().signal(SIGKILL);
  EXPECT_THAT(outcome(gate.closed), IsError(ended, job->shares_memory() ? "daemon has gone" : "lease"));
}

class Outage : public OwnDaemon {};
INSTANTIATE_TEST_SUITE_P(, Outage, testing::Values(Route::forwarded_socket, Route::tls), route_name);

TEST_P(Outage, NothingIsLostOrRunTwiceAcrossCuts) {
  open_through_forwarder("");
  std::atomic<int> cuts = 0;
  std::jthread cutter([&](const std::stop_token& stop) {
    link->cut_after(3'000'000);
    for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) {
      if (link->is_cut()) {
        link->restore();
        link->cut_after(3'000'000 + ++cuts * 1'000'003);
      }
    }
  });
  Words host = counting(1'000'000);
  Words expected = host;
  Word* data = allocate(host.size());
  for (Word round = 0; round < 5; ++round) {
    copy(in_order, data, host.data(), host.size());
    for (Word step = 0; step < 200; ++step) {
      advance(in_order, {data + step, data + step, round}, 1);
      expected[step] = expected[step] * 3 + round;
    }
    copy(in_order, host.data(), data, host.size());
  }
  job->wait(*queue);
  cutter = {};
  link->restore();
  EXPECT_TRUE(host == expected);
  EXPECT_GE(cuts, 3);
}

}  // namespace
}  // namespace tandem::client

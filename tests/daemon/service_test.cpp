// The Node service as any gRPC client meets it.
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "support/files.hpp"
#include "support/message_socket.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/inspection.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Property;
using testing::SizeIs;

const std::string health_method = "/grpc.health.v1.Health/Check";
const std::string health_serving = "\x08\x01";
const std::string reflection_method = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
const std::string list_services = "\x3a\x00"s;
constexpr uid_t first_stranger = 61001;
constexpr uid_t second_stranger = 61002;

struct HandoverAttempt {
  support::Descriptor socket;
  v1::Handover answer;
  std::vector<support::Descriptor> descriptors;
};

HandoverAttempt ask_for_handover(const Daemon& daemon, const v1::LaneKey& key) {
  HandoverAttempt attempt;
  attempt.socket = Forwarder::connect_to(daemon.server() + ".shm");
  support::send_message(attempt.socket.get(), key);
  support::receive_message(attempt.socket.get(), attempt.answer, 1 << 20, &attempt.descriptors);
  return attempt;
}

TEST(Service, ReportsHealthAndListsItsServices) {
  const Daemon daemon;
  Caller caller(daemon);
  EXPECT_EQ(caller.call(health_method, "").response, health_serving);
  EXPECT_EQ(caller.call(health_method, "\x0a\x0etandem.v1.Node").response, health_serving);
  EXPECT_THAT(caller.call(reflection_method, list_services).response, HasSubstr("tandem.v1.Node"));
}

TEST(Service, DescribesTheConfiguredDevices) {
  const Daemon daemon({.config = cpu_only + "test_devices = 1"});
  const v1::NodeInfo node = Caller(daemon).describe().response;
  EXPECT_EQ(node.tandem_version(), TANDEM_VERSION);
  EXPECT_THAT(node.devices(), ElementsAre(Property(&v1::Device::driver, "node"), Property(&v1::Device::driver, "cpu"),
                                          Property(&v1::Device::driver, "test")));
}

TEST(Service, NamesBothRevisionsWhenTheyDiffer) {
  const Daemon daemon;
  Caller caller(daemon);
  v1::OpenJobRequest request = job_request();
  request.set_revision(99);
  for (const grpc::Status& status : {caller.describe(99).status, caller.try_open(request).status}) {
    EXPECT_THAT(status, is_status(grpc::FAILED_PRECONDITION, "client speaks revision 99"));
    EXPECT_THAT(status.error_message(), HasSubstr("speaks revision 1"));
  }
}

TEST(Service, RefusesMalformedJobs) {
  const Daemon daemon;
  Caller caller(daemon);
  const auto refusal = [&](const auto& change) {
    v1::OpenJobRequest request = job_request();
    change(request);
    return caller.try_open(request).status;
  };
  EXPECT_THAT(refusal([](auto& job) { job.set_secret("short"); }), is_status(grpc::INVALID_ARGUMENT, "secret"));
  EXPECT_THAT(refusal([](auto& job) { job.set_name(std::string(257, 'x')); }),
              is_status(grpc::INVALID_ARGUMENT, "name"));
  for (const std::uint64_t bytes : {std::uint64_t{0}, std::uint64_t{4096}, ~std::uint64_t{0} << 21}) {
    EXPECT_THAT(refusal([&](auto& job) { job.set_address_bytes(bytes); }),
                is_status(grpc::INVALID_ARGUMENT, "address"));
  }
  EXPECT_THAT(refusal([](auto& job) { job.set_name(std::string(2 << 20, 'x')); }), is_status(grpc::RESOURCE_EXHAUSTED));
  EXPECT_THAT(caller.jobs(), IsEmpty());
}

TEST(Service, KeepsAJobsNameAsText) {
  const Daemon daemon;
  Caller caller(daemon);
  v1::OpenJobRequest request = job_request();
  request.set_name("größe\n\x1b[2J{}");
  caller.open(request);
  const std::string shown = R"(größe\n\x1b[2J{})";
  EXPECT_THAT(caller.jobs(), ElementsAre(Property(&v1::JobInfo::name, shown)));
  EXPECT_THAT(daemon.log(), HasSubstr(shown));
}

TEST(Service, OpensARepeatedRequestOnceAndKeepsToTheJobLimit) {
  const Daemon daemon({.config = "max_jobs = 1\njob_memory_mib = 64\nlease_seconds = 77"});
  Caller caller(daemon);
  const v1::OpenJobRequest request = job_request();
  const v1::OpenJobResponse opened = caller.try_open(request).response;
  EXPECT_EQ(opened.memory_credit(), 64U << 20);
  EXPECT_EQ(opened.lease_seconds(), 77U);
  EXPECT_EQ(caller.open(request).job(), opened.job());
  EXPECT_THAT(caller.try_open(job_request()).status, is_status(grpc::RESOURCE_EXHAUSTED, "max_jobs"));
  EXPECT_THAT(caller.close(opened.job()), is_status(grpc::OK));
  EXPECT_THAT(caller.close(opened.job()), is_status(grpc::OK));
  EXPECT_NE(caller.open().job(), opened.job());
}

TEST(Service, RefusesLanesThatBreakTheRules) {
  const Daemon daemon;
  Caller caller(daemon);
  const v1::LaneKey key = caller.open();
  v1::LaneKey guess = key;
  guess.set_secret(job_request().secret());
  EXPECT_THAT(caller.try_lane(guess), is_status(grpc::NOT_FOUND));
  EXPECT_THAT(caller.try_lane(key, v1::LANE_REPLIES), is_status(grpc::INVALID_ARGUMENT, "Send carries"));
  EXPECT_THAT(caller.call("/tandem.v1.Node/Receive", "").status, is_status(grpc::INVALID_ARGUMENT, "key"));

  const auto sending = caller.start_sending(key);
  v1::Segment after_a_gap;
  after_a_gap.set_offset(10);
  after_a_gap.set_data("x");
  sending->stream->Write(after_a_gap);
  EXPECT_THAT(sending->stream->Finish(), is_status(grpc::INVALID_ARGUMENT, "byte 10"));
  EXPECT_THAT(caller.try_lane(key), is_status(grpc::OK));
}

TEST(Service, EndsAJobWhoseCommandsAreGarbage) {
  const Daemon daemon;
  Caller caller(daemon);
  const v1::LaneKey key = caller.open();
  const auto sending = caller.start_sending(key);
  v1::Segment garbage;
  garbage.set_data(std::string(64, '\xff'));
  sending->stream->Write(garbage);
  sending->stream->Finish();
  EXPECT_THAT(caller.try_lane(key), is_status(grpc::ABORTED, "exceeds the limit"));
}

TEST(Leases, HoldWhileALaneIsAttachedAndThenRunOut) {
  const Daemon daemon({.config = "lease_seconds = 2"});
  Caller caller(daemon);
  const v1::LaneKey kept = caller.open();
  const auto sending = caller.start_sending(kept);
  ASSERT_TRUE(sending->attached);
  const v1::LaneKey abandoned = caller.open();

  ASSERT_TRUE(eventually([&] { return caller.jobs().size() < 2; }));
  EXPECT_THAT(caller.try_lane(abandoned), is_status(grpc::ABORTED, "lease ran out"));
  EXPECT_THAT(caller.jobs(), ElementsAre(Property(&v1::JobInfo::state, "idle")));

  sending->context.TryCancel();
  ASSERT_TRUE(eventually([&] { return caller.jobs().empty(); }));
  EXPECT_THAT(caller.try_lane(kept), is_status(grpc::ABORTED, "lease ran out"));
}

TEST(Leases, RunOutForAClientThatLeftWhileHeldBack) {
  const Daemon daemon({.config = "lease_seconds = 2"});
  Caller caller(daemon);
  const auto sending = caller.start_sending(caller.open(), v1::LANE_UPLOADS);
  // With its executor stopped, nothing empties the lane, and the ninth MiB has to wait.
  kill(await_process(daemon, "tandem-executor"), SIGSTOP);
  v1::Segment segment;
  segment.set_data(std::string(1 << 20, '\0'));
  for (std::uint64_t mebibyte = 0; mebibyte < 9; ++mebibyte) {
    segment.set_offset(mebibyte << 20);
    ASSERT_TRUE(sending->stream->Write(segment));
  }
  for (v1::Acknowledgement seen; seen.received() < 8 << 20;) {
    ASSERT_TRUE(sending->stream->Read(&seen));
  }
  sending->context.TryCancel();
  EXPECT_TRUE(eventually([&] { return caller.jobs().empty(); }));
}

TEST(Handover, IsGivenOnceAndSaysWhyTheJobEnded) {
  const Daemon daemon;
  Caller caller(daemon);
  const v1::LaneKey key = caller.open();
  v1::LaneKey guess = key;
  guess.set_secret(job_request().secret());
  EXPECT_THAT(ask_for_handover(daemon, guess).answer.end_reason(), HasSubstr("no job"));

  HandoverAttempt granted = ask_for_handover(daemon, key);
  EXPECT_THAT(granted.descriptors, SizeIs(2));
  EXPECT_THAT(ask_for_handover(daemon, key).descriptors, IsEmpty());
  EXPECT_THAT(caller.try_lane(key), is_status(grpc::FAILED_PRECONDITION, "handed over"));

  caller.close(key.job());
  ASSERT_TRUE(support::receive_message(granted.socket.get(), granted.answer, 1 << 20));
  EXPECT_THAT(granted.answer.end_reason(), HasSubstr("closed by"));
}

TEST(Handover, IsNotHeldUpByASilentClient) {
  Daemon daemon;
  const support::Descriptor silent = Forwarder::connect_to(daemon.server() + ".shm");
  EXPECT_THAT(ask_for_handover(daemon, Caller(daemon).open()).descriptors, SizeIs(2));
  EXPECT_EQ(daemon.stop().status, 0);
}

class RemoteUsers : public SharedNode {
 protected:
  Daemon daemon_{{.tls = true, .open_to_all = true}};
};

TEST_F(RemoteUsers, NeedTheirCredentialForAllButHealth) {
  v1::Profile profile = new_profile(daemon_, "alice");
  EXPECT_EQ(Caller(profile).describe().response.user(), "alice");
  EXPECT_THAT(Caller(profile).try_open(job_request()).response.handover_socket(), IsEmpty());
  EXPECT_THAT(Caller(profile).call(reflection_method, list_services).response, HasSubstr("tandem.v1.Node"));

  profile.mutable_credential()->back() ^= 1;
  EXPECT_THAT(Caller(profile).describe().status, is_status(grpc::UNAUTHENTICATED, "does not know"));
  profile.clear_credential();
  Caller stranger(profile);
  EXPECT_THAT(stranger.try_open(job_request()).status, is_status(grpc::UNAUTHENTICATED, "no credential"));
  EXPECT_THAT(stranger.call(reflection_method, list_services).status, is_status(grpc::UNAUTHENTICATED));
  EXPECT_EQ(stranger.call(health_method, "").response, health_serving);
}

TEST_F(RemoteUsers, GetNothingWithoutTls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  Caller plain(
      grpc::CreateCustomChannel("ipv4:" + daemon_.tls_address(), grpc::InsecureChannelCredentials(), arguments),
      new_profile(daemon_, "alice").credential());
  EXPECT_THAT(plain.describe().status, is_status(grpc::UNAVAILABLE));
}

TEST_F(RemoteUsers, KeepTheirProfilesAcrossARestartThoughNoCredentialIsStored) {
  v1::Profile profile = new_profile(daemon_, "alice");
  EXPECT_THAT(support::read_file(daemon_.state_folder() / "credentials") + daemon_.stop().errors,
              Not(HasSubstr(profile.credential())));
  daemon_.start();
  profile.set_address(daemon_.tls_address());
  EXPECT_EQ(Caller(profile).describe().response.user(), "alice");
}

TEST_F(RemoteUsers, SeeAndTouchOnlyTheirOwnJobs) {
  Caller alice(new_profile(daemon_, "alice"));
  Caller bob(new_profile(daemon_, "bob"));
  Caller administrator(daemon_);
  const v1::OpenJobRequest request = job_request();
  const v1::LaneKey key = alice.open(request);

  EXPECT_THAT(bob.jobs(), IsEmpty());
  EXPECT_THAT(bob.close(key.job()), is_status(grpc::NOT_FOUND));
  EXPECT_THAT(bob.try_lane(key), is_status(grpc::NOT_FOUND));
  EXPECT_THAT(ask_for_handover(daemon_, key).descriptors, IsEmpty());
  EXPECT_NE(bob.open(request).job(), key.job());
  EXPECT_THAT(Caller(new_profile(daemon_, "alice")).jobs(), ElementsAre(Property(&v1::JobInfo::job, key.job())));

  EXPECT_THAT(administrator.jobs(), ElementsAre(Property(&v1::JobInfo::user, "alice (remote)"),
                                                Property(&v1::JobInfo::user, "bob (remote)")));
  EXPECT_THAT(administrator.close(key.job()), is_status(grpc::OK));
  EXPECT_THAT(alice.try_lane(key), is_status(grpc::ABORTED, "closed by"));
  EXPECT_THAT(bob.try_lane(key), is_status(grpc::NOT_FOUND));
}

TEST_F(RemoteUsers, AreNotTheLocalUsersOfTheSameName) {
  Caller administrator(daemon_);
  const v1::LaneKey key = administrator.open();
  Caller namesake(new_profile(daemon_, administrator.describe().response.user()));
  EXPECT_THAT(namesake.jobs(), IsEmpty());
  EXPECT_THAT(namesake.try_lane(key), is_status(grpc::NOT_FOUND));
  EXPECT_THAT(namesake.add_user("friend", "").status, is_status(grpc::PERMISSION_DENIED));
}

TEST_F(RemoteUsers, AreAddedOnlyWithAPlainNameAndAddress) {
  Caller administrator(daemon_);
  EXPECT_THAT(administrator.add_user("../x", "").status, is_status(grpc::INVALID_ARGUMENT, "name"));
  EXPECT_THAT(administrator.add_user("alice", "no-port").status, is_status(grpc::INVALID_ARGUMENT, "HOST:PORT"));
  const std::string address = daemon_.tls_address();
  EXPECT_THAT(administrator.add_user("alice", "").response.address(),
              testing::EndsWith(address.substr(address.find(':'))));
}

class LocalUsers : public RemoteUsers {
 protected:
  void SetUp() override {
    if (geteuid() != 0) {
      GTEST_SKIP() << "only root can act as several users";
    }
    RemoteUsers::SetUp();
  }
};

TEST_F(LocalUsers, SeeAndTouchOnlyTheirOwnJobs) {
  Caller first(daemon_, first_stranger);
  Caller second(daemon_, second_stranger);
  const v1::LaneKey key = first.open();
  EXPECT_THAT(first.jobs(), SizeIs(1));
  EXPECT_THAT(second.jobs(), IsEmpty());
  EXPECT_THAT(second.close(key.job()), is_status(grpc::NOT_FOUND));
  EXPECT_THAT(second.try_lane(key), is_status(grpc::NOT_FOUND));
  EXPECT_THAT(second.add_user("friend", "").status, is_status(grpc::PERMISSION_DENIED));
  EXPECT_THAT(Caller(daemon_).jobs(), SizeIs(1));
}

TEST_F(LocalUsers, AreNeverMistakenForEachOtherAsConnectionsComeAndGo) {
  const auto keep_asking = [&](uid_t user) {
    const std::string name = Caller(daemon_, user).describe().response.user();
    for (int round = 0; round < 100; ++round) {
      EXPECT_EQ(Caller(daemon_, user).describe().response.user(), name);
    }
    return name;
  };
  auto stranger = std::async(std::launch::async, keep_asking, first_stranger);
  EXPECT_EQ(keep_asking(0), "root");
  EXPECT_EQ(stranger.get(), std::to_string(first_stranger));
}

}  // namespace
}  // namespace tandem::test

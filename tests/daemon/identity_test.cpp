// Who is let in, and what becomes of those who are not, while a bystander's job goes on.
#include <fmt/core.h>
#include <sys/socket.h>

#include <list>

#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/profile.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/client.hpp"
#include "tests/daemon/inspection.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Debian's accounts "daemon" and "bin", each in the group of its name.
constexpr uid_t daemon_account = 1;
constexpr uid_t bin_account = 2;

class Identity : public SharedNode {
 protected:
  void SetUp() override {
    SharedNode::SetUp();
    if (!IsSkipped()) {
      bystander_.emplace(new_profile(daemon_, "bystander"));
    }
  }
  void TearDown() override {
    if (bystander_) {
      bystander_->expect_right_answers();
    }
  }

  Daemon daemon_{{.config = cpu_only, .tls = true, .metrics = true, .open_to_all = true}};

 private:
  std::optional<Client> bystander_;
};

TEST_F(Identity, RevokingACredentialEndsItsRunningJobAndNoOther) {
  const v1::Profile lost = new_profile(daemon_, "alice");
  Client on_lost_laptop(lost);
  Client at_home(new_profile(daemon_, "alice"));
  const client::EventPtr endless = on_lost_laptop.start_endless(daemon_);

  const std::string id = support::sha256(lost.credential()).substr(0, 12);
  EXPECT_THAT(tandem(daemon_, {"user", "revoke", "--id", id}).output, HasSubstr(id));
  EXPECT_THAT(on_lost_laptop.finish(endless), HasSubstr("was revoked"));
  EXPECT_THAT(Caller(lost).describe().status, is_status(grpc::UNAUTHENTICATED, "was revoked"));
  at_home.expect_right_answers();
  EXPECT_TRUE(eventually([&] { return endings(daemon_, "access_withdrawn") == 1; }));

  EXPECT_THAT(tandem(daemon_, {"user", "list"}).output, ContainsRegex("alice +default +" + id + " +revoked"));
  EXPECT_THAT(tandem(daemon_, {"user", "revoke", "--id", id}).errors, HasSubstr("no valid credential matches"));
  EXPECT_THAT(tandem(daemon_, {"user", "revoke", ""}).errors, HasSubstr("no valid credential matches"));
  EXPECT_THAT(daemon_.log(),
              AllOf(ContainsRegex("decision=allow action=revoke user=\"[^\"]*\" name=alice credential=" + id),
                    HasSubstr("decision=deny action=authenticate"), Not(HasSubstr(lost.credential()))));
}

TEST_F(Identity, AnExpiringCredentialEndsItsJob) {
  const fs::path file = daemon_.folder() / "brief";
  tandem(daemon_, {"user", "add", "guest", "--out", file, "--address", daemon_.tls_address(), "--expires", "4s"});
  Caller guest(client::read_profile(file));
  // On a very slow machine it expires even sooner.
  if (guest.try_open(job_request()).status.ok()) {
    EXPECT_TRUE(eventually([&] { return endings(daemon_, "access_withdrawn") == 1; }));
  }
  EXPECT_THAT(guest.describe().status, is_status(grpc::UNAUTHENTICATED, "of guest expired on"));
  EXPECT_THAT(tandem(daemon_, {"user", "list", "--json"}).output, HasSubstr(R"("state": "expired")"));
}

TEST_F(Identity, AClassIsAddedFromARosterAndRevokedAsOne) {
  const fs::path roster = daemon_.folder() / "roster.csv";
  const fs::path folder = daemon_.folder() / "profiles";
  const auto import = [&](const std::string& text) {
    support::replace_file(roster, text, 0600, false);
    return tandem(daemon_, {"user", "import", roster, "--out", folder, "--group", "class", "--expires", "90d",
                            "--address", daemon_.tls_address()});
  };
  EXPECT_THAT(import("Login;Name\r\nada;Ada\r\nb ob;Bob\r\n").errors, HasSubstr("roster.csv:3: "));
  EXPECT_FALSE(exists(folder));
  EXPECT_THAT(import("Login;Name\r\nada;Ada\r\n").output, HasSubstr("Wrote 1 profiles"));
  const v1::Profile ada = client::read_profile(folder / "ada.profile");
  EXPECT_THAT(import("Login;Name\r\nada;Ada\r\nbob;Bob\r\n").output, HasSubstr("Wrote 1 profiles"));
  EXPECT_EQ(client::read_profile(folder / "ada.profile").credential(), ada.credential());
  EXPECT_EQ(status(folder / "bob.profile").permissions(), fs::perms(0600));

  EXPECT_EQ(job_info(daemon_, Caller(ada).open().job()).group(), "class");
  EXPECT_THAT(tandem(daemon_, {"user", "revoke", "--group", "class"}).output, ContainsRegex("ada.*bob"));
  EXPECT_THAT(Caller(client::read_profile(folder / "bob.profile")).describe().status, is_status(grpc::UNAUTHENTICATED));
}

TEST_F(Identity, UsersSeeTheirOwnUsageAndCannotAdminister) {
  const Environment alice = daemon_.remote_environment("alice");
  Client(client::read_profile(*alice.at("TANDEM_PROFILE"))).expect_right_answers();
  EXPECT_THAT(tandem(daemon_, {"usage"}, alice).output, AllOf(HasSubstr("alice"), Not(HasSubstr("bystander"))));
  EXPECT_THAT(tandem(daemon_, {"top", "--json"}, alice).output,
              AllOf(HasSubstr("devices"), Not(HasSubstr("bystander"))));
  EXPECT_THAT(tandem(daemon_, {"usage", "--json"}).output, AllOf(HasSubstr("alice"), HasSubstr("bystander")));
  EXPECT_THAT(tandem(daemon_, {"cancel", "1"}, alice).errors, HasSubstr("you have no job 1"));

  const std::vector<std::vector<std::string>> commands = {{"user", "list"},
                                                          {"user", "revoke", "bystander"},
                                                          {"user", "add", "friend", "--out", daemon_.folder() / "f"},
                                                          {"node", "drain"},
                                                          {"node", "reload"},
                                                          {"node", "disable", "1"}};
  for (const auto& command : commands) {
    EXPECT_THAT(tandem(daemon_, command, alice).errors, HasSubstr("for administrators")) << command[1];
  }
  EXPECT_EQ(metric(daemon_, R"(tandem_requests_refused_total{cause="forbidden"})"), commands.size());
  EXPECT_THAT(daemon_.log(), HasSubstr(R"-(decision=deny action=drain user="alice (remote)")-"));
}

TEST_F(Identity, UnixGroupsDecideWhoIsServedAndWhoAdministers) {
  if (geteuid() != 0) {
    GTEST_SKIP() << "only root can act as several users";
  }
  Caller member(daemon_, daemon_account);
  Caller other(daemon_, bin_account);
  const std::uint64_t kept = member.open().job();
  const std::uint64_t lost = other.open().job();
  ASSERT_EQ(reload(daemon_, "[access]\nuser_group = 'daemon'\n" + cpu_only).status, 0);
  EXPECT_THAT(other.describe().status, is_status(grpc::PERMISSION_DENIED, "bin is not in the Unix group daemon"));
  EXPECT_TRUE(eventually([&] { return job_info(daemon_, lost).job() == 0; }));
  EXPECT_THAT(member.jobs(), testing::SizeIs(1));

  ASSERT_EQ(reload(daemon_, "[access]\nuser_group = 'daemon'\nadmin_group = 'bin'\n" + cpu_only).status, 0);
  EXPECT_THAT(other.close(kept), is_status(grpc::OK));
}

TEST_F(Identity, StalledClientsUseUpOnlyTheirOwnCalls) {
  Caller staller(new_profile(daemon_, "staller"));
  std::list<std::unique_ptr<Caller::Sending>> calls;
  std::generate_n(std::back_inserter(calls), 330, [&] { return staller.start_silent_call(); });
  std::list<support::Descriptor> sockets;
  for (const std::string& address : {daemon_.tls_address(), daemon_.server(), daemon_.metrics_address()}) {
    sockets.push_back(Forwarder::connect_to(address));
  }
  EXPECT_TRUE(eventually([&] { return staller.describe().status.error_code() == grpc::RESOURCE_EXHAUSTED; }));
  Client(new_profile(daemon_, "newcomer")).expect_right_answers();

  for (const auto& call : calls) {
    call->context.TryCancel();
  }
  EXPECT_TRUE(eventually([&] { return staller.describe().status.ok(); }));
}

TEST_F(Identity, OversizedAndMalformedMessagesAreRefusedByEveryMethod) {
  Caller administrator(daemon_);
  Caller remote(new_profile(daemon_, "fumbler"));
  for (const char* method : {"Node/Describe", "Node/OpenJob", "Node/CloseJob", "Node/AddUser", "Node/Send",
                             "Node/Receive", "Administration/GetUsage", "Administration/AddUsers",
                             "Administration/Revoke", "Administration/Drain", "Administration/SetDeviceService"}) {
    for (Caller* caller : {&administrator, &remote}) {
      EXPECT_FALSE(caller->call(fmt::format("/tandem.v1.{}", method), "\x0a\xff\xff").status.ok()) << method;
      EXPECT_FALSE(caller->call(fmt::format("/tandem.v1.{}", method), std::string(2 << 20, 'x')).status.ok()) << method;
    }
  }
  const std::string garbage(4096, '\xfe');
  for (const std::string& address : {daemon_.tls_address(), daemon_.server(), daemon_.server() + ".shm"}) {
    send(Forwarder::connect_to(address).get(), garbage.data(), garbage.size(), MSG_NOSIGNAL);
  }
  v1::OpenJobRequest request = job_request();
  request.set_priority(static_cast<v1::Priority>(9));
  EXPECT_THAT(remote.try_open(request).status, is_status(grpc::INVALID_ARGUMENT, "priority"));
}

/// What the daemon shows a TLS client that asks for `name`.
std::string certificate_of(const Daemon& daemon, const std::string& name) {
  const std::string text = run({"openssl", "s_client", "-connect", daemon.tls_address(), "-servername", name}).output;
  const std::size_t begin = text.find("-----BEGIN");
  return text.substr(begin, text.find("-----END") - begin);
}

TEST_F(Identity, ProfilesAndOpenJobsOutlastTheServersCertificate) {
  const v1::Profile profile = new_profile(daemon_, "alice");
  const std::string before = certificate_of(daemon_, "tandemd");
  EXPECT_EQ(certificate_of(daemon_, "tandemd"), before);
  ASSERT_EQ(reload(daemon_, cpu_only).status, 0);
  EXPECT_NE(certificate_of(daemon_, "tandemd"), before);
  Client(profile).expect_right_answers();
}

TEST_F(SharedNode, ServesASitesCertificateBesideItsOwn) {
  const TemporaryFolder site;
  const auto file = [&](const std::string& name) { return (site.path() / name).string(); };
  const auto issue = [&](const std::string& name, std::vector<std::string> more) {
    more.insert(more.begin(),
                {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj",
                 "/CN=" + name, "-keyout", file(name + ".key"), "-out", file(name + ".pem")});
    ASSERT_EQ(run(more).status, 0);
  };
  const auto issue_servers = [&] {
    issue("gpu.test", {"-CA", file("ca.pem"), "-CAkey", file("ca.key"), "-addext", "subjectAltName=DNS:gpu.test"});
  };
  issue("ca", {});
  issue_servers();

  Daemon earlier({.config = cpu_only, .tls = true});
  v1::Profile old_profile = new_profile(earlier, "alice");
  earlier.stop();
  const std::string config = fmt::format("{}[tls]\ncertificate = '{}'\nkey = '{}'\nauthority = '{}'\nname = 'gpu.test'",
                                         cpu_only, file("gpu.test.pem"), file("gpu.test.key"), file("ca.pem"));
  const Daemon daemon({.config = config, .tls = true, .metrics = true, .state_folder = earlier.state_folder()});
  old_profile.set_address(daemon.tls_address());
  const v1::Profile profile = client::read_profile(daemon.make_profile("bob"));
  EXPECT_EQ(profile.ca_certificate(), support::read_file(file("ca.pem")));
  EXPECT_GT(metric(daemon, "tandem_certificate_expiry_timestamp_seconds"), std::time(nullptr));

  issue_servers();
  ASSERT_EQ(reload(daemon, config).status, 0);
  const std::string renewed = support::read_file(file("gpu.test.pem"));
  fs::copy_file(file("ca.key"), file("gpu.test.key"), fs::copy_options::overwrite_existing);
  EXPECT_THAT(reload(daemon, config).errors, HasSubstr("gpu.test.key does not hold the key"));
  EXPECT_THAT(renewed, testing::StartsWith(certificate_of(daemon, "gpu.test")));
  EXPECT_EQ(client::Connection({.profile = profile}).describe().user(), "bob");
  EXPECT_EQ(client::Connection({.profile = old_profile}).describe().user(), "alice");
}

}  // namespace
}  // namespace tandem::test

// Whole client programs, the `tandem` command among them: which server they choose, and how they start and exit.
#include <gmock/gmock.h>

#include <csignal>
#include <list>
#include <regex>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/platform/linux/private_daemon.hpp"
#include "client/cpp/core/platform/linux/unix_socket.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/server.hpp"
#include "support/files.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;
using test::Environment;
using test::Outcome;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* sample_output = "destructor: failed\nunawaited task\ndestructor: 42\nlast task\n";

MATCHER_P(Prints, text, "") {
  *result_listener << "with status " << arg.status << ", output " << arg.output << " and errors " << arg.errors;
  return arg.status == 0 && arg.output.find(text) != std::string::npos;
}

MATCHER_P(FailsWith, text, "") {
  *result_listener << "with status " << arg.status << " and errors " << arg.errors;
  return arg.status != 0 && arg.status < 128 && arg.errors.find(text) != std::string::npos;
}

/// A user with a new home, and no server chosen.
class Programs : public testing::Test {
 protected:
  Programs() {
    test::set_environment({{"HOME", home.path()},
                           {"XDG_RUNTIME_DIR", home.path()},
                           {"SLURM_JOB_ID", std::nullopt},
                           {"XDG_CONFIG_HOME", std::nullopt},
                           {"XDG_STATE_HOME", std::nullopt},
                           {"TANDEM_SERVER", std::nullopt},
                           {"TANDEM_PROFILE", std::nullopt}});
  }

  static Outcome tandem(std::vector<std::string> arguments, const Environment& environment = {}) {
    arguments.insert(arguments.begin(), test::built("bin/tandem"));
    return test::run(arguments, environment);
  }

  static const test::Daemon& daemon() {
    static const test::Daemon shared({.tls = true});
    return shared;
  }

  Outcome devices_with_profile(const std::string& text) {
    return tandem({"devices"}, {{"TANDEM_PROFILE", home.write("edited.json", text)}});
  }

  test::TemporaryFolder home;
};

TEST_F(Programs, WorkIsFinishedAtExitAndAChildLeavesItAlone) {
  for (const Environment& environment : {daemon().local_environment(), daemon().remote_environment()}) {
    EXPECT_THAT(test::run({test::built("tests/sample_client")}, environment), Prints(sample_output));
  }
  EXPECT_TRUE(test::eventually(
      [] { return tandem({"jobs"}, daemon().local_environment()).output.find("sample") == std::string::npos; }));
}

TEST_F(Programs, DevicesNamesTheServerAndTheReason) {
  EXPECT_THAT(tandem({"devices"}, daemon().local_environment()),
              AllOf(Prints(daemon().server() + " (named by TANDEM_SERVER)"), Prints(" cpu ")));
  EXPECT_THAT(tandem({"devices", "--json"}, daemon().remote_environment("ada")),
              AllOf(Prints(R"("user": "ada")"), Prints(R"("reason": "named by TANDEM_PROFILE)"), Prints("CPU")));
}

TEST_F(Programs, AChosenServerThatIsDownIsAnError) {
  const fs::path absent = home.path() / "absent";
  EXPECT_THAT(tandem({"devices"}, {{"TANDEM_SERVER", "unix:" + absent.string()}}), FailsWith("No such file"));
  EXPECT_THAT(tandem({"devices"}, {{"TANDEM_SERVER", "gpu-box:7000"}}), FailsWith("must be unix:PATH"));
  EXPECT_THAT(tandem({"devices"}, {{"TANDEM_PROFILE", absent}}), FailsWith("cannot read the profile"));

  test::Daemon stopped({.tls = true});
  const Environment remote = stopped.remote_environment();
  const std::string address = stopped.tls_address();
  stopped.stop();
  EXPECT_THAT(test::run({test::built("tests/sample_client")}, remote), FailsWith("cannot reach " + address));
  EXPECT_FALSE(fs::exists(private_daemon_socket().parent_path()));
}

TEST_F(Programs, TheSystemDaemonIsChosenOnceItsConfigExists) {
  // In a mount namespace whose /etc and /run are the test's own.
  const auto isolated = [](const std::string& commands) {
    return test::run({"unshare", "--map-root-user", "--mount", "sh", "-ec",
                      "mount -t tmpfs none /etc; mount -t tmpfs none /run; mkdir /etc/tandem /run/tandem;"
                      "touch /etc/tandem/tandemd.toml;" +
                          commands,
                      test::built("bin/tandem"), daemon().server().substr(std::string_view("unix:").size())});
  };
  if (isolated("true").status != 0) {
    GTEST_SKIP() << "this user cannot make namespaces";
  }
  EXPECT_THAT(isolated(R"("$0" devices)"), FailsWith("unix:/run/tandem/tandemd.sock (the system daemon"));
  EXPECT_THAT(isolated(R"(ln -s "$1" /run/tandem/tandemd.sock; "$0" devices)"),
              AllOf(Prints("the system daemon"), Prints(" cpu ")));
}

TEST_F(Programs, ProfilesSurviveEditorsAndDamageIsNamed) {
  const fs::path file = daemon().make_profile("grace");
  const std::string text = support::read_file(file);
  EXPECT_THAT(devices_with_profile("\xEF\xBB\xBF\r\n" + std::regex_replace(text, std::regex("\n"), "\r\n")),
              Prints("grace"));
  EXPECT_THAT(devices_with_profile(""), FailsWith("it is empty"));
  EXPECT_THAT(devices_with_profile(text.substr(0, text.size() - 9)), FailsWith("not a whole JSON object"));
  EXPECT_THAT(devices_with_profile(std::string("\xFF\xFE{\0}\0", 6)), FailsWith("UTF-16"));
  EXPECT_THAT(devices_with_profile(text + std::string(1 << 20, ' ')), FailsWith("larger than"));

  const auto changed = [&](std::string* (v1::Profile::*field)(), const std::string& value) {
    v1::Profile profile = read_profile(file);
    *(profile.*field)() = value;
    return devices_with_profile(to_json(profile));
  };
  EXPECT_THAT(changed(&v1::Profile::mutable_address, "no-port"), FailsWith("\"address\""));
  EXPECT_THAT(changed(&v1::Profile::mutable_ca_certificate, "text"), FailsWith("\"ca_certificate\""));
  EXPECT_THAT(changed(&v1::Profile::mutable_credential, "two\nlines"), FailsWith("\"credential\""));
  EXPECT_THAT(changed(&v1::Profile::mutable_credential, "wrong"), FailsWith("refused"));
}

TEST_F(Programs, AProfileTrustsOnlyItsOwnDaemon) {
  const test::Daemon other({.tls = true});
  EXPECT_THAT(tandem({"devices"}, daemon().remote_environment("ada", other.tls_address())), FailsWith("cannot reach"));
}

TEST_F(Programs, UserAddWritesAPrivateFileAndNeverReplacesOne) {
  const fs::path file = home.path() / "ada.json";
  const auto add = [&](const std::string& name, const std::string& address) {
    return tandem({"user", "add", name, "--out", file, "--address", address}, daemon().local_environment());
  };
  EXPECT_THAT(add("ada", "no-port"), FailsWith("HOST:PORT"));
  EXPECT_FALSE(fs::exists(file));
  EXPECT_THAT(add("ada", daemon().tls_address()), Prints("ada"));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(add("bob", daemon().tls_address()), FailsWith("File exists"));
  EXPECT_EQ(read_profile(file).user(), "ada");
}

TEST_F(Programs, LoginSetsTheDefaultAndKeepsTheEarlierOne) {
  EXPECT_THAT(tandem({"login", daemon().make_profile("ada")}), Prints("as ada"));
  EXPECT_THAT(tandem({"login", home.write("junk.json", "{}")}), FailsWith("not a profile"));
  EXPECT_THAT(tandem({"devices"}), AllOf(Prints("the login stored in"), Prints("ada")));
  EXPECT_THAT(tandem({"devices"}, daemon().remote_environment("bob")), Prints("bob"));

  EXPECT_THAT(tandem({"login", daemon().make_profile("bob")}), Prints("Kept the earlier login"));
  std::vector<std::string> users;
  for (const auto& entry : fs::directory_iterator(stored_login_file()->parent_path())) {
    users.push_back(read_profile(entry).user());
  }
  EXPECT_THAT(users, testing::UnorderedElementsAre("ada", "bob"));
}

TEST_F(Programs, LogoutRemovesTheStoredLoginAndLeavesItsProfileValid) {
  const std::string profile = daemon().make_profile("ada");
  EXPECT_THAT(tandem({"login", profile}), Prints("as ada"));
  EXPECT_THAT(tandem({"logout"}), Prints("Logged out"));
  EXPECT_FALSE(fs::exists(*stored_login_file()));
  EXPECT_THAT(tandem({"logout"}), Prints("not logged in"));
  EXPECT_THAT(tandem({"login", profile}), Prints("as ada"));
}

TEST_F(Programs, JobsAreListedAndCancelled) {
  test::set_environment(daemon().local_environment());
  Job job(choose_server(), "night\x1B[2J run");
  const Gate gate = job.gate({});
  const std::string id = std::to_string(job.id());
  const Outcome listing = tandem({"jobs"});
  EXPECT_THAT(listing, Prints("\n" + id + " "));
  EXPECT_THAT(listing.output, AllOf(HasSubstr("night"), Not(HasSubstr("\x1B"))));
  EXPECT_THAT(tandem({"jobs", "--json"}), Prints("\"job\": \"" + id + "\""));

  EXPECT_THAT(tandem({"cancel", "0" + id}), FailsWith("not a job's number"));
  EXPECT_THAT(tandem({"cancel", "99999"}), FailsWith("no job 99999"));
  EXPECT_THAT(tandem({"cancel", id}), Prints("Cancelled"));
  job.wait(*gate.closed);
  EXPECT_TRUE(gate.closed->failure());
}

TEST_F(Programs, VersionAndUsageNeedNoServer) {
  EXPECT_THAT(tandem({"--version"}), Prints("tandem " TANDEM_VERSION));
  EXPECT_THAT(tandem({}), FailsWith("Usage"));
  EXPECT_THAT(tandem({"frobnicate"}), FailsWith("frobnicate"));
}

class PrivateDaemon : public Programs {
 protected:
  void SetUp() override {
    if (!choose_server().on_demand) {
      GTEST_SKIP() << "this machine has a system daemon";
    }
  }

  void TearDown() override {
    end_daemon(SIGTERM);
    fs::remove_all(private_daemon_socket().parent_path());
  }

  /// 0 if none listens.
  static pid_t daemon_id() {
    try {
      ucred peer{};
      socklen_t bytes = sizeof peer;
      getsockopt(connect_unix(private_daemon_socket()).get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes);
      return peer.pid;
    } catch (const std::system_error&) {
      return 0;
    }
  }

  static void end_daemon(int signal) {
    if (const pid_t id = daemon_id()) {
      kill(id, signal);
      EXPECT_TRUE(test::eventually([&] { return !fs::exists("/proc/" + std::to_string(id) + "/fd/1"); }));
    }
  }
};

TEST_F(PrivateDaemon, ClientsThatStartTogetherShareOne) {
  std::list<test::Process> clients;
  for (int client = 0; client < 4; ++client) {
    clients.emplace_back(std::vector<std::string>{test::built("tests/sample_client")});
  }
  for (test::Process& client : clients) {
    EXPECT_THAT(client.wait(), Prints(sample_output));
  }
  EXPECT_EQ(Job(choose_server(), "fifth").id(), 5);
  EXPECT_EQ(fs::status(private_daemon_socket().parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_FALSE(fs::is_empty(home.path() / ".local/state/tandem"));
}

TEST_F(PrivateDaemon, HoldsNothingOfItsClient) {
  // The pipeline ends only once every holder of the pipe has gone.
  EXPECT_THAT(test::run({"sh", "-c", R"("$0" devices 2>&1 7>&1 | cat)", test::built("bin/tandem")}),
              Prints("a private daemon"));
  ASSERT_NE(daemon_id(), 0);
  EXPECT_NE(getsid(daemon_id()), getsid(0));
}

TEST_F(PrivateDaemon, IsStartedAgainAfterItHasGone) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    EXPECT_THAT(tandem({"devices"}), Prints("cpu"));
    end_daemon(signal);
  }
  EXPECT_THAT(tandem({"devices"}), Prints("cpu"));
}

TEST_F(PrivateDaemon, EverySessionOfAUserFindsIt) {
  const std::string socket = private_daemon_socket();
  EXPECT_THAT(tandem({"devices"}), Prints(socket));
  const pid_t first = daemon_id();
  const Environment other_session = {
      {"XDG_RUNTIME_DIR", std::nullopt}, {"TMPDIR", home.path()}, {"HOME", home.path().string() + "/./"}};
  EXPECT_THAT(tandem({"devices"}, other_session), Prints(socket));
  EXPECT_EQ(daemon_id(), first);

  end_daemon(SIGTERM);
  EXPECT_THAT(tandem({"devices"}, other_session), Prints(socket));
  EXPECT_EQ(std::distance(fs::directory_iterator(home.path() / ".local/state/tandem"), {}), 1);
}

TEST_F(PrivateDaemon, AFolderThatOthersCanEnterIsRefused) {
  const fs::path folder = private_daemon_socket().parent_path();
  fs::create_directory(folder);
  fs::permissions(folder, fs::perms::all);
  EXPECT_THAT(tandem({"devices"}), FailsWith("mode 0700"));
}

TEST_F(PrivateDaemon, AFailureToStartQuotesItsLog) {
  // An installation that has no daemon, and then one that only complains.
  fs::create_directory(home.path() / "bin");
  fs::copy_file(test::built("bin/tandem"), home.path() / "bin/tandem");
  EXPECT_THAT(test::run({home.path() / "bin/tandem", "devices"}), FailsWith("install Tandem's daemon"));
  fs::permissions(home.write("bin/tandemd", "#!/bin/sh\necho out of order >&2\n"), fs::perms::owner_all);
  const Outcome outcome = test::run({home.path() / "bin/tandem", "devices"});
  ASSERT_THAT(outcome, FailsWith("out of order"));
  const std::size_t log = outcome.errors.find("its log ") + std::strlen("its log ");
  const fs::path folder = outcome.errors.substr(log, outcome.errors.find("/tandemd.log") - log);
  ASSERT_THAT(folder, testing::StartsWith("/tmp/tandem-"));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace tandem::client

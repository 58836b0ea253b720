// What an administrator installs, and how the daemon talks to systemd.
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

#include "support/error.hpp"
#include "support/files.hpp"
#include "tests/harness/daemon.hpp"
#include "tests/harness/machine.hpp"
#include "tests/harness/process_tree.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;

/// Takes systemd's place at the end of NOTIFY_SOCKET.
class Notifications {
 public:
  Notifications() {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    path().copy(address.sun_path, sizeof address.sun_path - 1);
    support::check_errno(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "cannot bind");
    fs::permissions(folder_.path(), fs::perms(0711));
    fs::permissions(path(), fs::perms(0666));
  }

  [[nodiscard]] std::string path() const { return folder_.path() / "notify"; }

  /// Skips any others that come first.
  bool receive(std::string_view start) {
    return eventually([&] {
      std::string text(256, '\0');
      return recv(socket_.get(), text.data(), text.size(), MSG_DONTWAIT) > 0 && text.starts_with(start);
    });
  }

 private:
  TemporaryFolder folder_;
  support::Descriptor socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

TEST(Systemd, HearsOfReadinessLifeReloadsAndTheEnd) {
  Notifications systemd;
  Daemon daemon({.environment = {{"NOTIFY_SOCKET", systemd.path()}, {"WATCHDOG_USEC", "300000"}}});
  EXPECT_TRUE(systemd.receive("READY=1"));
  EXPECT_TRUE(systemd.receive("WATCHDOG=1"));
  EXPECT_TRUE(systemd.receive("WATCHDOG=1"));
  daemon.process().signal(SIGHUP);
  EXPECT_TRUE(systemd.receive("RELOADING=1"));
  EXPECT_TRUE(systemd.receive("READY=1"));
  daemon.process().signal(SIGTERM);
  EXPECT_TRUE(systemd.receive("STOPPING=1"));
  EXPECT_EQ(daemon.process().wait().status, 0);
}

TEST(Root, StaysOnlyInTheLauncher) {
  if (geteuid() != 0 || !can_confine()) {
    GTEST_SKIP() << "this needs root, and a machine that can confine workers";
  }
  const Daemon daemon({.tls = true});
  for (const fs::directory_entry& thread : fs::directory_iterator(process_folder(daemon.id()) / "task")) {
    const std::string status = support::read_file(thread.path() / "status");
    EXPECT_THAT(status, ContainsRegex("\nUid:(\t[1-9][0-9]*){4}\nGid:(\t[1-9][0-9]*){4}\n"));
    EXPECT_THAT(status, ContainsRegex("CapPrm:\t0+\nCapEff:\t0+\n.*NoNewPrivs:\t1"));
  }
  const pid_t launcher = descendants(daemon.id()).at(0);
  EXPECT_EQ(program_of(launcher), "tandem-launcher");
  EXPECT_THAT(support::read_file(process_folder(launcher) / "status"), HasSubstr("\nThreads:\t1\n"));
  // The front can still keep credentials, though the state lies in a folder that only root may enter.
  EXPECT_TRUE(fs::exists(daemon.make_profile("alice")));
}

TEST(Installing, GivesAWorkingDaemonDriverAndUnit) {
  const TemporaryFolder prefix;
  const Outcome installed = run({TANDEM_CMAKE, "--install", built(""), "--prefix", prefix.path()});
  ASSERT_EQ(installed.status, 0) << installed.errors;

  const Daemon daemon({.config = support::read_file(prefix.path() / "share/tandem/tandemd.toml"),
                       .command = {prefix.path() / "bin/tandemd"}});
  Environment environment = daemon.local_environment();
  environment["OCL_ICD_VENDORS"] = prefix.path() / "etc/OpenCL/vendors";
  if (!is_sanitized) {
    EXPECT_THAT(run({"clinfo", "--list"}, environment).output, HasSubstr("Device #0"));
  }
  const fs::path source = prefix.write("source.cpp", "#include <sycl/sycl.hpp>\n");
  EXPECT_THAT(run({prefix.path() / "bin/tandem-c++", "-fsycl", "-M", source}).output,
              HasSubstr((prefix.path() / "include/sycl/sycl.hpp").string()));

  const Outcome verdict = run({"systemd-analyze", "verify", prefix.path() / "lib/systemd/system/tandemd.service"});
  EXPECT_EQ(verdict.status, 0);
  EXPECT_THAT(verdict.errors, testing::Not(HasSubstr("tandemd.service")));
}

}  // namespace
}  // namespace tandem::test

// What workers can see and do, as /proc shows it from outside.
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "support/files.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/inspection.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

std::string proc_file(pid_t process, const char* name) { return support::read_file(process_folder(process) / name); }

fs::path as_seen_by(pid_t process, const fs::path& path) {
  return process_folder(process) / "root" / path.relative_path();
}

/// Mount points that are writable, other than the private /proc and /dev and what is under them.
std::vector<std::string> writable_mounts(pid_t process) {
  std::vector<std::string> points;
  std::ifstream mounts(process_folder(process) / "mounts");
  for (std::string line; std::getline(mounts, line);) {
    std::string source;
    std::string point;
    std::string type;
    std::string options;
    std::istringstream(line) >> source >> point >> type >> options;
    if (options.starts_with("rw") && !point.starts_with("/proc") && !point.starts_with("/dev")) {
      points.push_back(point);
    }
  }
  return points;
}

void expect_namespaces_differ(pid_t first, pid_t second) {
  for (const char* kind : {"user", "mnt", "pid", "ipc", "net"}) {
    EXPECT_NE(fs::read_symlink(process_folder(first) / "ns" / kind),
              fs::read_symlink(process_folder(second) / "ns" / kind));
  }
}

void expect_confined(const Daemon& daemon, pid_t worker) {
  expect_namespaces_differ(worker, daemon.id());
  const std::string status = proc_file(worker, "status");
  EXPECT_THAT(status, Not(ContainsRegex("\n[UG]id:\t0\t")));
  EXPECT_THAT(status, ContainsRegex("CapPrm:\t0+\nCapEff:\t0+\nCapBnd:\t0+\n"));
  EXPECT_THAT(status, HasSubstr("NoNewPrivs:\t1"));
  EXPECT_THAT(proc_file(worker, "limits"), ContainsRegex("Max core file size +0 +0 "));
  EXPECT_THAT(proc_file(worker, "net/route"), testing::MatchesRegex("Iface[^\n]*\n|")) << "it has a route";

  EXPECT_TRUE(fs::exists(as_seen_by(worker, "/usr/lib")));
  for (const fs::path& hidden : {daemon.state_folder() / "authority.pem", fs::path("/etc/passwd"), fs::path("/run")}) {
    EXPECT_FALSE(fs::exists(as_seen_by(worker, hidden))) << hidden;
  }
  EXPECT_FALSE(fs::is_socket(as_seen_by(worker, daemon.folder() / "tandemd.sock")));
}

/// Opens a job, checks both its workers and returns the executor.
pid_t expect_confined_job(const Daemon& daemon) {
  Caller(daemon).open();
  const pid_t executor = await_process(daemon, "tandem-executor");
  const pid_t compiler = await_process(daemon, "tandem-compiler");
  expect_confined(daemon, executor);
  expect_confined(daemon, compiler);
  expect_namespaces_differ(executor, compiler);
  EXPECT_THAT(writable_mounts(executor), UnorderedElementsAre("/tmp"));
  EXPECT_THAT(writable_mounts(compiler), UnorderedElementsAre("/tmp", "/cache"));
  return executor;
}

/// A copy of the daemon's programs, in a folder with mode 0700.
class Installation : public TemporaryFolder {
 public:
  Installation() {
    for (const fs::path program :
         {"bin/tandemd", "libexec/tandem-executor", "libexec/tandem-compiler", "libexec/tandem-compiler-llvm"}) {
      fs::create_directory(path() / program.parent_path());
      fs::copy_file(built(program), path() / program);
    }
    fs::create_directory(path() / "share");
  }
};

class Confinement : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_confine()) {
      GTEST_SKIP() << "this machine cannot confine workers";
    }
  }
};

TEST_F(Confinement, GivesEachWorkerNamespacesAndNoRights) {
  const Daemon daemon({.environment = {{"HSA_TOOLS_LIB", "x"}, {"TANDEM_DUMP_IR", "1"}}});
  const pid_t executor = expect_confined_job(daemon);
  const std::string environment = proc_file(executor, "environ");
  EXPECT_NE(environment.find("TANDEM_DUMP_IR=1"), std::string::npos);
  EXPECT_EQ(environment.find("HSA_TOOLS_LIB"), std::string::npos);
  EXPECT_FALSE(fs::exists(as_seen_by(executor, built("bin"))));
  EXPECT_FALSE(fs::exists(as_seen_by(executor, "/cache")));
}

TEST_F(Confinement, GivesEachUserACacheOfTheirOwn) {
  const Daemon daemon({.tls = true});
  Caller(new_profile(daemon, "alice")).open();
  EXPECT_TRUE(fs::equivalent(as_seen_by(await_process(daemon, "tandem-compiler"), "/cache"),
                             daemon.state_folder() / "cache/remote-alice"));
}

TEST_F(Confinement, WorksFromAPrivateFolderAndHidesStateInsideIt) {
  const Installation installation;
  const Daemon daemon(
      {.command = {installation.path() / "bin/tandemd"}, .state_folder = installation.path() / "share/state"});
  EXPECT_TRUE(fs::is_empty(as_seen_by(expect_confined_job(daemon), "/tandem/share/state")));
}

TEST_F(Confinement, ShowsLibraryFoldersButNotTheStateAndSocketsInThem) {
  const TemporaryFolder libraries;
  const TemporaryFolder gpu_libraries;
  const fs::path library = libraries.write("libsome.so", "");
  const fs::path gpu_library = gpu_libraries.write("libhip.so", "");
  fs::permissions(libraries.path(), fs::perms(0755));
  const Daemon daemon({.config = "devices.hip_libraries = ['" + gpu_library.string() + "']",
                       .arguments = {"--listen=unix:" + (libraries.path() / "socket").string()},
                       .environment = {{"LD_LIBRARY_PATH", ":/absent:" + libraries.path().string()}},
                       .state_folder = libraries.path() / "state"});
  const pid_t executor = expect_confined_job(daemon);
  EXPECT_TRUE(fs::exists(as_seen_by(executor, library)));
  EXPECT_THAT(proc_file(executor, "environ"), HasSubstr("LD_LIBRARY_PATH=" + libraries.path().string()));
  EXPECT_TRUE(fs::exists(as_seen_by(executor, gpu_library)));
  EXPECT_FALSE(fs::exists(as_seen_by(await_process(daemon, "tandem-compiler"), gpu_library)));
  EXPECT_FALSE(fs::is_socket(as_seen_by(executor, libraries.path() / "socket")));
}

TEST_F(Confinement, WorksWithoutRoot) {
  if (geteuid() != 0) {
    GTEST_SKIP() << "the other tests already run without root";
  }
  const Installation installation;
  ASSERT_EQ(chown(installation.path().c_str(), 61003, 61003), 0);
  const Daemon daemon({.command = {"setpriv", "--reuid=61003", "--regid=61003", "--clear-groups", "--pdeathsig=KILL",
                                   installation.path() / "bin/tandemd"},
                       .open_to_all = true});
  EXPECT_THAT(proc_file(expect_confined_job(daemon), "status"), HasSubstr("Uid:\t61003\t"));
}

TEST(WithoutConfinement, TheDaemonSaysWhyAndServesOnlyItsOwnUser) {
  const Daemon daemon({.tls = true, .metrics = true, .environment = {{"PATH", "/absent"}}, .open_to_all = true});
  const std::string reason = "bwrap, of the package bubblewrap, is not on PATH";
  EXPECT_THAT(daemon.log(), HasSubstr(reason));
  EXPECT_EQ(metric(daemon, "tandem_workers_confined"), 0);
  EXPECT_THAT(Caller(daemon).try_open(job_request()).status, is_status(grpc::OK));
  EXPECT_THAT(Caller(new_profile(daemon, "alice")).try_open(job_request()).status,
              is_status(grpc::PERMISSION_DENIED, reason));
  if (geteuid() == 0) {
    EXPECT_THAT(Caller(daemon, 61001).try_open(job_request()).status, is_status(grpc::PERMISSION_DENIED, reason));
  }
}

}  // namespace
}  // namespace tandem::test

// A real launcher, with workers that do what a kernel could once it has taken its executor over.
#include "daemon/launcher/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <thread>

#include "daemon/launcher/cgroup_tree.hpp"
#include "daemon/launcher/gpu_nodes.hpp"
#include "support/files.hpp"
#include "tests/harness/machine.hpp"
#include "tests/harness/process.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr std::uint64_t mebibyte = 1 << 20;

WorkerOptions for_user(const std::string& user) {
  WorkerOptions options;
  options.set_user(user);
  return options;
}

void tell(const support::Descriptor& socket, const std::string& deed) {
  send(socket.get(), deed.data(), deed.size(), MSG_NOSIGNAL);
}

/// The worker's answer; empty if it dies instead.
std::string ask(const support::Descriptor& socket, const std::string& deed) {
  tell(socket, deed);
  std::string answer(256, '\0');
  answer.resize(std::max<ssize_t>(recv(socket.get(), answer.data(), answer.size(), 0), 0));
  return answer;
}

class Confined : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::can_confine()) {
      GTEST_SKIP() << "this machine cannot confine workers";
    }
    fs::create_directories(state() / "cache");
    fs::create_directory(folder_.path() / "libexec");
    for (const char* name : {"tandem-executor", "tandem-compiler"}) {
      fs::copy_file(test::built("tests/unruly_worker"), folder_.path() / "libexec" / name);
    }
    const support::Descriptor lock(open(state().c_str(), O_RDONLY | O_CLOEXEC));
    launcher.emplace(LauncherSettings{.installation = folder_.path(),
                                      .state_folder = state(),
                                      .state_lock = lock.get(),
                                      .cache_folder = state() / "cache",
                                      .readable_files = {state() / "listed"},
                                      .accounts = find_accounts("", "")});
    ASSERT_EQ(launcher->confinement_problem(), "");
  }

  [[nodiscard]] fs::path state() const { return folder_.path() / "state"; }
  JobWorkers start(const std::string& user = "alice") { return launcher->start_job(for_user(user)); }

 private:
  test::TemporaryFolder folder_;

 protected:
  std::optional<Launcher> launcher;
};

TEST_F(Confined, WorkersReachNoFileProcessOrNetworkOfTheHost) {
  support::replace_file(state() / "secret", "", 0644, false);
  const JobWorkers job = start();
  for (const support::Descriptor* worker : {&job.control, &job.compiler_socket}) {
    EXPECT_EQ(ask(*worker, "descriptors"), "0123");
    EXPECT_EQ(ask(*worker, "read " + (state() / "secret").string()), "ENOENT");
    EXPECT_EQ(ask(*worker, "read /sys/fs/cgroup"), "ENOENT");
    EXPECT_EQ(ask(*worker, "create /tandem/libexec/other"), "EROFS");
    EXPECT_EQ(ask(*worker, fmt::format("find {}", getpid())), "ESRCH");
    for (const int family : {AF_INET, AF_INET6, AF_NETLINK, AF_PACKET, AF_VSOCK}) {
      EXPECT_EQ(ask(*worker, fmt::format("socket {}", family)), "ENOSYS");
    }
    EXPECT_EQ(ask(*worker, fmt::format("call {}", SYS_io_uring_setup)), "ENOSYS");
    EXPECT_EQ(ask(*worker, fmt::format("clone {}", CLONE_NEWUSER)), "ENOSYS");
  }
}

TEST_F(Confined, OnlyCompilersOfOneUserShareFiles) {
  const JobWorkers first = start();
  const JobWorkers second = start();
  const JobWorkers other = start("bob");
  ASSERT_EQ(ask(first.compiler_socket, "create /cache/entry"), "done");
  ASSERT_EQ(ask(first.control, "create /tmp/scratch"), "done");
  EXPECT_EQ(ask(second.compiler_socket, "read /cache/entry"), "done");
  EXPECT_EQ(ask(other.compiler_socket, "read /cache/entry"), "ENOENT");
  EXPECT_EQ(ask(first.control, "read /cache/entry"), "ENOENT");
  EXPECT_EQ(ask(second.control, "read /tmp/scratch"), "ENOENT");
}

TEST_F(Confined, ExecutorsStartThreadsAndCompilersProcesses) {
  const JobWorkers job = start();
  EXPECT_EQ(ask(job.control, "threads 4"), "done");
  EXPECT_EQ(ask(job.compiler_socket, "clone 0"), "done");
  if (!test::is_sanitized) {
    EXPECT_EQ(ask(job.control, "clone 0"), "ENOSYS");
  }
}

TEST_F(Confined, AForbiddenCallKillsOnlyItsWorker) {
  const JobWorkers bystander = start("bob");
  for (const int call : {SYS_mount, SYS_unshare, SYS_setns, SYS_bpf, SYS_keyctl, SYS_process_vm_readv}) {
    JobWorkers job = start();
    ASSERT_EQ(ask(job.control, fmt::format("call {}", call)), "");
    EXPECT_EQ(job.executor.explain_exit(), "was killed for a forbidden system call");
  }
  JobWorkers job = start();
  EXPECT_EQ(ask(job.control, "call32"), "");
  EXPECT_EQ(ask(bystander.control, "memory 1"), "done");
}

TEST_F(Confined, ReadyWorkersGoOnlyToAnEqualRequestAndOnlyOnce) {
  const auto cgroups_of_users = [&] { return launcher->cgroup().children().size(); };
  launcher->keep_ready(for_user("alice"));
  const JobWorkers other = start("bob");
  ASSERT_EQ(ask(other.compiler_socket, "create /cache/entry"), "done");
  EXPECT_TRUE(fs::exists(state() / "cache/bob/entry"));
  const JobWorkers first = start();
  const JobWorkers second = start();
  ASSERT_EQ(ask(first.control, "create /tmp/scratch"), "done");
  EXPECT_EQ(ask(second.control, "read /tmp/scratch"), "ENOENT");

  for (int user = 0; user < 8; ++user) {
    launcher->keep_ready(for_user(std::to_string(user)));
  }
  EXPECT_EQ(cgroups_of_users(), launcher->cgroup() ? 2 + 4 : 0);
}

TEST_F(Confined, TheLauncherTakesNoPathFromTheFront) {
  for (const char* name : {"../other", "a/b", ".hidden"}) {
    EXPECT_THAT([&] { start(name); }, ThrowsMessage<std::invalid_argument>(HasSubstr("not a plain file name")));
  }
  WorkerOptions options = for_user("alice");
  options.add_withheld_gpus("../0000:03:00.0");
  EXPECT_NE(launcher->start_job(options).executor.wait().status(), 0);

  EXPECT_THAT([&] { launcher->read_file(state() / "listed"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("No such file")));
  for (const char* name : {"listed", "unlisted"}) {
    support::replace_file(state() / name, "text", 0600, false);
  }
  EXPECT_EQ(launcher->read_file(state() / "listed"), "text");
  EXPECT_THAT([&] { launcher->read_file(state() / "unlisted"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("not named when the daemon started")));
}

class Limited : public Confined {
 protected:
  void SetUp() override {
    Confined::SetUp();
    if (launcher && !launcher->cgroup()) {
      ASSERT_FALSE(test::offers_cgroups()) << launcher->cgroup_problem();
      GTEST_SKIP() << launcher->cgroup_problem();
    }
  }
};

TEST_F(Limited, AWorkerIsKilledAtItsMemoryLimitFilesIncluded) {
  for (const char* deed : {"memory 256", "file 256"}) {
    JobWorkers job = start();
    ASSERT_TRUE(job.executor.cgroup().limit_memory(96 * mebibyte));
    ASSERT_EQ(ask(job.control, "memory 32"), "done");
    EXPECT_GE(job.executor.cgroup().usage().memory_bytes, 32 * mebibyte);
    ASSERT_EQ(ask(job.control, deed), "");
    EXPECT_EQ(job.executor.explain_exit(), "was killed at its memory limit of 96 MiB");
    EXPECT_EQ(ask(job.compiler_socket, "memory 1"), "done");
  }
}

TEST_F(Limited, AUsersJobsShareOneMemoryLimit) {
  const JobWorkers bystander = start("bob");
  JobWorkers large = start();
  const JobWorkers small = start();
  ASSERT_TRUE(large.user_cgroup->limit_memory(256 * mebibyte));
  ASSERT_EQ(ask(bystander.control, "memory 256"), "done");
  ASSERT_EQ(ask(small.control, "memory 64"), "done");
  ASSERT_EQ(ask(large.control, "memory 224"), "");
  EXPECT_THAT(large.executor.explain_exit(), HasSubstr("its user's jobs together"));
  EXPECT_EQ(ask(small.control, "memory 1"), "done");
  EXPECT_EQ(ask(bystander.control, "memory 1"), "done");
}

TEST_F(Limited, ThreadsAndProcessorsAreBounded) {
  const JobWorkers job = start();
  if (const std::array processor{static_cast<std::uint32_t>(sched_getcpu())};
      job.executor.cgroup().set_processors(processor)) {
    EXPECT_EQ(ask(job.control, "affinity"), "1");
  }
  EXPECT_EQ(ask(job.control, "threads 20000"), "EAGAIN");
}

TEST_F(Limited, AFrozenWorkerUsesNoTimeAndCanBeKilled) {
  JobWorkers job = start();
  const Cgroup& cgroup = job.executor.cgroup();
  const auto runs_past = [&](auto time) {
    return test::eventually([&] { return cgroup.usage().processor_time > time; });
  };
  const auto freezes = [&] { return cgroup.freeze() && test::eventually([&] { return cgroup.is_frozen(); }); };
  tell(job.control, "spin");
  ASSERT_TRUE(runs_past(50ms));
  ASSERT_TRUE(freezes());
  std::this_thread::sleep_for(20ms);
  const auto used = cgroup.usage().processor_time;
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(cgroup.usage().processor_time, used);
  ASSERT_TRUE(cgroup.thaw());
  EXPECT_TRUE(runs_past(used));

  ASSERT_TRUE(freezes());
  job.executor.kill();
  EXPECT_EQ(job.executor.wait().signal(), SIGKILL);
  EXPECT_GE(job.user_cgroup->usage().processor_time, used);
}

TEST_F(Limited, CgroupsGoWithTheirWorkersAndTheDaemon) {
  const Cgroup tree = launcher->cgroup();
  EXPECT_EQ(ask(start().control, "memory 1"), "done");
  EXPECT_THAT(tree.children(), IsEmpty());
  launcher->keep_ready(for_user("alice"));
  launcher.reset();
  for (const fs::path& folder : tree.folders()) {
    EXPECT_FALSE(fs::exists(folder)) << folder;
  }
}

TEST(LocatingCgroups, PrefersTheVersionThatHasTheMemoryController) {
  const std::string unified = "30 24 0:26 / /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw\n";
  const Cgroup second = locate_cgroup("0::/system.slice/a:b.service\n", unified);
  EXPECT_EQ(second.version(), 2);
  EXPECT_THAT(second.folders(), ElementsAre("/sys/fs/cgroup/unified/system.slice/a:b.service"));

  const Cgroup first = locate_cgroup("4:memory:/box/7/inner\n2:cpu,cpuacct:/box/7\n3:cpuset:/elsewhere\n0::/\n",
                                     unified +
                                         "31 24 0:27 /box/7 /m rw - cgroup cgroup rw,memory\n"
                                         "32 24 0:28 /box/7 /c rw - cgroup cgroup rw,cpu,cpuacct\n"
                                         "33 24 0:29 /box/7 /s rw - cgroup cgroup rw,cpuset\n");
  EXPECT_EQ(first.version(), 1);
  EXPECT_THAT(first.folders(), ElementsAre("/m/inner", "/c"));
  EXPECT_THROW(locate_cgroup("0::/\n", ""), std::runtime_error);
}

TEST(GpuNodes, AreFoundByPciAddress) {
  const test::TemporaryFolder root;
  fs::create_directories(root.path() / "sys/bus/pci/devices/0000:c1:00.0/drm/renderD129");
  fs::create_directories(root.path() / "sys/bus/pci/devices/0000:03:00.0/drm/renderD128");
  fs::create_directories(root.path() / "proc/driver/nvidia/gpus/0000:0a:00.0");
  std::ignore = root.write("proc/driver/nvidia/gpus/0000:0a:00.0/information", "IRQ: \t 7\nDevice Minor: \t 3\n");
  EXPECT_THAT(nodes_of_gpu("0000:C1:00.0", root.path()), ElementsAre("/dev/dri/renderD129"));
  EXPECT_THAT(nodes_of_gpu("0000:0a:00.0", root.path()), ElementsAre("/dev/nvidia3"));
  EXPECT_THAT(nodes_of_gpu("0000:ff:00.0", root.path()), IsEmpty());
}

TEST(Accounts, AreUnprivilegedAndDistinct) {
  if (!find_accounts("", "")) {
    GTEST_SKIP() << "only root changes accounts";
  }
  EXPECT_THAT([] { find_accounts("root", ""); }, ThrowsMessage<std::runtime_error>(HasSubstr("front_user \"root\"")));
  EXPECT_THAT([] { find_accounts("", "no such"); }, ThrowsMessage<std::runtime_error>(HasSubstr("worker_user")));
  EXPECT_THAT([] { find_accounts("nobody", "nobody"); }, ThrowsMessage<std::runtime_error>(HasSubstr("must differ")));
}

}  // namespace
}  // namespace tandem::daemon

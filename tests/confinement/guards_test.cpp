// Kernels and programs that go wrong on a real daemon, while another user's job keeps giving right answers.
#include <gmock/gmock.h>

#include <thread>

#include "daemon/launcher/cgroup_tree.hpp"
#include "support/files.hpp"
#include "tests/core/job_fixture.hpp"
#include "tests/harness/machine.hpp"
#include "tests/harness/process_tree.hpp"

namespace tandem::client {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::size_t mebibyte_words = (std::size_t{1} << 20) / sizeof(Word);

/// One user's job. Its kernels are `void k(global uint* data)`.
class Tenant {
 public:
  Tenant(const test::Daemon& daemon, const std::string& user)
      : job_({.profile = read_profile(daemon.make_profile(user))}, user), queue_(job_.make_queue({.in_order = true})) {}

  /// Runs `body` on `items` work-items with `data`, and reads that back. Returns why that failed, if it did.
  std::string run(const std::string& body, Words& data, std::size_t items = 1, bool upload = true) {
    const Placement placement{.queue = queue_.get()};
    const std::size_t bytes = data.size() * sizeof(Word);
    const auto program = job_.build(opencl_source("kernel void k(global uint* data) {" + body + "}"));
    if (!program->built().succeeded()) {
      return program->built().log();
    }
    const auto kernel = job_.kernel(program, "k");
    void* memory = job_.allocate(bytes, v1::MEMORY_KIND_DEVICE);
    if (upload) {
      job_.copy(placement, {.destination = memory, .source = data.data(), .row_bytes = bytes});
    }
    const EventPtr launch = job_.launch(
        placement,
        {.kernel = kernel.get(), .arguments = std::as_bytes(std::span(&memory, 1)), .global_size = {items, 1, 1}});
    const EventPtr read = job_.copy(placement, {.destination = data.data(), .source = memory, .row_bytes = bytes});
    job_.release(memory);
    job_.wait(*read);
    const std::optional<Error>& failure = launch->failure() ? launch->failure() : read->failure();
    return failure ? failure->what() : "";
  }

  std::string run(const std::string& body) {
    Words data = {0, 1};
    return run(body, data);
  }

 private:
  Job job_;
  std::shared_ptr<Queue> queue_;
};

class Guards : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::can_confine()) {
      GTEST_SKIP() << "this machine cannot confine workers, so the daemon would serve no second user";
    }
  }

  /// Returns the job that may go wrong.
  Tenant& start(const std::string& config = {}) {
    server.emplace(test::DaemonOptions{.config = config + "\n" + test::cpu_only, .tls = true});
    bystander_.emplace(*server, "bystander");
    expect_right_answers();
    meanwhile_ = std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
        expect_right_answers();
      }
    });
    return culprit_.emplace(*server, "culprit");
  }

  void TearDown() override {
    meanwhile_ = {};
    if (bystander_) {
      expect_right_answers();
    }
  }

  [[nodiscard]] daemon::Cgroup executors_cgroup(const std::string& user) const {
    for (const pid_t process : test::descendants(server->id())) {
      if (test::program_of(process) == "tandem-executor") {
        const std::string cgroups = support::read_file(test::process_folder(process) / "cgroup");
        if (cgroups.find(user) != std::string::npos) {
          return daemon::locate_cgroup(cgroups, support::read_file("/proc/self/mountinfo"));
        }
      }
    }
    return {};
  }

  std::optional<test::Daemon> server;

 private:
  void expect_right_answers() {
    Words data = counting(1000);
    EXPECT_EQ(bystander_->run("data[get_global_id(0)] += 7;", data, data.size()), "");
    EXPECT_EQ(data, counting(1000, 7));
  }

  std::optional<Tenant> bystander_;
  std::optional<Tenant> culprit_;
  std::jthread meanwhile_;
};

TEST_F(Guards, AKernelThatWritesOutOfBounds) {
  EXPECT_THAT(start().run("for (ulong i = 2; data[1]; ++i) ((volatile global uint*)data)[i] = 1;"),
              HasSubstr("kernel 'k' crashed: invalid memory access"));
}

TEST_F(Guards, AKernelThatRunsOffItsPrivateArray) {
  EXPECT_THAT(
      start().run("volatile uint own[64]; for (long i = 0; data[1]; i -= 4096 * data[1]) data[0] = own[i - 4096];"),
      HasSubstr("kernel 'k' crashed: invalid memory access"));
}

TEST_F(Guards, AKernelThatNeverEnds) {
  EXPECT_THAT(start("kernel_time_limit_seconds = 2").run("while (((volatile global uint*)data)[1]) {}"),
              AllOf(HasSubstr("kernel 'k'"), HasSubstr("time limit of 2 s")));
}

TEST_F(Guards, AKernelThatAsksForASystemCall) {
  Tenant& culprit = start();
  EXPECT_THAT(culprit.run(R"(__asm__ volatile("syscall");)"), HasSubstr("assembly"));
  EXPECT_THAT(culprit.run("long syscall(long); data[0] = syscall(39);"), HasSubstr("syscall"));
  EXPECT_EQ(culprit.run(""), "");
}

TEST_F(Guards, ACompileThatNeverEnds) {
  std::string doubling = "\n#define M0 0\n";
  for (int level = 1; level <= 60; ++level) {
    doubling += "#define M" + std::to_string(level) + " M" + std::to_string(level - 1) + " + M" +
                std::to_string(level - 1) + "\n";
  }
  Tenant& culprit = start("compile_seconds = 2");
  EXPECT_THAT(culprit.run(doubling + "#if M60\n#endif\n"), HasSubstr("time limit of 2 s"));
  EXPECT_EQ(culprit.run(""), "");
}

// Private memory is the one kind that a job does not allocate, so only the cgroup counts it.
TEST_F(Guards, AKernelThatExhaustsMemory) {
  if (!test::offers_cgroups()) {
    GTEST_SKIP() << "a daemon that this test starts gets no cgroups";
  }
  Tenant& culprit = start("job_memory_mib = 16");
  ASSERT_EQ(culprit.run(""), "");
  // What the daemon leaves for an executor's own needs is more than few threads can fill, so the test takes it away.
  const daemon::Cgroup cgroup = executors_cgroup("culprit");
  EXPECT_LE(cgroup.memory_limit(), std::uint64_t{1} << 30);
  ASSERT_TRUE(cgroup.limit_memory(64 << 20));
  EXPECT_THAT(culprit.run("volatile uint own[1 << 25]; for (int i = 0; i < 1 << 25; i += 1024 * data[1]) own[i] = i;"),
              AllOf(HasSubstr("was killed at its memory limit of 64 MiB"), HasSubstr("kernel 'k'")));
}

TEST_F(Guards, MemoryHoldsNothingOfAnotherUser) {
  constexpr Word secret = 0x5ec2e7;
  const std::string spaces = "volatile local uint group[4096]; volatile uint own[4096];";
  Tenant& reader = start();
  Words data(8 * mebibyte_words, secret);
  ASSERT_EQ(Tenant(*server, "writer").run(spaces + "for (int i = 0; i < 4096; ++i) group[i] = own[i] = data[i];", data),
            "");
  Tenant later_reader(*server, "later");
  for (Tenant* tenant : {&reader, &later_reader}) {
    ASSERT_EQ(tenant->run(spaces + "for (int i = 0; i < 4096; ++i) { data[i] = group[i]; data[4096 + i] = own[i]; }",
                          data, 1, /*upload=*/false),
              "");
    EXPECT_EQ(std::ranges::count(data, secret), 0);
  }
}

}  // namespace
}  // namespace tandem::client

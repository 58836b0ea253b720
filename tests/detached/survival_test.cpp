// What detached jobs outlast.
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <random>

#include "tests/daemon/inspection.hpp"
#include "tests/detached/desk.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// TANDEM_KILLS asks for a longer run.
int kill_count() {
  const char* wanted = std::getenv("TANDEM_KILLS");
  return wanted != nullptr ? std::stoi(wanted) : 15;
}

struct Promise {
  std::string id;
  Words result;
};

/// Submits jobs of many sizes, in pairs of which the second needs the first, and collects some on the way.
std::vector<Promise> keep_submitting(const Environment& environment, std::uint32_t seed,
                                     const std::atomic<bool>& stop) {
  const Desk desk(environment);
  std::mt19937 random(seed);
  // A command that finds the daemon down gives up, so it is given again, as a user would.
  const auto insist = [&](const std::vector<std::string>& arguments) {
    Outcome outcome;
    if (!eventually([&] { return (outcome = desk.tandem(arguments)).status == 0; })) {
      throw std::runtime_error(outcome.errors);
    }
    return lines_of(outcome.output + '\n').at(0);
  };
  std::vector<Promise> promises;
  while (!stop) {
    const Words input = random_words(random() % 3 == 0 ? random() % 1'000'000 + 1 : random() % 1000 + 1, random());
    const std::uint32_t rounds = random() % 300;
    const std::string key = fmt::format("{}-{}", seed, promises.size());
    desk.write("in", input);
    const std::string first = insist({"submit", "stir.toml", "--set", fmt::format("rounds={}", rounds), "--key", key});
    promises.push_back({first, stirred(input, 0, rounds)});
    promises.push_back({insist({"submit", "next.toml", "--set", "after=" + first, "--key", key + "b"}),
                        stirred(input, 0, rounds + 1)});
    if (random() % 4 == 0) {
      insist({"results", first, "--wait", "--overwrite"});
      EXPECT_TRUE(desk.read("out") == stirred(input, 0, rounds)) << first;
    }
  }
  return promises;
}

void kill_daemon(Daemon& daemon, bool launcher_first) {
  // The front then exits by itself, having seen its workers die.
  const std::vector<pid_t> family = descendants(daemon.id());
  const auto launcher = std::ranges::find_if(family, [](pid_t process) { return program_of(process) == "tandemd"; });
  kill(launcher_first && launcher != family.end() ? *launcher : daemon.id(), SIGKILL);
  daemon.process().wait();
}

std::string ask_sqlite(const fs::path& file, const std::string& sql) {
  const Outcome outcome = run({"sqlite3", file, sql});
  return outcome.output + outcome.errors;
}

TEST(Survival, OfKillsAtRandomMoments) {
  Daemon daemon({.config = cpu_only});
  std::atomic<bool> stop = false;
  std::vector<std::future<std::vector<Promise>>> users;
  for (const std::uint32_t seed : {1, 2}) {
    users.push_back(std::async(std::launch::async, keep_submitting, daemon.local_environment(), seed, std::cref(stop)));
  }
  std::mt19937 random(3);
  for (int kills = 0; kills < kill_count(); ++kills) {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 500'000));
    kill_daemon(daemon, random() % 8 == 0);
    daemon.start();
  }
  stop = true;

  const Desk desk(daemon.local_environment());
  std::size_t jobs = 0;
  for (auto& user : users) {
    for (const Promise& promise : user.get()) {
      EXPECT_TRUE(desk.result(promise.id) == promise.result) << promise.id;
      ++jobs;
    }
  }
  const fs::path journal = daemon.state_folder() / "journal.db";
  EXPECT_EQ(ask_sqlite(journal, "PRAGMA integrity_check; SELECT count(*) FROM jobs"), fmt::format("ok\n{}\n", jobs));
  fmt::print("{} jobs, of which so many ran again: {}", jobs, ask_sqlite(journal, "SELECT sum(starts > 1) FROM jobs"));
}

TEST(Survival, OfAStopWhichIsNoCrash) {
  Daemon daemon({.config = "drain_seconds = 0\n" + cpu_only});
  const Desk desk(daemon.local_environment());
  const std::string id = desk.submit_endless();
  for (std::uint32_t starts = 1; const int signal : {SIGTERM, SIGINT, SIGKILL, SIGKILL, SIGKILL}) {
    desk.await_progress(id, starts++);
    daemon.process().signal(signal);
    daemon.process().wait();
    daemon.start();
  }
  desk.await_progress(id, 6);
  EXPECT_GT(std::stoi(desk.submit("stir.toml")), std::stoi(id));
}

TEST(Survival, OfIdlenessInADaemonThatExitsWhenIdle) {
  Daemon daemon({.config = cpu_only, .arguments = {"--exit-when-idle=1"}});
  const Desk desk(daemon.local_environment());
  desk.must({"node", "drain"});
  const std::string id = desk.submit("stir.toml");
  std::this_thread::sleep_for(std::chrono::milliseconds(2500));
  desk.must({"node", "resume"});
  EXPECT_EQ(daemon.process().wait().status, 0);
  daemon.start();
  EXPECT_EQ(desk.result(id), stirred(desk.input, 0));
}

TEST(Survival, InABackupThatIsTakenWhileJobsRun) {
  const Daemon daemon({.config = cpu_only, .tls = true});
  const Desk desk(daemon.local_environment());
  const std::string done = desk.submit("stir.toml", {"salt=4"});
  desk.must({"wait", done});
  const std::string endless = desk.submit_endless();
  desk.await_progress(endless);

  const TemporaryFolder copy;
  const Outcome backup = run({TANDEM_SOURCE "/deploy/backup", daemon.state_folder(), copy.path() / "state"});
  ASSERT_EQ(backup.status, 0) << backup.errors;
  EXPECT_TRUE(exists(copy.path() / "state/authority.pem"));
  const Daemon restored({.config = cpu_only, .state_folder = copy.path() / "state"});
  const Desk later(restored.local_environment());
  EXPECT_EQ(later.result(done), stirred(desk.input, 4));
  later.await_progress(endless, 2);
}

/// A file system of 160 MiB that only this process and its children see.
class SmallDisk {
 public:
  SmallDisk()
      : is_mounted_(unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
                    mount("small", path().c_str(), "tmpfs", 0, "size=160m,mode=755") == 0) {}
  SmallDisk(const SmallDisk&) = delete;
  ~SmallDisk() { umount2(path().c_str(), MNT_DETACH); }

  [[nodiscard]] bool is_mounted() const { return is_mounted_; }
  [[nodiscard]] const fs::path& path() const { return folder_.path(); }
  void fill() const {
    for (std::ofstream filler(path() / "filler", std::ios::app); filler << std::string(4096, 'x') << std::flush;) {
    }
  }
  void clear() const { fs::remove(path() / "filler"); }

 private:
  TemporaryFolder folder_;
  bool is_mounted_;
};

TEST(Survival, OfADiskThatFills) {
  const SmallDisk disk;
  if (!disk.is_mounted()) {
    GTEST_SKIP() << "mounting a small disk takes root";
  }
  Daemon daemon({.config = cpu_only, .state_folder = disk.path() / "state"});
  const Desk desk(daemon.local_environment());
  const std::string done = desk.submit("stir.toml");
  const std::string spare = desk.submit("stir.toml");
  desk.must({"wait", done, spare});

  desk.write("huge", random_words(12'000'000, 1));
  EXPECT_THAT(desk.tandem({"submit", "stir.toml", "--set", "input=huge"}).errors, HasSubstr("the node's disk is full"));

  const Words large = random_words(2'000'000, 2);
  desk.write("large", large);
  desk.must({"node", "drain"});
  const std::string waiting = desk.submit("stir.toml", {"input=large"});
  const std::string unwanted = desk.submit("next.toml", {"after=" + waiting});
  disk.fill();
  desk.must({"node", "resume"});
  EXPECT_TRUE(eventually([&] { return desk.job(waiting).reason().find("disk is full") != std::string::npos; }));
  EXPECT_THAT(desk.tandem({"submit", "stir.toml"}).errors, HasSubstr("the node's disk is full"));

  daemon.process().signal(SIGKILL);
  daemon.process().wait();
  daemon.start();
  EXPECT_EQ(desk.result(done), stirred(desk.input, 0));
  desk.must({"cancel", unwanted});
  desk.must({"remove", spare, unwanted});
  EXPECT_EQ(desk.tandem({"results", waiting}).status, 1);

  disk.clear();
  EXPECT_TRUE(desk.result(waiting) == stirred(large, 0));

  disk.fill();
  desk.must({"remove", waiting});
  EXPECT_TRUE(eventually([&] { return fs::space(disk.path()).available > 8'000'000; }));
  EXPECT_EQ(desk.result(done), stirred(desk.input, 0));
  EXPECT_EQ(ask_sqlite(daemon.state_folder() / "journal.db", "PRAGMA integrity_check"), "ok\n");
}

}  // namespace
}  // namespace tandem::test

// The parts of the front that need no process.
#include <gmock/gmock.h>
#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <sstream>

#include "daemon/front/config.hpp"
#include "daemon/front/identity/certificates.hpp"
#include "daemon/front/identity/directory.hpp"
#include "daemon/front/jobs/status_reader.hpp"
#include "daemon/front/jobs/waiting_room.hpp"
#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"
#include "daemon/front/sharing/usage_book.hpp"
#include "daemon/front/sockets.hpp"
#include "daemon/launcher/sandbox.hpp"
#include "daemon/launcher/service.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "tests/harness/process.hpp"

namespace tandem::daemon {
namespace {

using namespace std::literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;

void expect_one_safe_line(const std::string& text) {
  EXPECT_TRUE(google::protobuf::internal::IsStructurallyValidUTF8(text)) << text;
  EXPECT_TRUE(std::none_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; }));
}

TEST(Config, HasDefaultsForAnEmptyFile) {
  const Config config = parse_config("", "file");
  EXPECT_EQ(config.kernel_time_limit, 1h);
  EXPECT_EQ(config.lease, 8h);
  EXPECT_GT(config.job_memory_bytes, 0U);
  EXPECT_THAT(config.devices.hip_libraries(), testing::Contains("libamdhip64.so.6"));
  EXPECT_THAT(config.devices.cuda_libraries(), ElementsAre("libcuda.so.1"));
}

TEST(Config, ReadsAFileSavedOnWindows) {
  const Config config = parse_config(
      "\xEF\xBB\xBFlease_seconds = 7\r\nkernel_time_limit_seconds = 8\r\n\r\njob_memory_mib = 9\r\nmax_jobs = 10\r\n"
      "worker_user = 'w'\r\n[devices]\r\nhip_libraries = ['/a/b.so', 'c.so']\r\ncuda_libraries = []\r\n"
      "test_devices = 2\r\ncpu_architecture = 'znver1'\r\ncpu_unvectorised = true",
      "file");
  EXPECT_EQ(config.lease, 7s);
  EXPECT_EQ(config.kernel_time_limit, 8s);
  EXPECT_EQ(config.job_memory_bytes, 9U << 20);
  EXPECT_EQ(config.max_jobs, 10U);
  EXPECT_EQ(config.worker_user, "w");
  EXPECT_THAT(config.devices.hip_libraries(), ElementsAre("/a/b.so", "c.so"));
  EXPECT_THAT(config.devices.cuda_libraries(), IsEmpty());
  EXPECT_EQ(config.devices.test_devices(), 2U);
  EXPECT_EQ(config.devices.cpu_architecture(), "znver1");
  EXPECT_TRUE(config.devices.cpu_unvectorised());
}

TEST(Config, NamesTheLineOfEachKindOfMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"\nmax_jobs = ", "file:2: "},
      {"max_jobs = 1\nmax_jobs = 2", "file:2: "},
      {"\nmax_jobs = 0", "file:2: max_jobs must be a whole number from 1 to"},
      {"lease_seconds = '5'", "file:1: lease_seconds must be a whole number"},
      {"lease_seconds = 1.5", "file:1: lease_seconds must be a whole number"},
      {"job_memory_mib = 9223372036854775807", "file:1: job_memory_mib must be"},
      {"worker_user = 1", "file:1: worker_user must be a string"},
      {"devices = 1", "file:1: devices must be a table"},
      {"\n[device]", "file:2: unknown key \"device\""},
      {"[devices]\nmax_jobs = 1", "file:2: unknown key \"max_jobs\"; the keys under [devices] are hip_libraries"},
      {"[devices]\ncpu_unvectorised = 1", "file:2: cpu_unvectorised must be true or false"},
      {"[devices]\nhip_libraries = 'a.so'", "file:2: hip_libraries must be a list"},
      {"[devices]\nhip_libraries = [\n'a.so',\n'lib/b.so']", "file:4: hip_libraries must be a list"},
      {"[access]\nuser_group = 'no-such-group'", "file:2: user_group is \"no-such-group\", but must be a Unix group"},
      {"\n[tls]\nkey = '/k'", "file:2: [tls] needs all of"},
      {"[tls]\nkey = 'k'", "file:2: key is \"k\", but must be an absolute path"},
      {"[groups.lab]\nweight = 0", "file:2: weight must be a whole number from 1 to 1000"},
      {"\n[groups.'a b']", "file:2: a name has"},
      {"[groups]\nlab = 3", "file:2: groups.lab must be a table"},
      {"[users.a]\ngroup = 'lba'", "file:2: group is \"lba\", but must be a group that has a table"},
      {"[users.a.b]\njobs = 1", "file:1: unknown key \"b\"; the keys under [users.a] are weight"},
      {"[limits]\nmemory_mib = '4G'", "file:2: memory_mib must be a whole number"},
      {"max_jobs = " + std::string(100000, '['), "file:1: "},
  };
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT([&] { parse_config(text, "file"); }, ThrowsMessage<std::runtime_error>(StartsWith(message)));
  }
}

TEST(Config, ReloadsAllButWhatTheStartHasUsed) {
  const Config running = parse_config("[devices]\nleave_out = ['a']", "file");
  const auto reloading = [&](const char* text) {
    return [&, text] { require_reloadable(running, parse_config(text, "file"), "file"); };
  };
  EXPECT_NO_THROW(reloading("max_jobs = 1\n[devices]\nleave_out = [\n\"a\"]")());
  EXPECT_THAT(reloading("[devices]\n\nleave_out = ['b']"),
              ThrowsMessage<std::runtime_error>("file:3: changing devices.leave_out takes a restart"));
  EXPECT_THAT(reloading(""), ThrowsMessage<std::runtime_error>(HasSubstr("removing devices.leave_out")));
}

TEST(Config, ThatIsShippedShowsTheDefaults) {
  const std::string shipped = support::read_file(TANDEM_SOURCE "/deploy/systemd/tandemd.toml");
  std::istringstream lines(shipped.substr(0, shipped.find("# Examples")));
  std::string uncommented;
  for (std::string line; std::getline(lines, line);) {
    uncommented += line.substr(line.size() > 1 && line[0] == '#' && line[1] != ' ' ? 1 : 0) + "\n";
  }
  const auto summary = [](const Config& config) {
    return std::tuple(config.lease, config.contested_lease, config.kernel_time_limit, config.drain_time,
                      config.compile_seconds, config.compile_memory_bytes, config.max_jobs, config.half_life,
                      config.one_user_per_gpu, config.gpu_slice, config.gpu_yield_time, config.limits.disk_mib,
                      config.display_launch, config.display_spare_bytes, config.self_test_time, config.retest_time,
                      config.devices.DebugString());
  };
  EXPECT_THAT(uncommented, HasSubstr("\nlease_seconds"));
  EXPECT_TRUE(summary(parse_config(uncommented, "file")) == summary(Config()));
}

std::string add(Credentials& credentials, const Credential& wanted) {
  return credentials.add({&wanted, 1}).at(0).secret;
}

TEST(Credentials, SurviveARestartAndAnEditor) {
  const test::TemporaryFolder folder;
  const auto file =
      folder.write("credentials", "\xEF\xBB\xBFtandem-credentials 1\r\n\r\n bob\t" + support::sha256("old") + " \r\n");
  Credentials credentials(file);
  const std::time_t tomorrow = std::time(nullptr) + 86400;
  const std::string first = add(credentials, {.user = "alice", .group = "lab", .expires = tomorrow});
  const std::string second = add(credentials, {.user = "alice"});
  credentials.revoke([&](const Credential& credential) { return credential.hash == support::sha256(second); });
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms(0600));

  const Credentials reread(file);
  EXPECT_EQ(reread.find(support::sha256("old")).value().user, "bob");
  EXPECT_EQ(reread.find(support::sha256(first)).value().expires, tomorrow);
  EXPECT_EQ(reread.find(support::sha256(second)).value().group, "lab");
  EXPECT_FALSE(reread.find(support::sha256(second)).value().is_valid(0));
  EXPECT_FALSE(reread.find(first));
}

TEST(Credentials, NameADamagedLineOrAnotherVersion) {
  EXPECT_THAT([&] { parse_credentials("tandem-credentials 3\n", "new"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("new:1: expected \"tandem-credentials 2\"")));
  for (const std::string& line : {"a 12ab g 0 0 0"s, "a " + support::sha256("") + " g 0 0"}) {
    EXPECT_THAT([&] { parse_credentials("tandem-credentials 2\n\n" + line, "cut"); },
                ThrowsMessage<std::runtime_error>(HasSubstr("cut:3: ")));
  }
}

TEST(Credentials, AreAllRefusedIfOneCouldMeanSomethingElse) {
  const test::TemporaryFolder folder;
  Credentials credentials(folder.path() / "credentials");
  for (const std::string& name : std::vector<std::string>{"", "..", "a/b", "a b", "a\nb", "-a", std::string(65, 'a')}) {
    EXPECT_THROW(credentials.add(std::vector<Credential>{{.user = "fine"}, {.user = name}}), Refusal) << name;
  }
  EXPECT_THROW(add(credentials, {.user = "a", .group = "b c"}), Refusal);
  EXPECT_THROW(add(credentials, {.user = "a", .expires = 1}), Refusal);
  EXPECT_THAT(credentials.list(), IsEmpty());
  EXPECT_TRUE(credentials.find(support::sha256(add(credentials, {.user = "a.b-c_d@lab"}))));
}

TEST(Directory, GivesAUserTheirOwnRulesBeforeTheirGroups) {
  const test::TemporaryFolder folder;
  Credentials credentials(folder.path() / "credentials");
  const CurrentConfig config(parse_config(
      "[limits]\njobs = 1\nmemory_mib = 2\njob_seconds = 3\n[groups.lab]\nweight = 4\njobs = 5\nmemory_mib = 6\n"
      "[groups.staff]\nunix_group = 'root'\n[users.alice]\nweight = 7\njobs = 0\n[users.bob]\ngroup = 'staff'",
      "file"));
  const Directory directory(config, credentials, 0, "");
  const User alice = directory.bearer("Bearer " + add(credentials, {.user = "alice", .group = "lab"}));
  EXPECT_EQ(std::tuple(alice.group_weight, alice.weight), std::tuple(4, 7));
  EXPECT_EQ(std::tuple(alice.limits.jobs, alice.limits.memory_mib, alice.limits.job_seconds), std::tuple(0, 6, 3));
  EXPECT_EQ(directory.bearer("Bearer " + add(credentials, {.user = "bob", .group = "lab"})).group, "staff");
  EXPECT_EQ(directory.local(0).group, "staff");
  EXPECT_EQ(directory.local(61001).group, "default");
}

TEST(Certificates, RenewThemselvesUnderTheSameAuthority) {
  const test::TemporaryFolder folder;
  Certificates certificates(folder.path() / "authority.pem");
  const std::time_t now = std::time(nullptr);
  const auto first = certificates.served(now);
  EXPECT_EQ(certificates.served(now + 86400), first);
  const auto later = certificates.served(now + 400 * 86400);
  const std::map<std::filesystem::path, std::string> files{
      {"certificate", later->at(0).chain}, {"key", later->at(0).key}, {"authority", certificates.trust().authority}};
  const auto read = [&](const std::filesystem::path& file) { return files.at(file); };
  EXPECT_EQ(read_site_certificate({"certificate", "key", "authority", "tandemd"}, read).expires, now + 490 * 86400);

  const auto refusal = [&](const SiteCertificateFiles& site, const char* text) {
    EXPECT_THAT([&] { read_site_certificate(site, read); }, ThrowsMessage<std::runtime_error>(HasSubstr(text)));
  };
  refusal({"certificate", "key", "authority", "other"}, "hostname mismatch");
  refusal({"certificate", "key", "", "tandemd"}, "the system's authorities would not accept");
  refusal({"authority", "key", "authority", "tandemd"}, "key does not hold the key");
  refusal({"key", "key", "authority", "tandemd"}, "key holds no certificate");
}

User user_called(const std::string& name) { return {.key = name, .name = name, .label = name}; }

TEST(WaitingRoom, LetsInTheUserWithFewestJobsAndThenTheHighestPriority) {
  const Config config;
  Occupancy occupancy(config, true);
  occupancy.add(user_called("busy"), {}, 0, true);
  WaitingRoom room;
  std::uint64_t next_id = 1;
  const auto ask = [&](const char* user, v1::Priority priority, std::uint64_t bytes = 0) {
    v1::OpenJobRequest request;
    request.set_priority(priority);
    request.set_memory_bytes(bytes);
    return &room.ask(user_called(user), request, std::to_string(next_id), next_id);
  };
  ask("greedy", v1::PRIORITY_HIGH, config.memory_bytes + 1);
  std::vector tickets{ask("busy", v1::PRIORITY_HIGH), ask("new", v1::PRIORITY_LOW), ask("new", v1::PRIORITY_NORMAL)};
  for (; !tickets.empty(); tickets.pop_back()) {
    for (const Ticket* ticket : tickets) {
      EXPECT_EQ(room.obstacle(*ticket, occupancy).has_value(), ticket != tickets.back());
    }
    room.remove(*tickets.back());
  }
}

TEST(UsageBook, SurvivesARestartAndSetsADamagedFileAside) {
  const test::TemporaryFolder folder;
  const auto file = folder.path() / "usage.json";
  UsageBook book(file, 3600s);
  book.charge(user_called("heavy"), UsageBook::gpu, 7200, 2, 3600);
  book.save(book.report());

  const UsageBook reread(file, 3600s);
  EXPECT_EQ(reread.report().users(0).gpu_seconds(), 7200);
  EXPECT_NEAR(reread.report().groups(0).gpu_load(), 0.5, 0.01);
  const std::vector users{user_called("heavy").shareholder(), user_called("new").shareholder()};
  EXPECT_NEAR(scheduler::fair_shares(reread.weigh(users, UsageBook::gpu))[0], 1.0 / 3, 0.01);
  EXPECT_EQ(scheduler::fair_shares(reread.weigh(users, UsageBook::cpu))[0], 0.5);

  EXPECT_THAT([&] { UsageBook(folder.write("later", R"({"version": 2})"), 1s); },
              ThrowsMessage<std::runtime_error>(HasSubstr("version 2")));
  EXPECT_THAT(UsageBook(folder.write("cut", R"({"version": 1, "us)"), 1s).report().users(), IsEmpty());
  EXPECT_FALSE(exists(folder.path() / "cut"));
}

TEST(UsageBook, KeepsTheMetricsLabelsBounded) {
  const test::TemporaryFolder folder;
  UsageBook book(folder.path() / "usage.json", 1s);
  for (int user = 0; user < 1000; ++user) {
    book.charge(user_called(std::to_string(user)), UsageBook::cpu, 1, 1, 1);
  }
  EXPECT_EQ(book.since_start().size(), 101U);
  EXPECT_EQ(book.since_start().at(UsageBook::other_users)[UsageBook::cpu], 900);
}

TEST(Addresses, AreAHostAndAPort) {
  for (const std::string text : {"localhost:0", "10.0.0.1:65535", "[::1]:7070", "gpu-1.lab:80"}) {
    EXPECT_EQ(TcpAddress::parse(text).value().text(), text);
  }
  for (const char* text : {"", "80", ":80", "host:", "host:65536", "host:-1", "host:8x", "::1:80", "a,b:80", "[:80"}) {
    EXPECT_FALSE(TcpAddress::parse(text)) << text;
  }
}

TEST(Launcher, AcceptsOnlyAPlainNameForACache) {
  const test::TemporaryFolder folder;
  LauncherSettings settings;
  settings.cache_folder = folder.path();
  const auto compiler_for = [&](const char* user) {
    StartWorker request;
    request.set_kind(StartWorker::KIND_COMPILER);
    request.mutable_options()->set_user(user);
    return worker_program(settings, request);
  };
  for (const char* name : {"", ".", "..", "../x", "/x", "a/b"}) {
    EXPECT_THROW(compiler_for(name), std::invalid_argument) << name;
  }
  EXPECT_TRUE(std::filesystem::is_directory(compiler_for("local-7").cache.value()));
}

TEST(Log, MakesAnyBytesOneSafeLine) {
  EXPECT_EQ(printable("naïve 核 {}"), "naïve 核 {}");
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string bytes(random() % 12, '\0');
    std::generate(bytes.begin(), bytes.end(), [&] { return static_cast<char>(random()); });
    expect_one_safe_line(printable(bytes));
  }
}

TEST(Log, CutsLongLinesAndDropsAFloodButKeepsTheLastLine) {
  const auto [output, input] = make_output_pipe();
  std::string flood = std::string(5000, 'x') + "\n";
  for (int line = 0; line < 5000; ++line) {
    flood += "again\n";
  }
  flood += "last\x1b";
  ASSERT_EQ(write(input.get(), flood.data(), flood.size()), static_cast<ssize_t>(flood.size()));

  testing::internal::CaptureStderr();
  EXPECT_EQ(WorkerLog("worker", output.get()).finish(), R"(last\x1b)");
  const std::string logged = testing::internal::GetCapturedStderr();
  EXPECT_LT(std::count(logged.begin(), logged.end(), '\n'), 1000);
  EXPECT_THAT(logged, HasSubstr("worker: " + std::string(1000, 'x') + "\n"));
  EXPECT_THAT(logged, HasSubstr("lines were left out"));
}

TEST(StatusReader, StaysSaneWhateverThePageHolds) {
  const Clock::time_point start = Clock::now();
  StatusReader reader(3);
  const support::Mapping mapping(nullptr, sizeof(StatusPage), PROT_READ | PROT_WRITE, MAP_SHARED, reader.descriptor());
  reinterpret_cast<StatusPage*>(mapping.data())->compiles = 5;
  ASSERT_EQ(reader.usage().compiles, 5U);

  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    // Every other round has no zero byte, so no text ends.
    std::generate_n(mapping.data(), mapping.size(), [&] { return static_cast<std::byte>(random() | (round % 2)); });
    EXPECT_EQ(reader.usage().compiles, 5U);
    expect_one_safe_line(reader.last_words());
    const RunningKernel kernel = reader.oldest_kernel().value();
    expect_one_safe_line(kernel.name);
    EXPECT_LT(kernel.device, 3U);
    EXPECT_GE(kernel.since, start);
    EXPECT_LE(kernel.since, Clock::now());
  }
  std::memset(mapping.data(), 0, mapping.size());
  EXPECT_EQ(reader.usage().compiles, 5U);
  EXPECT_FALSE(reader.oldest_kernel());
}

}  // namespace
}  // namespace tandem::daemon

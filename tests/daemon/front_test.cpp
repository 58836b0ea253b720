// The parts of the front that need no process.
#include <gmock/gmock.h>
#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "daemon/front/config.hpp"
#include "daemon/front/identity/credentials.hpp"
#include "daemon/front/jobs/status_reader.hpp"
#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"
#include "daemon/front/sockets.hpp"
#include "daemon/launcher/sandbox.hpp"
#include "daemon/launcher/service.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "tests/harness/process.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;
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
  EXPECT_GT(config.job_memory_bytes, 0U);
  EXPECT_THAT(config.devices.hip_libraries(), testing::Contains("libamdhip64.so.6"));
  EXPECT_THAT(config.devices.cuda_libraries(), ElementsAre("libcuda.so.1"));
}

TEST(Config, ReadsEveryKeyFromAFileSavedOnWindows) {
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
      {"max_jobs = " + std::string(100000, '['), "file:1: "},
  };
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT([&] { parse_config(text, "file"); }, ThrowsMessage<std::runtime_error>(StartsWith(message)));
  }
}

TEST(Credentials, SurviveARestartAndAnEditor) {
  const test::TemporaryFolder folder;
  const auto file = folder.path() / "credentials";
  const std::string first = Credentials(file).add("alice");
  const std::string second = Credentials(file).add("alice");
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms(0600));
  const Credentials reread(file);
  EXPECT_EQ(reread.user_of(first), "alice");
  EXPECT_EQ(reread.user_of(second), "alice");
  EXPECT_EQ(reread.user_of(support::sha256(first)), std::nullopt);

  const Credentials edited(
      folder.write("edited", "\xEF\xBB\xBFtandem-credentials 1\r\n\r\n bob\t" + support::sha256("secret") + " \r\n"));
  EXPECT_EQ(edited.user_of("secret"), "bob");
}

TEST(Credentials, NameADamagedLineOrAnotherVersion) {
  const test::TemporaryFolder folder;
  EXPECT_THAT([&] { Credentials(folder.write("new", "tandem-credentials 2\n")); },
              ThrowsMessage<std::runtime_error>(HasSubstr("new:1: expected \"tandem-credentials 1\"")));
  EXPECT_THAT([&] { Credentials(folder.write("cut", "tandem-credentials 1\n\nalice 12ab")); },
              ThrowsMessage<std::runtime_error>(HasSubstr("cut:3: ")));
}

TEST(Credentials, RefuseNamesThatCouldMeanSomethingElse) {
  const test::TemporaryFolder folder;
  Credentials credentials(folder.path() / "credentials");
  for (const std::string& name : std::vector<std::string>{"", "..", "a/b", "a b", "a\nb", "-a", std::string(65, 'a')}) {
    EXPECT_THROW(credentials.add(name), Refusal) << name;
  }
  EXPECT_EQ(credentials.user_of(credentials.add("a.b-c_d@lab")), "a.b-c_d@lab");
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
  settings.cache_folder = folder.path() / "cache";
  for (const char* name : {"", ".", "..", "../x", "/x", "a/b"}) {
    EXPECT_THROW(compiler_program(settings, name), std::invalid_argument) << name;
  }
  EXPECT_TRUE(std::filesystem::is_directory(compiler_program(settings, "local-7").cache.value()));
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

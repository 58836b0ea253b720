#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <random>
#include <set>

#include "daemon/compiler/cache.hpp"
#include "daemon/compiler/server.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/message_socket.hpp"
#include "tests/harness/process.hpp"

namespace tandem::daemon {
namespace {

using kernels::CompileRequest;
using kernels::CompileResponse;
using ::testing::AllOf;
using ::testing::HasSubstr;

/// A child process that serves the other end of a socket.
class Compiler {
 public:
  explicit Compiler(const std::function<void(int socket)>& serve) {
    auto [ours, theirs] = support::socket_pair();
    process_ = fork();
    if (process_ == 0) {
      ours = {};
      serve(theirs.get());
      _exit(0);
    }
    socket_ = std::move(ours);
  }
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  ~Compiler() {
    socket_ = {};
    int status = -1;
    waitpid(process_, &status, 0);
    EXPECT_EQ(status, 0);
  }

  void send(const CompileRequest& request) const { support::send_message(socket_.get(), request); }

  [[nodiscard]] CompileResponse receive() const {
    CompileResponse response;
    EXPECT_TRUE(support::receive_message(socket_.get(), response, 1 << 24));
    return response;
  }

  [[nodiscard]] CompileResponse ask(const CompileRequest& request) const {
    send(request);
    return receive();
  }

 private:
  support::Descriptor socket_;
  pid_t process_;
};

CompileRequest build(const std::string& text, std::uint64_t id = 1, bool background = false) {
  CompileRequest request;
  request.set_id(id);
  request.set_background(background);
  request.mutable_build()->set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  request.mutable_build()->set_content(text);
  return request;
}

/// Misbehaves as the source says, or else logs its process id, how many requests that has seen, and its priority.
CompileResponse obey(const CompileRequest& request) {
  static int requests = 0;
  const std::string& order = request.build().content();
  CompileResponse response;
  if (order == "crash") {
    std::fputs("last words \xff", stderr);
    std::abort();
  }
  while (order == "spin") {
    getppid();
  }
  if (order == "hang") {
    pause();
  }
  if (order == "memory") {
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    response.set_failure(limit.rlim_cur == RLIM_INFINITY ? "unlimited" : "limited");
    return response;
  }
  response.mutable_program()->set_log(
      fmt::format("{} no. {} at {}", getpid(), ++requests, getpriority(PRIO_PROCESS, 0)));
  return response;
}

class Server : public ::testing::Test {
 protected:
  Server() { settings_.cache_folder = folder_.path(); }

  Compiler start() {
    return Compiler([&](int socket) { serve_compiler(socket, obey, settings_); });
  }

  Compiler start_real_program() {
    return Compiler([&](int socket) {
      dup2(dup(socket), 3);
      fcntl(3, F_SETFD, 0);
      execl(TANDEM_COMPILER, TANDEM_COMPILER, folder_.path().c_str(), nullptr);
    });
  }

  test::TemporaryFolder folder_;
  CompilerSettings settings_;
};

TEST_F(Server, ACrashOrAnEndlessCompileFailsOnlyItsOwnRequest) {
  settings_.limits.processor_time = std::chrono::seconds(1);
  const Compiler compiler = start();
  EXPECT_THAT(compiler.ask(build("crash")).failure(), AllOf(HasSubstr("crashed"), HasSubstr("last words ?")));
  EXPECT_THAT(compiler.ask(build("spin")).failure(), HasSubstr("time limit of 1 s"));
  EXPECT_EQ(compiler.ask(build("memory")).failure(), "limited");
  EXPECT_TRUE(compiler.ask(build("fine")).has_program());
}

TEST_F(Server, AProcessServesRequestsUntilOneFails) {
  const Compiler compiler = start();
  EXPECT_THAT(compiler.ask(build("first")).program().log(), HasSubstr("no. 1 "));
  EXPECT_THAT(compiler.ask(build("second")).program().log(), HasSubstr("no. 2 "));
  EXPECT_EQ(compiler.ask(build("memory")).failure(), "limited");
  EXPECT_THAT(compiler.ask(build("third")).program().log(), HasSubstr("no. 1 "));
}

TEST_F(Server, BackgroundRequestsYieldAndNeverHoldUpOthers) {
  const Compiler compiler = start();
  EXPECT_THAT(compiler.ask(build("first", 1, true)).program().log(), ::testing::EndsWith(" at 3"));
  compiler.send(build("hang", 2, true));
  compiler.send(build("second", 3, true));
  EXPECT_EQ(compiler.ask(build("second", 4)).id(), 4);
}

TEST_F(Server, CacheHitsOvertakeAndTooLongAQueueIsRefused) {
  settings_.max_waiting_bytes = 100;
  const Compiler compiler = start();
  ASSERT_FALSE(compiler.ask(build("known")).from_cache());
  compiler.send(build("hang", 2));
  compiler.send(build(std::string(60, 'a'), 3));
  EXPECT_THAT(compiler.ask(build(std::string(60, 'b'), 4)).failure(), HasSubstr("100 bytes are waiting"));
  EXPECT_TRUE(compiler.ask(build("known", 5)).from_cache());
}

TEST_F(Server, AnswersEveryRequestOnceAndCompilesEachSourceOnce) {
  settings_.parallelism = 3;
  const Compiler compiler = start();
  std::mt19937 random(1);
  std::set<std::string> sources;
  constexpr std::uint64_t count = 60;
  for (std::uint64_t id = 0; id < count; ++id) {
    compiler.send(build(*sources.insert(std::to_string(random() % 12)).first, id));
  }
  std::set<std::uint64_t> ids;
  std::set<std::string> compilations;
  while (ids.size() < count) {
    const CompileResponse response = compiler.receive();
    ASSERT_TRUE(ids.insert(response.id()).second);
    compilations.insert(response.program().log());
  }
  EXPECT_EQ(compilations.size(), sources.size());
}

TEST_F(Server, TheCacheStaysNearItsSize) {
  settings_.cache_bytes = 16 * 100;
  const Compiler compiler = start();
  for (int source = 0; source < 100; ++source) {
    ASSERT_TRUE(compiler.ask(build(std::to_string(source))).has_program());
  }
  for (const auto& subfolder : std::filesystem::directory_iterator(folder_.path())) {
    EXPECT_LE(std::distance(std::filesystem::directory_iterator(subfolder), {}), 2);
  }
}

TEST_F(Server, WorksWhenTheCacheCannotBeWritten) {
  settings_.cache_folder = folder_.path() / "file";
  support::replace_file(settings_.cache_folder, "", 0600, false);
  EXPECT_TRUE(start().ask(build("fine")).has_program());
}

TEST_F(Server, TheProgramTakesSourceToCodeForEachTargetAndCachesAcrossRuns) {
  for (const bool again : {false, true}) {
    const Compiler compiler = start_real_program();
    CompileRequest request = build(R"(
      kernel void k(global float* a) {
        local float tile[64];
        event_t copied = async_work_group_copy(tile, a, 64, 0);
        wait_group_events(1, &copied);
        a[get_global_id(0)] = sin(tile[63 - get_local_id(0)]);
        float* either = a[0] > 0 ? (float*)a : (float*)tile;
        printf("%s %f", to_local(either) ? "local" : "global", work_group_scan_inclusive_add(*either));
        atomic_exchange((atomic_float*)either, 1);
      })");
    request.mutable_build()->add_options("-cl-std=CL3.0");
    const CompileResponse built = compiler.ask(request);
    ASSERT_EQ(built.failure(), "");
    request.mutable_extract()->set_program_bitcode(built.program().bitcode());
    request.mutable_extract()->set_kernel("k");
    const CompileResponse extracted = compiler.ask(request);
    ASSERT_EQ(extracted.failure(), "");
    kernels::CodeRequest& generate = *request.mutable_generate();
    generate.set_kernel_bitcode(extracted.kernel().bitcode());
    for (const int size : {64, 1, 1}) {
      generate.mutable_specialisation()->add_group_size(size);
    }
    for (const auto& [kind, architecture] : {std::pair{kernels::TARGET_KIND_X86_64, ""},
                                             {kernels::TARGET_KIND_AMDGPU, "gfx906"},
                                             {kernels::TARGET_KIND_PTX, "sm_90"}}) {
      generate.mutable_target()->set_kind(kind);
      generate.mutable_target()->set_architecture(architecture);
      generate.mutable_target()->set_amd_code_object_version(4);
      const CompileResponse generated = compiler.ask(request);
      EXPECT_THAT(generated.code().binary(), HasSubstr("tandem_kernel")) << generated.failure();
      EXPECT_EQ(generated.from_cache(), again);
    }
  }
}

TEST_F(Server, TheProgramAnswersBadInputWithAMessage) {
  const Compiler compiler = start_real_program();
  EXPECT_THAT(compiler.ask(build("#error caf\xe9")).failure(), HasSubstr("caf"));
  EXPECT_THAT(compiler.ask({}).failure(), HasSubstr("empty"));
  CompileRequest request;
  request.mutable_generate()->set_kernel_bitcode("junk");
  EXPECT_THAT(compiler.ask(request).failure(), HasSubstr("cannot read the bitcode"));
}

TEST(DiskCache, AnyDamageMakesAnEntryMissingUntilItIsStoredAgain) {
  const test::TemporaryFolder folder;
  const Cache cache(folder.path(), 1 << 20);
  const std::string key = support::sha256("key");
  const std::filesystem::path path = folder.path() / key.substr(0, 1) / key;
  cache.store(key, "content");
  const std::string whole = support::read_file(path);
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::string flipped = whole;
    flipped[place] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, place)}) {
      support::replace_file(path, damaged, 0600, false);
      ASSERT_EQ(cache.find(key), std::nullopt);
    }
  }
  cache.store(key, "content");
  EXPECT_EQ(cache.find(key), "content");
}

TEST(DiskCache, EvictsWhatHasGoneUnusedLongest) {
  const test::TemporaryFolder folder;
  const Cache cache(folder.path(), 16 * 3500);
  const std::string content(1000, 'x');
  auto when = std::filesystem::file_time_type::clock::now() - std::chrono::hours(9);
  for (const char* key : {"a1", "a2", "a3"}) {
    cache.store(key, content);
    std::filesystem::last_write_time(folder.path() / "a" / key, when += std::chrono::hours(1));
  }
  ASSERT_TRUE(cache.find("a1"));
  cache.store("a4", content);
  cache.make_room("a4", content.size());
  cache.store("a5", std::string(4000, 'x'));
  EXPECT_TRUE(cache.find("a1") && cache.find("a3") && cache.find("a4"));
  EXPECT_FALSE(cache.find("a2") || cache.find("a5"));
}

}  // namespace
}  // namespace tandem::daemon

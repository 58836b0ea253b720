// Refusals, checked jobs, and what footprints do for poison, from a client through a real daemon.
#include "tests/core/job_fixture.hpp"

namespace tandem::client {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::size_t words = 100;
/// It has a memory of its own.
constexpr std::uint32_t test_device = 2;

Site& site() {
  static Site site(Route::shared_memory, test::cpu_only + "test_devices = 1");
  return site;
}

class Bounds : public testing::Test {
 protected:
  explicit Bounds(bool checks = false) {
    test::set_environment({{"TANDEM_CHECK", checks ? "1" : "0"}});
    job_.emplace(site().server, "bounds test");
    queue_ = job_->make_queue({.device = test_device, .in_order = true});
    a_ = buffer();
    b_ = buffer();
  }

  /// It holds 0, 1, 2...
  Word* buffer() {
    auto* address = static_cast<Word*>(job_->allocate(words * sizeof(Word), v1::MEMORY_KIND_BUFFER));
    const Words content = counting(words);
    outcome(job_->copy({queue_.get()}, {.destination = address, .source = content.data(), .row_bytes = 4 * words}));
    return address;
  }

  std::string outcome(const EventPtr& event) {
    job_->wait(*event);
    return event->failure() ? event->failure()->what() : "succeeded";
  }

  /// The body starts on line 3, and has `a`, `b`, `i`, and 40 bytes at `shared` for groups of 4.
  std::string run(const std::string& body, std::uint64_t items = words, std::span<const Access> accesses = {}) {
    const auto program = job_->build(
        opencl_source("constant int table[] = {5, 6, 7};\n"
                      "kernel void k(global int* a, global int* b, local int* shared) { int i = get_global_id(0);\n" +
                      body + "}"));
    const std::array<void*, 3> arguments{a_, b_, nullptr};
    const auto kernel = job_->kernel(program, "k");
    return outcome(
        job_->launch({.queue = queue_.get(), .accesses = accesses}, {.kernel = kernel.get(),
                                                                     .arguments = std::as_bytes(std::span(arguments)),
                                                                     .global_size = {items, 1, 1},
                                                                     .group_size = {{4, 1, 1}},
                                                                     .local_bytes = 40}));
  }

  /// Nothing if they are poisoned.
  Words read(const Word* address, std::size_t count) {
    Words content(count);
    const EventPtr copy =
        job_->copy({queue_.get()}, {.destination = content.data(), .source = address, .row_bytes = 4 * count});
    return outcome(copy) == "succeeded" ? content : Words{};
  }

  static std::string sycl_failures(bool checks) {
    test::Environment environment = site().daemon.local_environment();
    environment["TANDEM_CHECK"] = checks ? "1" : "0";
    const test::Outcome outcome = test::run({test::built("tests/straying")}, environment);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return outcome.output;
  }

  std::optional<Job> job_;
  std::shared_ptr<Queue> queue_;
  Word* a_;
  Word* b_;
};

TEST_F(Bounds, ACertainStrayIsRefusedByKernelArgumentAndIndex) {
  EXPECT_THAT(run("a[i] = b[i + 1];"),
              HasSubstr("kernel 'k': work-item 99 would read index 100 of argument 1 'b', whose indices are 0 to 99"));
  EXPECT_EQ(read(a_, 1), Words{});
  EXPECT_EQ(read(b_, words), counting(words));
  EXPECT_THAT(run("if (i <= 100) b[i] = 1;", 128), HasSubstr("work-item 100 would write index 100 of argument 1 'b'"));
  EXPECT_THAT(run("atomic_inc(a - 1);"), HasSubstr("would update index -1 of argument 0 'a'"));
}

TEST_F(Bounds, AGuardedAccessIsNotRefused) {
  EXPECT_EQ(run("if (i < 100) a[i] = 3;", 128), "succeeded");
  EXPECT_EQ(run("if (b[i % 100] == i) a[i] += 1;", 128), "succeeded");
  EXPECT_EQ(read(a_, words), Words(words, 4));
}

TEST_F(Bounds, OnlyACertainOverwriteCleansPoison) {
  ASSERT_THAT(run("a[i] = 1;", 104), HasSubstr("would write"));
  EXPECT_EQ(run("if (b[i] < 200) a[i] = 2;"), "succeeded");
  EXPECT_EQ(read(a_, 1), Words{});
  EXPECT_EQ(run("if (i < 50) a[i] = 3;"), "succeeded");
  EXPECT_EQ(read(a_, 50), Words(50, 3));
  EXPECT_EQ(read(a_, 51), Words{});
  // Reads have a range of their own, which lies in the clean part.
  EXPECT_EQ(run("if (i < 50) a[50 + i] = a[i] + 1;"), "succeeded");
  EXPECT_THAT(read(a_ + 49, 2), ElementsAre(3, 4));
}

TEST_F(Bounds, DeclaredRangesAreNarrowedToWhatIsTouched) {
  const std::array accesses{Access{a_, 4 * words, v1::ACCESS_MODE_READ_WRITE}};
  ASSERT_THAT(run("a[i + 1] = 1;", words, accesses), HasSubstr("would write"));
  EXPECT_EQ(run("a[i] = 2;", 8, accesses), "succeeded");
  EXPECT_EQ(run("a[i] += 1;", 4, accesses), "succeeded");
  EXPECT_THAT(read(a_ + 3, 2), ElementsAre(3, 2));
  EXPECT_THAT(run("a[i] += 1;", 12, accesses), HasSubstr("spoiled"));
}

TEST_F(Bounds, BytesAroundAPartialOverwriteSurviveTheTripToADevice) {
  EXPECT_EQ(run("a[10 + i] = 7; if (b[i] == 1) a[i] = 9;", 4), "succeeded");
  EXPECT_THAT(read(a_, 15), ElementsAre(0, 9, 2, 3, 4, 5, 6, 7, 8, 9, 7, 7, 7, 7, 14));
}

class Checked : public Bounds {
 protected:
  Checked() : Bounds(true) {}
};

TEST_F(Checked, CorrectKernelsGiveTheirResults) {
  testing::internal::CaptureStdout();
  EXPECT_EQ(run(R"(
    int own[3] = {i, 1, 2};
    own[b[i] % 3] += table[b[i] % 3];
    shared[get_local_id(0)] = own[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (global int* p = i % 2 ? a + i : b + i; *p < 1000; p += 0) *p += 1000 + shared[3];
    if (i == 1) printf("%d\n", own[1]);)",
                4),
            "succeeded");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "7\n");
  EXPECT_THAT(read(a_, 4), ElementsAre(0, 1009, 2, 1011));
  EXPECT_THAT(read(b_, 4), ElementsAre(1008, 1, 1010, 3));
}

TEST_F(Checked, AFaultNamesKernelLineWorkItemAndIndex) {
  EXPECT_THAT(run("int j = b[i];\n\na[j + (j == 41) * 5000] = 1;"),
              HasSubstr("kernel 'k': program.cl:5: work-item 41 tried to write index 5041 of argument 0 'a', whose "
                        "indices are 0 to 99"));
  EXPECT_EQ(read(a_, 1), Words{});
  EXPECT_EQ(read(b_, words), counting(words));
}

TEST_F(Checked, AnAccessIsHeldToThePointerThatItCameFrom) {
  EXPECT_THAT(run("global int* p = i == 2 ? b : a; int sum = 0; while (*p++ != (i == 2 ? -1 : 3)) ++sum;\n"
                  "if (sum > 5) a[0] = 1;",
                  4),
              HasSubstr("program.cl:3: work-item 2 tried to read index 100 of argument 1 'b'"));
}

TEST_F(Checked, LocalPrivateAndConstantArraysAreCheckedToo) {
  EXPECT_THAT(run("local int tile[4];\ntile[b[i] + 1] = i;\nbarrier(CLK_LOCAL_MEM_FENCE); a[i] = tile[i];", 4),
              HasSubstr("program.cl:4: work-item 3 tried to write index 4 of local memory, whose indices are 0 to 3"));
  EXPECT_THAT(run("shared[i] = i; barrier(CLK_LOCAL_MEM_FENCE); a[i] = shared[b[i] - 1];", 4),
              HasSubstr("work-item 0 tried to read index -1 of local memory"));
  EXPECT_THAT(run("int own[40]; for (int j = 0; j < 40; ++j) own[j] = b[j]; a[i] = own[b[i] + 37];", 4),
              HasSubstr("work-item 3 tried to read index 40 of a private array"));
  EXPECT_THAT(run("a[i] = table[b[i]];", 4), HasSubstr("work-item 3 tried to read index 3 of a constant table"));
}

TEST_F(Checked, ANullPointerIsAnErrorAndNoCrash) {
  b_ = nullptr;
  EXPECT_THAT(run("a[i] = b[i];", 4), HasSubstr("of argument 1 'b', which is null or empty"));
}

TEST_F(Bounds, SyclKernelsAreRefusedWhereAStrayIsCertain) {
  const std::string failures = sycl_failures(false);
  EXPECT_THAT(failures, ContainsRegex("'Shifted': work-item \\(3, 9\\) would write index 40 of .* are 0 to 39"));
  EXPECT_THAT(failures, ContainsRegex("'Summed.*would read index 5000 of "));
  EXPECT_THAT(failures, AllOf(Not(HasSubstr("Counted")), Not(HasSubstr("Followed"))));
}

TEST_F(Checked, SyclFaultsNameTheAuthorsOwnLines) {
  const std::string failures = sycl_failures(true);
  EXPECT_THAT(failures,
              ContainsRegex("'Shifted': [^\n]*straying.cpp:24: work-item \\(3, 9\\) tried to write index 40 "));
  EXPECT_THAT(failures, ContainsRegex("straying.cpp:32: work-item [0-9]+ tried to read index 5000 "));
  EXPECT_THAT(failures, HasSubstr("straying.cpp:38: work-item 0 tried to update index 7 "));
  EXPECT_THAT(failures, HasSubstr("straying.cpp:45: work-item 3 tried to write 4 bytes at address "));
}

}  // namespace
}  // namespace tandem::client

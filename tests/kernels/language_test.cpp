// What OpenCL C needs of the whole path, from a client through a daemon to each kind of device.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/program_source.hpp"
#include "client/cpp/core/server.hpp"
#include "support/files.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Language : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    daemon.emplace(test::DaemonOptions{.config = test::cpu_only + "test_devices = 1"});
    test::set_environment(daemon->local_environment());
  }
  static void TearDownTestSuite() { daemon.reset(); }

  std::shared_ptr<Program> build(const std::string& text, const std::string& options = "-cl-std=CL3.0 -w",
                                 v1::Product product = v1::PRODUCT_EXECUTABLE) {
    v1::ProgramSource source;
    source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
    source.set_content(text);
    source.set_product(product);
    add_options(source, options);
    return job_.build_with_files(source);
  }

  std::shared_ptr<Program> load(v1::ProgramFormat format, const std::string& content) {
    v1::ProgramSource source;
    source.set_format(format);
    source.set_content(content);
    return job_.build(source);
  }

  /// Runs kernel `k` on `values`, a work-item for each. Any second parameter is a local pointer to 64 bytes.
  std::vector<int> run(const std::shared_ptr<Program>& program, std::vector<int> values, std::uint64_t group = 1) {
    if (!program->built().succeeded()) {
      throw std::runtime_error(program->built().log());
    }
    const std::size_t bytes = std::span(values).size_bytes();
    const std::array<void*, 2> arguments{job_.allocate(bytes, v1::MEMORY_KIND_BUFFER), nullptr};
    const auto queue = job_.make_queue({.device = device_, .in_order = true});
    const auto kernel = job_.kernel(program, "k");
    job_.copy({queue.get()}, {.destination = arguments[0], .source = values.data(), .row_bytes = bytes});
    job_.launch({queue.get()},
                {.kernel = kernel.get(),
                 .arguments = std::as_bytes(std::span(arguments)).first(program->built().kernels(0).argument_bytes()),
                 .global_size = {values.size(), 1, 1},
                 .group_size = {{group, 1, 1}},
                 .local_bytes = 64});
    job_.copy({queue.get()}, {.destination = values.data(), .source = arguments[0], .row_bytes = bytes});
    job_.wait(*queue);
    for (const EventPtr& failed : job_.take_failures(*queue)) {
      throw Error(*failed->failure());
    }
    return values;
  }

  static inline std::optional<test::Daemon> daemon;
  Job job_{choose_server(), "language test"};
  std::uint32_t device_ = 0;
};

struct Route {
  std::uint32_t device;
  bool through_spirv;
};

/// Device 1 is the CPU and device 2 has a memory of its own.
class Kernels : public Language, public ::testing::WithParamInterface<Route> {
 protected:
  Kernels() { device_ = GetParam().device; }

  std::shared_ptr<Program> program(const std::string& text) {
    if (!GetParam().through_spirv) {
      return build(text);
    }
    const auto written = build(text, "-cl-std=CL3.0 -w", v1::PRODUCT_SPIRV);
    return written->built().succeeded() ? load(v1::PROGRAM_FORMAT_SPIRV, written->built().binary()) : written;
  }

  std::string printed(const std::string& statements, std::size_t items = 1) {
    const auto printing = program("kernel void k(global int* a) { int i = get_global_id(0); " + statements + " }");
    ::testing::internal::CaptureStdout();
    EXPECT_NO_THROW(results_ = run(printing, std::vector(items, 7)));
    return ::testing::internal::GetCapturedStdout();
  }

  std::vector<int> results_;
};

INSTANTIATE_TEST_SUITE_P(, Kernels, ::testing::Values(Route{1, false}, Route{2, false}, Route{1, true}),
                         [](const auto& route) {
                           return route.param.through_spirv ? "spirv" : route.param.device == 1 ? "cpu" : "test_device";
                         });

TEST_P(Kernels, PrintfFormatsEveryKindOfValue) {
  EXPECT_EQ(printed(R"(
    printf("%d|%-4i|%05u|%#x|%hhd|%ld|%c|%%\n", -*a, *a, *a, 255, 200, -5000000000L, 'x');
    printf("%.2f|%8.1e|%g|%a|%f\n", *a / 2.0f, 1234.5, 0.5f, 1.0, INFINITY);
    printf("%v4hlf|%#v2hhx|%v3ld\n", (float4)(1, 2, 3, *a), (uchar2)(1, 255), (long3)(-1));
    printf(i ? "%s" : "%5s|%.2s|%s\n", "ab", "cdef", *a == 7 ? "yes" : "no");)"),
            "-7|7   |00007|0xff|-56|-5000000000|x|%\n"
            "3.50| 1.2e+03|0.5|0x1p+0|inf\n"
            "1.000000,2.000000,3.000000,7.000000|0x1,0xff|-1,-1,-1\n"
            "   ab|cd|yes\n");
}

TEST_P(Kernels, PrintfShowsABadConversionAsItIsWritten) {
  EXPECT_EQ(printed(R"(printf("%n|%s|%d|%99999999999d|%v4d|%s|%d|%", a, 1, 1.5, 2, (int2)3, a);)"),
            "%n|%s|%d|%99999999999d|%v4d|(not a constant string)|%d|%");
}

TEST_P(Kernels, PrintfKeepsEachLineWholeAndSaysWhenItIsFull) {
  std::istringstream lines(printed(R"(if (i % 3) a[i] = printf("%d %d\n", i, -i);)", 300));
  std::set<int> items;
  for (int item = 0, negated = 0; lines >> item >> negated && item == -negated;) {
    items.insert(item);
  }
  EXPECT_EQ(items.size(), 200);
  EXPECT_THAT(std::span(results_).first(3), ElementsAre(7, 0, 0));

  EXPECT_THAT(printed(R"(for (int n = 0; n < 300000; ++n) *a = printf(".");)"), EndsWith("the rest was dropped\n"));
  EXPECT_EQ(results_[0], -1);
}

TEST_P(Kernels, WorkGroupFunctionsAgreeWithASerialScan) {
  const auto scanning = program(R"(
    kernel void k(global int* a) {
      const int x = a[get_global_id(0)];
      a[get_global_id(0)] = work_group_scan_exclusive_add(x) + 3 * work_group_reduce_min((long)x) +
                            5 * (int)work_group_scan_inclusive_max((float)x) + 7 * work_group_broadcast(x, 0) +
                            work_group_any(x == 99) + 2 * work_group_all(x) + 11 * work_group_reduce_add(x) +
                            13 * work_group_scan_inclusive_add(x);
    })");
  std::mt19937 random(1);
  for (const std::size_t group : {1, 34, device_ == 1 ? 2500 : 1024}) {
    std::vector<int> values(2 * group);
    std::ranges::generate(values, [&] { return static_cast<int>(random() % 200) - 100; });
    std::vector<int> expected;
    for (const auto own : {std::span(values).first(group), std::span(values).last(group)}) {
      for (auto item = own.begin(); item != own.end(); ++item) {
        expected.push_back(std::accumulate(own.begin(), item, 0) + 3 * std::ranges::min(own) +
                           5 * *std::max_element(own.begin(), item + 1) + 7 * own[0] +
                           (std::ranges::count(own, 99) > 0) + 2 * (std::ranges::count(own, 0) == 0) +
                           11 * std::accumulate(own.begin(), own.end(), 0) +
                           13 * std::accumulate(own.begin(), item + 1, 0));
      }
    }
    EXPECT_EQ(run(scanning, values, group), expected) << group;
  }
}

class Reported : public Language {
 protected:
  static void SetUpTestSuite() {
    Language::SetUpTestSuite();
    test::set_environment({{"TANDEM_REPORT", "1"}});
  }
  static void TearDownTestSuite() {
    test::set_environment({{"TANDEM_REPORT", std::nullopt}});
    Language::TearDownTestSuite();
  }
};

TEST_F(Reported, ScansAndReductionsAreDenseVectorsOnTheCpu) {
  device_ = 1;
  for (const char* function : {"reduce", "scan_inclusive", "scan_exclusive"}) {
    ::testing::internal::CaptureStderr();
    run(build(fmt::format("kernel void k(global int* a) {{ a += get_global_id(0); *a = work_group_{}_add(*a); }}",
                          function)),
        std::vector<int>(256), 256);
    EXPECT_THAT(::testing::internal::GetCapturedStderr(),
                AllOf(HasSubstr(" 0 gathers"), ::testing::Not(::testing::ContainsRegex("[1-9] gathers"))));
  }
}

TEST_P(Kernels, EachWorkItemIsASubGroup) {
  EXPECT_THAT(run(program(R"(
    kernel void k(global int* a) {
      sub_group_barrier(CLK_LOCAL_MEM_FENCE);
      a[get_global_id(0)] = get_num_sub_groups() * 1000 + get_sub_group_id() * 100 + get_sub_group_size() * 10 +
                            sub_group_reduce_add(a[get_global_id(0)]) + sub_group_scan_exclusive_add(5);
    })"),
                  {1, 2, 3, 4}, 2),
              ElementsAre(2011, 2112, 2013, 2114));
}

TEST_P(Kernels, C11AtomicsWorkInGlobalAndLocalMemory) {
  const std::vector<int> results = run(program(R"(
    kernel void k(global atomic_int* a) {
      local atomic_uint count;
      if (get_local_id(0) == 0) atomic_init(&count, 0);
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      atomic_fetch_add_explicit(&count, 1, memory_order_relaxed, memory_scope_work_group);
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      atomic_fetch_max(a, atomic_load(&count));
      atomic_fetch_min_explicit(a + 1, -(int)get_global_id(0), memory_order_acq_rel);
      for (int seen = 0; !atomic_compare_exchange_weak(a + 2, &seen, seen + 2);) {}
      if (!atomic_flag_test_and_set(a + 3)) atomic_fetch_sub(a + 4, 1);
      atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
      atomic_fetch_add((global atomic_long*)a + 3, 1L << 32);
    })"),
                                       std::vector(256, 0), 32);
  EXPECT_THAT(std::span(results).first(8), ElementsAre(32, -255, 512, 1, -1, 0, 0, 256));
}

TEST_P(Kernels, GenericPointersKnowWhereTheyLead) {
  EXPECT_THAT(run(program(R"(
    int space(int* p) { return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0); }
    kernel void k(global int* a, local int* given) {
      local int declared[4];
      int own[2];
      const size_t i = get_global_id(0);
      int* places[] = {a + i, given + i, declared + i, own + 1};
      int* chosen = places[a[i]];
      *chosen = 5;
      a[i] = space(a) * 10000 + space(own) * 1000 + get_fence(chosen) * 100 + space(chosen) * 10 + *chosen;
    })"),
                  {0, 1, 2, 3}, 4),
              ElementsAre(14215, 14125, 14125, 14245));
}

TEST_P(Kernels, AsynchronousCopiesMayKeepTheirEventsInAnArray) {
  EXPECT_THAT(run(program(R"(
    kernel void k(global int* a, local int* tile) {
      event_t events[2];
      const event_t none = 0;
      events[0] = events[1] = none;
      for (int n = 0; n < a[0] + 1; ++n) {
        events[n % 2] = async_work_group_strided_copy(tile + 2 * n, a + n, 2, 2, events[n % 2]);
      }
      wait_group_events(2, events);
      events[0] = async_work_group_copy(a, tile, 4, none);
      wait_group_events(1, events);
    })"),
                  {1, 2, 3, 4}, 4),
              ElementsAre(1, 3, 2, 4));
}

/// Works in a folder of its own, inside one that it must not read from.
class Files : public Language {
 protected:
  Files() {
    for (const char* folder : {"work/src", "with space/deep"}) {
      fs::create_directories(root_.path() / folder);
    }
    fs::current_path(root_.path() / "work");
  }
  ~Files() override { fs::current_path(earlier_folder_); }

  void write(const std::string& name, std::string_view content) const { (void)root_.write(name, content); }

  static test::Outcome compile(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {test::built("bin/tandem"), "compile"});
    return test::run(arguments);
  }

  fs::path earlier_folder_ = fs::current_path();
  test::TemporaryFolder root_;
};

constexpr const char* store_value = "\nkernel void k(global int* a) { *a = VALUE; }";

TEST_F(Files, IncludesAreFoundAsACompilerWouldAndChangesAreSeen) {
  write("work/first.h", "#define NEXT <deep/second.h>\n#include NEXT\n");
  write("with space/deep/second.h",
        "#include \"../third.h\"\n#if __has_include(\"value.h\")\n#include \"value.h\"\n#endif");
  write("with space/third.h", "\xEF\xBB\xBF#pragma once\r\n#define BASE 100\r\n");
  write("work/value.h", "#define VALUE 0");
  const std::string options = fmt::format("-I absent -I \"{}/with space\"", root_.path().string());
  for (const int value : {1, 2}) {
    write("with space/deep/value.h", fmt::format("#define VALUE BASE + {}", value));
    EXPECT_THAT(run(build(std::string("#include \"first.h\"") + store_value, options), {0}), ElementsAre(100 + value));
  }
}

TEST_F(Files, NothingOutsideTheWorkingDirectoryAndTheIncludeFoldersIsServed) {
  write("outside.h", "#define VALUE 1");
  write("work-too.h", "#define VALUE 1");
  fs::create_symlink("../outside.h", "link.h");
  const std::string absolute = root_.path() / "outside.h";
  for (const std::string name :
       {"../outside.h", "../work-too.h", "src/../../outside.h", "link.h", absolute.c_str(), "src"}) {
    EXPECT_THAT(build("#include \"" + name + "\"", "-Isrc")->built().log(), HasSubstr("file not found")) << name;
  }
  EXPECT_THAT(run(build(std::string("#include \"link.h\"") + store_value, "-I.."), {0}), ElementsAre(1));
}

TEST_F(Files, TheCommandWritesSpirvAndBinaries) {
  write("work/src/base.h", "#define VALUE (BASE + 2)");
  write("work/src/k.cl", std::string("\xEF\xBB\xBF#include \"base.h\"\r") + store_value);
  EXPECT_EQ(compile({"-D", "BASE=40", "src/k.cl", "-o", "k.spv"}).errors, "");
  EXPECT_THAT(run(load(v1::PROGRAM_FORMAT_SPIRV, support::read_file("k.spv")), {0}), ElementsAre(42));
  EXPECT_EQ(compile({"src/k.cl", "--binary", "--options=-DBASE=1 -w", "-o", "k.bin"}).errors, "");
  EXPECT_THAT(run(load(v1::PROGRAM_FORMAT_BINARY, support::read_file("k.bin")), {0}), ElementsAre(3));

  const std::string written = support::read_file("k.spv");
  const test::Outcome failed = compile({"src/k.cl", "-o", "k.spv"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.errors, AllOf(HasSubstr("src/k.cl:2:"), HasSubstr("BASE")));
  EXPECT_EQ(support::read_file("k.spv"), written);
  EXPECT_THAT(compile({"src/k.cl", "-o", "src/../src/k.cl"}).errors, HasSubstr("is the source file"));
  EXPECT_THAT(compile({"src/k.cl", "-o", "src"}).errors, HasSubstr("not a plain file"));
}

TEST_F(Language, ABadOptionIsToldFromABadProgram) {
  EXPECT_TRUE(build("", "-create-library")->built().invalid_options());
  EXPECT_FALSE(build("wrong", "-O3")->built().invalid_options());
}

TEST(Options, AreSplitAtSpacesOutsideQuotes) {
  v1::ProgramSource source;
  add_options(source, " -DA=\"1 + 2\"\t-I 'a b' -DC='c' -DS=\\\"s\\\"\r\n-Ia\\ b\\c \"open");
  EXPECT_THAT(source.options(), ElementsAre("-DA=1 + 2", "-I", "a b", "-DC='c'", "-DS=\"s\"", "-Ia b\\c", "open"));
}

}  // namespace
}  // namespace tandem::client

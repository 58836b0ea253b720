// tandem-c++ as build systems use it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/files.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Each file that includes this has a kernel of the same name, and its own copy of two shared ones.
constexpr const char* shared_header = R"(
#include <CL/sycl.hpp>
template <typename Function> int on_device(Function function) {
  cl::sycl::buffer<int> result(1);
  sycl::queue().submit([&](sycl::handler& group) {
    sycl::accessor out(result, group);
    group.single_task([=] { out[0] = function(); });
  });
  return result.get_host_access()[0];
}
inline int shared_inline() { return on_device([] { return 100; }); }
static int own() { return on_device([] { return VALUE; }); }
SYCL_EXTERNAL int twice(int value);
SYCL_EXTERNAL int four_times(int value);
)";

class Driver : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view content) { static_cast<void>(folder_.write(name, content)); }
  std::string read(const std::string& name) { return support::read_file(folder_.path() / name); }
  bool exists(const std::string& name) { return std::filesystem::exists(folder_.path() / name); }

  /// Runs shell commands in the test's folder, with $CXX set to the driver and $ROOT to the build folder.
  Outcome shell(const std::string& commands) {
    Environment environment = daemon_.local_environment();
    environment.insert({{"CXX", built("bin/tandem-c++")}, {"ROOT", built("")}});
    return run({"env", "-C", folder_.path(), "sh", "-ec", commands}, environment);
  }

  std::string output_of(const std::string& commands) {
    const Outcome outcome = shell(commands);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    EXPECT_EQ(outcome.errors, "");
    return outcome.output;
  }

  std::string errors_of(const std::string& commands) {
    const Outcome outcome = shell(commands);
    EXPECT_NE(outcome.status, 0);
    return outcome.errors;
  }

 private:
  TemporaryFolder folder_;
  Daemon daemon_;
};

size_t occurrences(const std::string& text, const std::string& word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    ++count;
  }
  return count;
}

TEST_F(Driver, EachFileRunsItsOwnKernelsHoweverItIsLinked) {
  write("shared.hpp", shared_header);
  write("first.cpp", "#include \"shared.hpp\"\nint first() { return own() + shared_inline(); }");
  write("second file.txt", "#include \"shared.hpp\"\nint second() { return own() + shared_inline(); }");
  write("main.cpp", R"(#include "shared.hpp"
    int first(); int second();
    int main() { std::cout << first() << ' ' << second() << ' ' << own() + shared_inline(); })");
  write("flags", "-fsycl -fPIC -DVALUE=2 -c -x c++ \"second file.txt\"\r\n-o second.o\r\n");
  output_of(R"($CXX -fsycl -fsycl-targets=spir64 -Xsycl-target-backend "-device x" -O0 -g -fPIC -DVALUE=1 -c first.cpp
               $CXX @flags
               $CXX -fsycl -std=c++20 -O2 -flto -march=x86-64-v2 -DVALUE=3 -S main.cpp
               $CXX -c main.s)");

  EXPECT_EQ(output_of("$CXX main.o first.o second.o && ./a.out"), "101 102 103");
  EXPECT_EQ(output_of("$CXX -fsycl second.o first.o main.o -Wl,--gc-sections -s && ./a.out"), "101 102 103");
  EXPECT_EQ(output_of(R"(ar rc libfirst.a first.o
                         $CXX -shared second.o -o libsecond.so
                         $CXX main.o -L. -lfirst -lsecond -Wl,-rpath,. && ./a.out)"),
            "101 102 103");
}

TEST_F(Driver, BuildsWhatWasWrittenForOtherCompilers) {
  write("shared.hpp", shared_header);
  write("main.c", R"(
    #define Real double
    #define N 4
    #define SIZE 8
    #define VALUE 0
    #include "shared.hpp"
    int main() {
      int threads = 0;
      #pragma omp parallel num_threads(3) reduction(+ : threads)
      ++threads;
      std::cout << threads << ' ' << on_device([] {
        sycl::int2 pair{1, 2};
        pair += {INT_MAX - 1, FLT_RADIX};
        return pair.x() - pair.y();
      });
    })");
  EXPECT_EQ(output_of("$CXX -fsycl -qopenmp -qmkl=parallel -fp-model=precise main.c && ./a.out"), "3 2147483643");
}

TEST_F(Driver, TheLinkerFindsSyclExternalFunctions) {
  write("shared.hpp", shared_header);
  // Host code in virtual functions stays out of the image, although clang's device pass emits it.
  write("twice.cpp", R"(#include "shared.hpp"
    int twice(int value) { return 2 * value; }
    template <typename T> struct Printer { virtual void print() { std::cout << own() << this; print(); } };
    template struct Printer<int>;
    struct Keyed { virtual void run(); };
    void Keyed::run() { static int calls; std::cout << ++calls; throw std::runtime_error("host"); })");
  write("four.cpp", "#include \"shared.hpp\"\nint four_times(int value) { return twice(twice(value)); }");
  write("main.cpp", "#include \"shared.hpp\"\nint main() { std::cout << on_device([] { return four_times(5); }); }");
  output_of("$CXX -fsycl -fPIC -DVALUE=0 -c twice.cpp four.cpp main.cpp");
  EXPECT_EQ(output_of("ar rc parts.a twice.o four.o; $CXX main.o parts.a && ./a.out"), "20");
  EXPECT_EQ(output_of("$CXX -shared twice.o four.o -o parts.so; $CXX main.o ./parts.so && ./a.out"), "20");
  EXPECT_THAT(errors_of("$CXX main.o"), HasSubstr("four_times(int)"));
}

TEST_F(Driver, OneCommandCompilesLinksAndListsDependenciesAndWarnsOnce) {
  write("shared.hpp", shared_header);
  write("helper.c", "int helper(void) { int class = 30; return class; }");
  write("main.cpp", R"(#include "shared.hpp"
    extern "C" int helper();
    int main() { int idle; std::cout << own() + helper(); })");
  const Outcome outcome =
      shell("$CXX -fsycl -Wall -DVALUE=4 -MMD main.cpp -x c helper.c -MF /dev/null -o program && ./program");
  EXPECT_EQ(outcome.output, "34");
  EXPECT_EQ(occurrences(outcome.errors, "warning: "), 1U) << outcome.errors;

  write("plain.cpp", "#include \"empty.hpp\"\nint main() { return 0; }");
  write("empty.hpp", "");
  output_of("$CXX -fsycl -MMD plain.cpp -o linked; $CXX -fsycl -MD -MT goal -MF named.d -c plain.cpp");
  EXPECT_EQ(read("linked.d"), "linked: plain.cpp empty.hpp\n");
  EXPECT_THAT(read("named.d"), testing::StartsWith("goal: plain.cpp"));
  EXPECT_EQ(output_of("$CXX -fsycl -MM plain.cpp"), "plain.o: plain.cpp empty.hpp\n");
  EXPECT_THAT(output_of("echo SYCL_LANGUAGE_VERSION | $CXX -fsycl -E -x c++ -"), HasSubstr("202012"));
}

TEST_F(Driver, PlainCppNeedsNothingOfTandem) {
  write("plain.cpp", "#ifdef __SYCL_DEVICE_ONLY__\n#error\n#endif\nint main() { return 0; }");
  EXPECT_THAT(output_of("$CXX plain.cpp && ./a.out && readelf -d a.out"), Not(HasSubstr("libtandem")));
  output_of("$CXX -fsycl -x c++ - <plain.cpp && ./a.out");
  EXPECT_THAT(output_of("$CXX --version"), HasSubstr("clang version 22"));
}

TEST_F(Driver, ErrorsAreReportedOnceAndLeaveNoObject) {
  write("shared.hpp", shared_header);
  write("both.cpp", "int f() { return mystery; }");
  write("device.cpp", "#include <sycl/detail/kernel_entry.hpp>\n#ifdef __SYCL_DEVICE_ONLY__\nint x = mystery;\n#endif");
  write("global.cpp", "int counter;\n#include \"shared.hpp\"\nint main() { return own(); }");
  EXPECT_EQ(occurrences(errors_of("$CXX -fsycl -c both.cpp"), "undeclared identifier"), 1U);
  EXPECT_EQ(occurrences(errors_of("$CXX -fsycl -c device.cpp"), "undeclared identifier"), 1U);
  EXPECT_THAT(errors_of("$CXX -fsycl -DVALUE=counter -c global.cpp"), HasSubstr("variable 'counter'"));
  EXPECT_FALSE(exists("both.o") || exists("device.o") || exists("global.o"));

  EXPECT_THAT(errors_of("$CXX -DVALUE=1 -c global.cpp"), HasSubstr("tandem-c++ -fsycl"));
  EXPECT_THAT(errors_of("$CXX -fsycl -c absent.cpp"), HasSubstr("absent.cpp"));
  EXPECT_THAT(errors_of("$CXX -fsycl -c both.cpp device.cpp -o one.o"), HasSubstr("multiple output files"));
  EXPECT_THAT(errors_of("$CXX -fsycl -c -emit-llvm both.cpp"), HasSubstr("-emit-llvm cannot be used with -fsycl"));
  EXPECT_THAT(errors_of("$CXX both.cpp -o"), HasSubstr("'-o' is missing"));
}

TEST_F(Driver, WhatAKernelCannotDoIsAnErrorAtTheUsersLine) {
  write("bad.cpp", R"(#include <sycl/detail/kernel_entry.hpp>
    int counter; struct Base { virtual int get(); };
    int rabbits(int n) { return n < 2 ? n : rabbits(n - 1) + rabbits(n - 2); }
    struct Kernel { int* out; Base* base; int (*pointer)(); long double* wide; struct { int a; _BitInt(128) b; }* odd;
      void operator()() const { BODY; } };
    void launch() { sycl::detail::kernel_entry<Kernel>(); })");
  for (const auto& [body, message] : std::initializer_list<std::pair<std::string, std::string>>{
           {"rabbits(*out)", "bad.cpp:3: error: a kernel cannot recurse, as 'rabbits(int)' does\nbad.cpp:5: note"},
           {"base->get()", "bad.cpp:5: error: a kernel cannot call a virtual function"},
           {"pointer()", "through a function pointer"},
           {"throw 1", "bad.cpp:5: error: a kernel cannot throw"},
           {"*out = *new int", "bad.cpp:5: error: a kernel cannot allocate"},
           {"*out = *wide", "bad.cpp:5: error: a kernel cannot read or compute a long double"},
           {"*wide = *out", "bad.cpp:5: error: a kernel cannot read or compute a long double"},
           {"*out = [](int x) -> int { return x * 1.1L; }(*out)", "use double\nbad.cpp:5: note: called from here"},
           {"*out = odd->b", "bad.cpp:5: error: a kernel cannot use a struct whose __int128 or _BitInt is aligned"},
           {"++counter", "bad.cpp:5: error: a kernel cannot use the static or global variable 'counter'"}}) {
    EXPECT_THAT(errors_of("$CXX -fsycl -c bad.cpp '-DBODY=" + body + "'"), HasSubstr(message));
  }
}

// Not among the conformance tests, whose kernels must also go into SPIR-V.
TEST_F(Driver, NumbersOf128BitsHaveTheHostsLayout) {
  write("shared.hpp", shared_header);
  write("main.cpp", R"(#include "shared.hpp"
    int main() {
      struct { char a; __int128 b; char c; __float128 d; int e; } value{1, 20, 1, 300, 4000};
      std::cout << on_device([=] { return int(value.b) + int(value.d) + value.e; });
    })");
  EXPECT_EQ(output_of("$CXX -fsycl -DVALUE=0 main.cpp && ./a.out"), "4320");
}

TEST_F(Driver, OptionsThatChangeLayoutsReachKernels) {
  write("main.cpp", R"(#include <sycl/detail/kernel_entry.hpp>
    static_assert(sizeof(wchar_t) == 2 && sizeof(long double) == SIZE && alignof(long double) == 8);)");
  output_of("$CXX -fsycl -fshort-wchar -mlong-double-64 -DSIZE=8 -c main.cpp");
  output_of("$CXX -fsycl -fshort-wchar -malign-double -DSIZE=16 -c main.cpp");
}

TEST_F(Driver, AKernelReadsAStaticConstantOfAFunctionThatUsesStaticObjects) {
  write("shared.hpp", shared_header);
  write("main.cpp", R"(#include "shared.hpp"
    template <typename T> struct Log { static inline std::string text = "sum "; };
    int main() {
      static const int table[] = {3, 4};
      std::cout << Log<int>::text << on_device([index = own()] { return table[index] + table[0]; });
    })");
  EXPECT_EQ(output_of("$CXX -fsycl -DVALUE=1 main.cpp && ./a.out"), "sum 7");
}

TEST_F(Driver, KernelAttributesAreCheckedAtSubmission) {
  write("main.cpp", R"(#include <sycl/sycl.hpp>
    #define TWICE 2
    template <int Rows> struct Functor {
      int* out;
      [[sycl::reqd_work_group_size(Rows, 4), sycl::work_group_size_hint(1, 1)]] void operator()(sycl::nd_item<2>) const {}
      void operator() [[sycl::reqd_work_group_size(Rows)]] (sycl::group<1> group) const { *out = group.get_local_range(0); }
    };
    int main() {
      sycl::queue queue;
      int* out = sycl::malloc_shared<int>(1, queue);
      const auto attempt = [&](auto shape, auto kernel) {
        try { queue.parallel_for(shape, kernel).wait(); std::cout << "ran, "; }
        catch (const sycl::exception& error) { std::cout << error.code().message() << ", "; }
      };
      const sycl::nd_range<2> shape({4, 8}, {2, 4});
      const int one = 1;
      attempt(shape, Functor<2>{});
      attempt(shape, Functor<4>{});
      attempt(shape, Functor<4096>{});
      attempt(shape, [=](auto) noexcept [[sycl::reqd_sub_group_size(one)]] [[sycl::vec_type_hint(int)]] -> void { *out = one; });
      attempt(shape, [](auto) [[sycl::reqd_sub_group_size(12)]] {});
      attempt(3, [=](auto) [[sycl::device_has(sycl::aspect::fp16, sycl::aspect::fp64)]] { *out += std::optional(2).value(); });
      attempt(3, [](auto) [[sycl::device_has(sycl::aspect::custom)]] {});
      queue.submit([&](sycl::handler& group) { group.parallel_for_work_group(sycl::range(1), Functor<7>{out}); }).wait();
      #pragma unroll TWICE
      for (int i = 0; i < 1; ++i) std::cout << *out << R"x([[sycl::device_has(1)]])x";
    })");
  write("forced.hpp", "struct DefinedOnce {};");
  EXPECT_EQ(output_of("$CXX -fsycl -Wall -Werror -include forced.hpp main.cpp && ./a.out"),
            "ran, invalid nd_range, kernel not supported, ran, kernel not supported, ran, kernel not supported, "
            "7[[sycl::device_has(1)]]");
}

TEST_F(Driver, WorksAsCMakesCompiler) {
  write("shared.hpp", shared_header);
  write("main.cpp", "#include \"shared.hpp\"\nint main() { std::cout << own(); }");
  write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.20)
    project(User CXX)
    add_executable(user main.cpp)
    target_precompile_headers(user PRIVATE <sycl/sycl.hpp>)
    target_compile_options(user PRIVATE -fsycl -DVALUE=42))");
  EXPECT_EQ(output_of(R"(cmake -G Ninja -B out -DCMAKE_CXX_COMPILER="$CXX" -DCMAKE_BUILD_TYPE=RelWithDebInfo >log
                         cmake --build out >log && out/user)"),
            "42");
  EXPECT_THAT(output_of("ninja -C out -t deps"), HasSubstr("shared.hpp"));
}

TEST_F(Driver, OpenClKernelsNeedOnlyGccAndTheLibrary) {
  write("main.cpp", R"(#include <sycl/sycl.hpp>
    namespace experimental = sycl::ext::oneapi::experimental;
    int main() {
      sycl::queue queue;
      const auto source = experimental::create_kernel_bundle_from_source(queue.get_context(),
          experimental::source_language::opencl,
          "kernel void scale(global float* x, float by) { x[get_global_id(0)] *= by; }");
      const sycl::kernel scale = experimental::build(source).ext_oneapi_get_kernel("scale");
      std::vector<float> values{1, 2, 3};
      sycl::buffer data(values);
      queue.submit([&](sycl::handler& group) {
        group.set_args(sycl::accessor(data, group), 2.5F);
        group.parallel_for(sycl::range(3), scale);
      });
      sycl::host_accessor result(data);
      sycl::atomic_ref<float, sycl::memory_order::relaxed, sycl::memory_scope::system>(result[2]).fetch_add(1);
      sycl::float4 point(result[0], result[1], result[2], 0);
      point.lo() = point.swizzle<1, 0>();
      std::cout << sycl::fmax(point, 3.0F).y() << ' ' << point.z() << ' ' << sycl::rsqrt(4.0);
    })");
  EXPECT_EQ(output_of(R"sh(g++ -std=c++20 -Wall -Wextra -I"$ROOT/include" -fsyntax-only main.cpp
                         g++ -std=c++17 -Wall -Wextra -Wpedantic -I"$ROOT/include" main.cpp -L"$ROOT/lib" -ltandem-sycl
                         LD_LIBRARY_PATH="$ROOT/lib" ./a.out)sh"),
            "3 8.5 0.5");
}

TEST_F(Driver, AKernelThatCannotBeCompiledGoesByItsOwnName) {
  write("main.cpp", R"(#include <sycl/sycl.hpp>
    int main() {
      sycl::queue queue;
      int* value = sycl::malloc_device<int>(1, queue);
      queue.parallel_for<class Rabbits>(1, [=](size_t i) { value[i] = std::rand(); });
      queue.wait();
    })");
  EXPECT_THAT(shell("$CXX -fsycl main.cpp && ./a.out").errors,
              HasSubstr("kernel 'Rabbits': 'rand' is used by a kernel"));
}

TEST_F(Driver, KernelsMayBeShippedAsSpirv) {
  write("k.cl", R"(kernel void greet(int times) { printf("hello %d\n", times); })");
  write("main.cpp", R"(#include <sycl/sycl.hpp>
    namespace experimental = sycl::ext::oneapi::experimental;
    int main() {
      std::vector<std::byte> module;
      for (char byte; std::cin.get(byte);) module.push_back(std::byte(byte));
      sycl::queue queue;
      const auto source = experimental::create_kernel_bundle_from_source(queue.get_context(),
          experimental::source_language::spirv, module);
      const sycl::kernel greet = experimental::build(source).ext_oneapi_get_kernel("greet");
      queue.submit([&](sycl::handler& group) {
        group.set_args(3);
        group.parallel_for(sycl::range(1), greet);
      }).wait();
      std::cout << "done";
    })");
  EXPECT_EQ(output_of(R"("$ROOT/bin/tandem" compile k.cl -o k.spv && $CXX -fsycl main.cpp && ./a.out <k.spv)"),
            "hello 3\ndone");
}

}  // namespace
}  // namespace tandem::test

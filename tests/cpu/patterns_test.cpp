// What analysis finds for the ways in which people index their arrays.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "daemon/devices/reach.hpp"
#include "tests/cpu/cpu_kernel.hpp"
#include "tests/cpu/launches.hpp"

namespace tandem::tests {
namespace {

using scheduler::Pattern;
using scheduler::Range;

constexpr Range array{0x10000000, 0x10000000 + (4 * 100'000)};
constexpr Range other_array{0x20000000, 0x20000000 + (4 * 100'000)};
constexpr kernels::Geometry line{.global_size = {1024, 1, 1}, .group_size = {64, 1, 1}};
constexpr kernels::Geometry square{.global_size = {100, 100, 1}, .group_size = {10, 5, 1}, .dimensions = 2};
constexpr kernels::Geometry flat_square{.global_size = {10'000, 1, 1}, .group_size = {50, 1, 1}};

/// A kernel's use of `a`, in words.
class Analysed {
 public:
  Analysed(const std::string& body, const kernels::Geometry& geometry, std::uint64_t n)
      : launch_(whole_launch(std::make_shared<kernels::PortableKernel>(portable_kernel(
                                 "typedef struct { int p, q, r; } Triple;"
                                 "kernel void test(global int* a, global int* b, int n) {"
                                 "size_t i = get_global_id(0); int x = get_global_id(0), y = get_global_id(1);" +
                                 body + "}")),
                             geometry, {array.begin, other_array.begin, n})) {
    launch_.mappings = {{array.begin, array.size(), 0}, {other_array.begin, other_array.size(), 0}};
    patterns_ = daemon::patterns(launch_);
    std::erase_if(patterns_, [](const Pattern& pattern) { return pattern.pointer != 0; });
  }

  /// Like "0 + 1*x<100 in 0..100 once". Ranges exclude their end.
  [[nodiscard]] std::string patterns() const {
    std::vector<std::string> texts;
    for (const Pattern& pattern : patterns_) {
      std::string text = pattern.start.single()
                             ? fmt::format("{}", word(pattern.start.least))
                             : fmt::format("[{},{}]", word(pattern.start.least), word(pattern.start.greatest));
      for (const scheduler::Stride& stride : pattern.strides) {
        text += fmt::format(" + {}*{}<{}", stride.bytes / 4, "xyzuvwklm"[stride.counter], stride.count);
      }
      const char* claim = scheduler::covers_once(pattern) ? " once" : pattern.certain ? " certain" : "";
      texts.push_back(pattern.hull.empty() ? "never" : fmt::format("{} in {}{}", text, words(pattern.hull), claim));
    }
    std::ranges::sort(texts);
    return fmt::format("{}", fmt::join(texts, "; "));
  }

  /// What one slab touches.
  [[nodiscard]] std::string slab(std::uint32_t dimension, std::uint64_t index) const {
    std::vector<std::string> texts;
    for (const scheduler::Sweep& sweep : scheduler::sweeps(patterns_, dimension)) {
      const char* use = sweep.reads ? "reads" : sweep.write == scheduler::Write::must ? "writes" : "may write";
      texts.push_back(fmt::format("{} {}", use, words(sweep.of(index, index + 1))));
    }
    return fmt::format("{}", fmt::join(texts, "; "));
  }

  [[nodiscard]] std::string overwritten() const {
    return words(daemon::Reach(launch_).ranges(pointer(), array).must_write);
  }

  /// In an allocation of that many words.
  [[nodiscard]] std::string stray(std::uint64_t length) const {
    const auto found = daemon::Reach(launch_).stray(pointer(), {array.begin, array.begin + (4 * length)});
    return found ? fmt::format("{} at {},{}", found->offset / found->access.element_bytes, found->global_id[0],
                               found->global_id[1])
                 : "none";
  }

  [[nodiscard]] const kernels::KernelFacts& facts() const { return launch_.kernel->facts(); }

 private:
  static std::int64_t word(std::int64_t address) { return (address - static_cast<std::int64_t>(array.begin)) / 4; }
  static std::string words(Range range) {
    return range.empty() ? "nothing"
                         : fmt::format("{}..{}", (range.begin - array.begin) / 4, (range.end - array.begin) / 4);
  }
  [[nodiscard]] const kernels::PointerArgument& pointer() const { return facts().pointers(0); }

  daemon::KernelLaunch launch_;
  std::vector<Pattern> patterns_;
};

Analysed on_line(const std::string& body) { return {body, line, 1000}; }
Analysed on_square(const std::string& body) { return {body, square, 100}; }
Analysed on_flat_square(const std::string& body) { return {body, flat_square, 100}; }

TEST(Patterns, CoverOnceWithAndWithoutGuards) {
  EXPECT_EQ(on_line("a[i] = 1;").patterns(), "0 + 1*x<1024 in 0..1024 once");
  for (const char* body : {"if (i < n) a[i] = 1;", "if (x < n) a[x] = 1;", "if (x >= n) return; a[x] = 1;",
                           "uint u = i; if (u <= n - 1) a[u] = 1;", "if (x >= 0 && x < n) a[x] = 1;"}) {
    EXPECT_EQ(on_line(body).patterns(), "0 + 1*x<1000 in 0..1000 once") << body;
  }
  EXPECT_EQ(on_line("if (i > 0 && i < n - 1) a[i] = 1;").patterns(), "0 + 1*x<999 in 1..999 once");
  EXPECT_EQ(on_line("uint u = i; if (u != 0) a[u - 1] = 1;").patterns(), "-1 + 1*x<1024 in 0..1023 once");
  EXPECT_EQ(on_line("if (x < n) a[n - 1 - x] = 1;").patterns(), "999 + -1*x<1000 in 0..1000 once");
  EXPECT_EQ(on_square("if (x < n - 3 && y < n - 5) a[y * (n - 3) + x] = 1;").patterns(),
            "0 + 1*x<97 + 97*y<95 in 0..9215 once");
  EXPECT_EQ(on_line("if (x > 2 * n) a[x] = 1;").patterns(), "never");
}

TEST(Patterns, ClaimNoMoreThanIsCertain) {
  EXPECT_EQ(on_line("if (b[i]) a[i] = 1;").patterns(), "0 + 1*x<1024 in 0..1024");
  EXPECT_EQ(on_line("if (x != 7) a[x] = 1;").patterns(), "0 + 1*x<1024 in 0..1024");
  EXPECT_EQ(on_line("if (x % 3 == 0) a[x] = 1;").patterns(), "0 + 1*x<1024 in 0..1024");
  EXPECT_EQ(on_line("a[2 * i] = 1;").patterns(), "0 + 2*x<1024 in 0..2047 certain");
  EXPECT_EQ(on_square("a[x] = y;").patterns(), "0 + 1*x<100 in 0..100 certain");
  EXPECT_EQ(on_square("if (x > 0) a[y * n + x] = 1;").patterns(), "0 + 1*x<100 + 100*y<100 in 1..10000");
  EXPECT_EQ(on_line("a[b[i]] = 1;").patterns(), "[0,99999] in 0..100000");
  EXPECT_EQ(on_line("int j = b[i]; if (j >= 0 && j < n) a[j] = 1;").patterns(), "[0,999] in 0..1000");
  EXPECT_EQ(on_line("a[clamp(b[i], 5, n)] = 1;").patterns(), "[5,1000] in 5..1001");
}

TEST(Patterns, FollowGroupsAndOffsets) {
  EXPECT_EQ(
      on_line("local int t[64]; t[get_local_id(0)] = a[i]; barrier(CLK_LOCAL_MEM_FENCE); b[i] = t[n % 64];").patterns(),
      "0 + 64*x<16 + 1*u<64 in 0..1024 once");
  EXPECT_EQ(on_line("int j = get_group_id(0) * get_local_size(0) + get_local_id(0); if (j < n) a[j] = 1;").patterns(),
            "0 + 64*x<16 + 1*u<64 in 0..1000 once");
  EXPECT_EQ(on_line("if (get_local_id(0) == 0) a[get_group_id(0)] = 1;").patterns(), "0 + 1*x<16 in 0..16 once");
  EXPECT_EQ(Analysed("a[i] = 1;", {.global_size = {50, 1, 1}, .global_offset = {7, 0, 0}}, 0).patterns(),
            "7 + 1*x<50 in 7..57 once");
}

TEST(Patterns, SeeThroughClampsAndFlattenedIndices) {
  EXPECT_EQ(on_square("b[0] = a[max(y - 1, 0) * n + x];").patterns(), "[-100,0] + 1*x<100 + 100*y<100 in 0..9900");
  EXPECT_EQ(on_square("b[0] = a[y * n + (x < n - 2 ? x + 2 : x)];").patterns(),
            "[0,2] + 1*x<100 + 100*y<100 in 2..10000");
  for (const char* body :
       {"a[x / n * n + x % n] = 1;", "a[i / n * n + i % n] = 1;", "a[((x >> 4) << 4) | (x & 15)] = 1;",
        "int2 p = (int2)(x % n, x / n) + 1; a[mad24(p.y - 1, n, p.x - 1)] = 1;",
        "a[(x / (n * 5) * 5 + x / n % 5) * n + x % n] = 1;",
        "int z = x / (5 * n), rest = x - z * 5 * n; a[(z * 5 + rest / n) * n + x % n] = 1;"}) {
    EXPECT_EQ(on_flat_square(body).patterns(), "0 + 1*x<10000 in 0..10000 once") << body;
  }
  EXPECT_EQ(on_flat_square("b[0] = a[min(x / n + 1, n - 1) * n + x % n];").patterns(),
            "[0,100] + 1*x<10000 in 100..10000");
  EXPECT_EQ(on_flat_square("if (x / n > 0) b[0] = a[x - n];").patterns(), "-100 + 1*x<10000 in 0..9900 once");
}

TEST(Patterns, CountTheRoundsOfLoops) {
  EXPECT_EQ(on_square("if (y == 0) for (int k = 0; k < n; ++k) a[x * n + k] = k;").patterns(),
            "0 + 100*x<100 + 1*k<100 in 0..10000 once");
  EXPECT_EQ(on_line("for (int j = x; j < 5 * n; j += get_global_size(0)) a[j] = j;").patterns(),
            "0 + 1*x<1024 + 1024*k<5 in 0..5000 once");
  EXPECT_EQ(on_line("for (uint j = i; j < 5 * n; j += get_global_size(0)) a[j] = j;").patterns(),
            "0 + 1*x<1024 + 1024*k<5 in 0..5000 once");
  EXPECT_EQ(on_line("for (global int* p = a + i * (n / 100); p != a + (i + 1) * (n / 100); ++p) *p = 1;").patterns(),
            "0 + 10*x<1024 + 1*k<10 in 0..10240 once");
  EXPECT_EQ(on_line("for (int j = x * 8; j < min(x * 8 + 8, n); ++j) a[j] = j;").patterns(),
            "0 + 8*x<125 + 1*k<8 in 0..1000 once");
  EXPECT_EQ(on_line("for (int k = n - 1; k >= 0 && b[k] != x; --k) a[k] = k;").patterns(),
            "999 + -1*k<1000 in 0..1000");
  // The loads of a SYCL reduction over a range.
  EXPECT_EQ(on_line("int sum = 0; size_t steps = n / 200;"
                    "for (size_t s = 0; s < steps; ++s) {"
                    "  size_t j = (get_group_id(0) * steps + s) * get_local_size(0) + get_local_id(0);"
                    "  if (j < 5 * n) sum += a[j]; }"
                    "b[i] = sum;")
                .patterns(),
            "0 + 320*x<16 + 1*u<64 + 64*k<5 in 0..5000 once");
}

TEST(Patterns, JoinTheArmsOfABranchAndTheFieldsOfAStruct) {
  EXPECT_EQ(on_line("if (b[i] > 0) { a[i] = 1; atomic_inc(b); } else { a[i] = 2; atomic_dec(b + 1); }").patterns(),
            "0 + 1*x<1024 in 0..1024 once");
  EXPECT_EQ(
      on_line("global Triple* t = (global Triple*)a; if (x < n) { t[x].p = 1; t[x].q = x; t[x].r = n; }").overwritten(),
      "0..3000");
  EXPECT_EQ(on_line("global Triple* t = (global Triple*)a; t[x].p = 1; t[x].r = n;").overwritten(), "nothing");
  EXPECT_EQ(on_line("((global Triple*)a)[i] = ((global Triple*)b)[i];").overwritten(), "0..3072");
  EXPECT_EQ(on_line("vstore3((int3)(x), i, a);").overwritten(), "0..3072");
  EXPECT_EQ(on_line("((global int4*)a)[i] = x;").overwritten(), "0..4096");
  EXPECT_EQ(on_line("if (x < n) { a[x] = 1; a[n + x] = 2; }").overwritten(), "0..2000");
  EXPECT_EQ(on_line("(n > 5 ? a : b)[i] = 1;").overwritten(), "0..1024");
  EXPECT_EQ(on_line("(n < 5 ? a : b)[i] = 1;").patterns(), "never");
}

TEST(Sweeps, GiveEachSlabItsRowsAndPlanes) {
  const std::string border = "int j = y * n + x; if (x == 0 || y == 0 || x == n - 1 || y == n - 1) ";
  EXPECT_EQ(on_square(border + "a[j] = b[j]; else a[j] = b[j - 1] + b[j + n];").slab(1, 7), "writes 700..800");
  EXPECT_EQ(on_square(border + "b[j] = a[j]; else b[j] = a[j - 1] + a[j + 1] + a[j - n] + a[j + n];").slab(1, 7),
            "reads 600..899");
  EXPECT_EQ(on_square("a[y * n + x] = 1;").slab(0, 7), "may write 7..9908");
  EXPECT_EQ(on_line("a[i] += 1;").slab(0, 7), "writes 7..8; reads 7..8");
  const Analysed planes = on_line("if (x < n) for (int c = 0; c < n / 400; ++c) a[c * n + x] = c;");
  EXPECT_EQ(planes.slab(0, 7), "writes 7..8; writes 1007..1008");
  EXPECT_EQ(planes.slab(0, 1010), "writes nothing; writes nothing");
}

TEST(Strays, AreFoundWithTheFirstIndexOutside) {
  EXPECT_EQ(on_line("a[i] = 1;").stray(1000), "1000 at 1000,0");
  EXPECT_EQ(on_line("if (x <= n) a[x] = 1;").stray(1000), "1000 at 1000,0");
  EXPECT_EQ(on_line("b[x] = a[x - 1];").stray(1024), "-1 at 0,0");
  EXPECT_EQ(on_square("b[0] = a[min(y + 1, n) * n + x];").stray(10'000), "10000 at 0,99");
  EXPECT_EQ(on_line("for (int k = 0; k <= n; ++k) a[k] = x;").stray(1000), "1000 at 0,0");
  EXPECT_EQ(on_line("if (x < n) a[x + get_local_id(1)] = 1;").stray(900), "900 at 900,0");
  EXPECT_EQ(on_line("((global Triple*)a)[x].r = 1;").stray(3000), "1000 at 1000,0");
}

TEST(Strays, AreNotClaimedOfAccessesThatOnlyMightHappen) {
  for (const char* body : {"if (x < n) a[x] = 1;", "if (b[i]) a[i] = 1;", "a[b[i]] = 1;", "a[x % n] = 1;",
                           "if (x * x < n * n) a[x] = 1;", "if (x * 0.5f < 100) a[x] = 1;",
                           "for (int k = 0; b[k] != 0; ++k) a[k] = 1;", "if (x == 3 || x == n - 1) a[x] = 1;"}) {
    EXPECT_EQ(on_line(body).stray(1000), "none") << body;
  }
}

TEST(Facts, TellWhetherWorkItemsCommunicate) {
  EXPECT_FALSE(on_line("local int t; atomic_inc(&t); barrier(CLK_GLOBAL_MEM_FENCE); a[i] = t;").facts().communicates());
  for (const char* body : {"atomic_inc(a);", "((volatile global int*)a)[i] = 1;", "printf(\"%d\", x);",
                           "a[i] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE);"}) {
    EXPECT_TRUE(on_line(body).facts().communicates()) << body;
  }
}

}  // namespace
}  // namespace tandem::tests

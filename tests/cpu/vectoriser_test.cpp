// Kernels whose answers are worked out on the host, and what the report says was done with them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "tests/cpu/cpu_kernel.hpp"

namespace tandem::tests {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Mode {
  std::string architecture;
  bool unvectorised;
};

std::vector<Mode> all_modes() {
  std::vector<Mode> modes{{"x86-64", true}};
  for (const std::string& architecture : runnable_architectures()) {
    modes.push_back({architecture, false});
  }
  return modes;
}

class Vectoriser : public testing::TestWithParam<Mode> {
 protected:
  static constexpr std::uint32_t words = 4096;

  /// Runs `body` as a kernel with the parameters `out`, `in` (which counts up from 0) and `n`, the first global size.
  void run(const std::string& body, kernels::Extent global, kernels::Extent group = {1, 1, 1}) {
    const auto kernel =
        portable_kernel("kernel void test(global int* out, global const int* in, int n) {" + body + "}");
    const kernels::Geometry geometry{.global_size = global, .group_size = group, .dimensions = 3};
    kernels::Target target;
    target.set_architecture(GetParam().architecture);
    target.set_unvectorised(GetParam().unvectorised);
    const CpuKernel code(kernel, target, promises_for(kernel, geometry, false));
    std::iota(in_.words().begin(), in_.words().end(), 0);
    code.run(geometry, {address_of(out_), address_of(in_), global[0]});
    report_ = code.report();
  }

  template <typename Expected>
  void expect_output(int count, Expected expected) {
    std::vector<std::uint32_t> all(words);
    for (int index = 0; index < count; ++index) {
      all[index] = expected(index);
    }
    EXPECT_EQ(out_.copy(), all) << report_;
  }

  void expect_dense_vectors(const std::string& detail = "") {
    if (!GetParam().unvectorised) {
      EXPECT_THAT(report_, testing::AllOf(Not(HasSubstr("scalar")), HasSubstr(" 0 gathers"), HasSubstr(detail)));
    }
  }

  std::string report_;

 private:
  FencedWords out_{words};
  FencedWords in_{words};
};

TEST_P(Vectoriser, LanesBeyondTheRangeTouchNothing) {
  run("int i = get_global_id(0); out[i] = in[4096 - n + i];", {37, 1, 1});
  expect_output(37, [](int i) { return 4096 - 37 + i; });
  expect_dense_vectors();
}

TEST_P(Vectoriser, AnIndexThatWrapsInASwitchedOffLaneIsHarmless) {
  run("uint i = get_global_id(0); if (i > 0) out[i - 1] = in[i - 1] + 5;", {100, 1, 1});
  expect_output(99, [](int i) { return i + 5; });
  expect_dense_vectors();
}

TEST_P(Vectoriser, ClampedIndicesAreDenseAwayFromTheEdges) {
  run("int i = get_global_id(0); out[i] = in[max(i - 2, 0)] + in[min(i + 3, n - 1)];", {301, 1, 1});
  expect_output(301, [](int i) { return std::max(i - 2, 0) + std::min(i + 3, 300); });
  expect_dense_vectors();
}

TEST_P(Vectoriser, FieldsOfAStructNeedNoGather) {
  run("int i = get_global_id(0); ((global int4*)out)[i] = ((global const int4*)in)[i].wzyx * 3;", {77, 1, 1});
  expect_output(77 * 4, [](int i) { return (i ^ 3) * 3; });
  expect_dense_vectors();
}

TEST_P(Vectoriser, AKernelMayFillTheVectorsItself) {
  run("int i = get_global_id(0); vstore16(vload16(i, in) * vload16(0, in), i, out);", {21, 1, 1});
  expect_output(21 * 16, [](int i) { return i * (i % 16); });
}

TEST_P(Vectoriser, WorkItemsWithTheirOwnVectorsAreInterleaved) {
  run("int i = get_global_id(0); if (i >= n - 2) return; int16 v = vload16(i, in);"
      "for (int k = 0; k < n; ++k) v = (v * 3 + k) & 1023; vstore16(v, i, out);",
      {43, 1, 1});
  expect_output(41 * 16, [](int v) {
    for (int k = 0; k < 43; ++k) {
      v = ((v * 3) + k) & 1023;
    }
    return v;
  });
  EXPECT_EQ(report_.find("work-items at once") == std::string::npos, GetParam().unvectorised) << report_;
}

TEST_P(Vectoriser, FieldsThatAreTreatedAlikeKeepTheirPlaces) {
  run("int i = get_global_id(0); int4 v = vload4(i, in), sum = 0;"
      "for (int k = 0; k < n; ++k) sum += v * in[k]; vstore4(sum + vload4(i * 7 % 500, in), i, out);",
      {70, 1, 1});
  expect_output(70 * 4, [](int i) { return (i * (69 * 70 / 2)) + (i / 4 * 7 % 500 * 4) + (i % 4); });
}

TEST_P(Vectoriser, SmallTablesNeedNoGather) {
  run("int i = get_global_id(0); out[i] = in[100 + (in[i] * 5 & 15)] + ((global const uchar*)in)[in[i] * 3 & 63];",
      {300, 1, 1});
  expect_output(300, [](int i) { return 100 + (i * 5 & 15) + (i % 4 == 0 ? (i * 3 & 63) / 4 : 0); });
  if (GetParam().architecture != "x86-64") {
    expect_dense_vectors();
  }
}

TEST_P(Vectoriser, ATableMayBeShorterThanItsIndicesAllow) {
  run("int i = get_global_id(0); out[i] = (in + 4093)[(uint)in[i] / n * 2 & 31];", {200, 1, 1});
  expect_output(200, [](int /*i*/) { return 4093; });
}

TEST_P(Vectoriser, MinimaAndMaximaSkipQuietAndSignallingNans) {
  run("int i = get_global_id(0); float nan = as_float(0x7f800001 + (in[i] << 22 & 0x400000)), x = in[i];"
      "double wide = as_double(0x7ff0000000000001 + ((long)(in[i] & 1) << 51));"
      "out[i] = fmin(nan, x) + fmax(x, nan) + fmax(fmin(wide, (double)x), wide) + isnan(fmin(nan, -nan)) + fmin(x, 9);",
      {100, 1, 1});
  expect_output(100, [](int i) { return (3 * i) + 1 + std::min(i, 9); });
}

TEST_P(Vectoriser, AVolatileIndexCostsNothing) {
  run("volatile int i = get_global_id(0); out[i] = in[i] + i;", {100, 1, 1});
  expect_output(100, [](int i) { return 2 * i; });
  expect_dense_vectors(" 0 steps done lane by lane");
}

TEST_P(Vectoriser, LanesFollowTheContiguousDimension) {
  run("int i = get_global_id(0) * 50 + get_global_id(1); out[i] = in[i] + 1;", {3, 50, 1});
  expect_output(150, [](int i) { return i + 1; });
  expect_dense_vectors("dimension 1");
}

TEST_P(Vectoriser, EachLaneLeavesALoopWithItsOwnValues) {
  run("int v = get_global_id(0) + 1, steps = 0; while (v != 1) { v = v % 2 ? 3 * v + 1 : v / 2; ++steps; }"
      "out[get_global_id(0)] = steps;",
      {200, 1, 1});
  expect_output(200, [](int i) {
    int steps = 0;
    for (int v = i + 1; v != 1; v = v % 2 != 0 ? (3 * v) + 1 : v / 2) {
      ++steps;
    }
    return steps;
  });
}

TEST_P(Vectoriser, OneBranchMayLeadToBothEntriesOfALoop) {
  run("int i = get_global_id(0), k = 0, sum = 0; if (in[i] & 1) goto odd;"
      "even: out[i] = sum += k * 3; if (in[i + k] & 4) sum ^= in[k]; goto next;"
      "odd: for (int j = 0; j < n % 7; ++j) sum += in[j] * k;"
      "next: if (++k < 5) { if (in[i + k] & 2) goto even; goto odd; } out[i] = sum;",
      {100, 1, 1});
  expect_output(100, [](int i) {
    int sum = 0;
    for (int k = 0; k < 5; ++k) {
      const bool even = k == 0 ? i % 2 == 0 : ((i + k) & 2) != 0;
      sum = even ? (sum + (k * 3)) ^ (((i + k) & 4) != 0 ? k : 0) : sum + k;
    }
    return sum;
  });
}

TEST_P(Vectoriser, PointersWithOneBaseCanBeCompared) {
  run("int i = get_global_id(0); global const int *p = in + i, *most = p;"
      "while (++p != in + 3 * i + 1) if (*p > *most) most = p; out[i] = *most + (most - in);",
      {70, 1, 1});
  expect_output(70, [](int i) { return 6 * i; });
}

TEST_P(Vectoriser, RowsOfAMatrixProductShareLoads) {
  run("int x = get_global_id(0), y = get_global_id(1), sum = 0;"
      "for (int k = 0; k < n; ++k) sum += in[y * n + k] * in[k * n + x]; out[y * n + x] = sum;",
      {61, 19, 1});
  expect_output(61 * 19, [](int i) {
    int sum = 0;
    for (int k = 0; k < 61; ++k) {
      sum += ((i / 61 * 61) + k) * ((k * 61) + (i % 61));
    }
    return sum;
  });
  expect_dense_vectors("rows at once");
}

TEST_P(Vectoriser, PrivateArraysAreEachWorkItemsOwn) {
  run("int i = get_global_id(0), own[300]; for (int k = 0; k < n; ++k) own[k] = i * k;"
      "int sum = 0; for (int k = 0; k < n; ++k) sum += own[n - 1 - k]; out[i] = sum;",
      {90, 1, 1});
  expect_output(90, [](int i) { return i * (89 * 90 / 2); });
  expect_dense_vectors();
}

TEST_P(Vectoriser, BarriersInALoopScanEachGroup) {
  run("local int sums[48]; int l = get_local_id(0); sums[l] = in[get_global_id(0)];"
      "for (int s = 1; s < n; s *= 2) { barrier(CLK_LOCAL_MEM_FENCE); int left = l >= s ? sums[l - s] : 0;"
      "barrier(CLK_LOCAL_MEM_FENCE); sums[l] += left; } out[get_global_id(0)] = sums[l];",
      {144, 1, 1}, {48, 1, 1});
  expect_output(144, [](int i) { return (i + (i / 48 * 48)) * ((i % 48) + 1) / 2; });
  expect_dense_vectors();
}

TEST_P(Vectoriser, AHalvingLoopIsTheSameForTheWholeGroup) {
  run("local int sums[48]; int l = get_local_id(0); sums[l] = in[get_global_id(0)];"
      "for (int live = 48; live > 1; live = (live + 1) / 2) { barrier(CLK_LOCAL_MEM_FENCE);"
      "if (l < live / 2) sums[l] += sums[l + (live + 1) / 2]; } if (l == 0) out[get_group_id(0)] = sums[0];",
      {144, 1, 1}, {48, 1, 1});
  expect_output(3, [](int group) { return (48 * 48 * group) + (47 * 48 / 2); });
  expect_dense_vectors();
}

TEST_P(Vectoriser, AWaveFinishesASumThroughVolatileLocalMemory) {
  if (GetParam().unvectorised) {
    GTEST_SKIP() << "work-items take turns";
  }
  run("local int sums[128]; int l = get_local_id(0); sums[l] = in[get_global_id(0)]; barrier(CLK_LOCAL_MEM_FENCE);"
      "if (l < 64) sums[l] += sums[l + 64]; barrier(CLK_LOCAL_MEM_FENCE); volatile local int* wave = sums;"
      "if (l < 32) { wave[l] += wave[l + 32]; wave[l] += wave[l + 16]; if (l < 8) wave[l] += wave[l + 8];"
      "for (int s = 4; s > 0; s /= 2) wave[l] += wave[l + s]; } if (l == 0) out[get_group_id(0)] = sums[0];",
      {384, 1, 1}, {128, 1, 1});
  expect_output(3, [](int group) { return (128 * 128 * group) + (127 * 128 / 2); });
}

TEST_P(Vectoriser, EachWaveScansThroughVolatileLocalMemory) {
  if (GetParam().unvectorised) {
    GTEST_SKIP() << "work-items take turns";
  }
  run("local int memory[128]; volatile __attribute__((opencl_generic)) int* sums = memory;"
      "int l = get_local_id(0) + 16 * get_local_id(1), at = 2 * l - l % 32 + 32;"
      "sums[at - 32] = 0; sums[at] = in[l]; for (int s = 1; s < 32; s *= 2) sums[at] += sums[at - s];"
      "out[l] = sums[at];",
      {16, 4, 1}, {16, 4, 1});
  expect_output(64, [](int i) { return (i + (i / 32 * 32)) * ((i % 32) + 1) / 2; });
}

TEST_P(Vectoriser, AFlatIdThatIsTakenApartKeepsItsStride) {
  run("int id = get_local_id(0) + 8 * get_local_id(1); out[id / 16 * 16 + id % 16] = in[id / 32 * 100 + id % 32];",
      {8, 16, 1}, {8, 16, 1});
  expect_output(128, [](int i) { return (i / 32 * 100) + (i % 32); });
  expect_dense_vectors();
}

TEST_P(Vectoriser, WorkItemsThatReturnEarlyDoNotHoldUpABarrier) {
  run("local int seen[32]; int l = get_local_id(0), i = get_global_id(0); if (i >= n - 5) return; seen[l] = in[i];"
      "barrier(CLK_LOCAL_MEM_FENCE); out[i] = seen[l / 2];",
      {64, 1, 1}, {32, 1, 1});
  expect_output(59, [](int i) { return (i / 32 * 32) + (i % 32 / 2); });
}

TEST_P(Vectoriser, WorkItemsCanTakeTurnsAtALock) {
  run("int sum = 0; for (int k = 0; k < n; ++k) for (int j = 0; j < n; ++j) sum += in[get_global_id(0) + j] & k & 1;"
      "while (atomic_cmpxchg(&out[1], 0, 1) != 0) {} ((volatile global int*)out)[0] += sum; atomic_xchg(&out[1], 0);",
      {40, 1, 1});
  expect_output(1, [](int /*i*/) { return 40 * 20 * 20; });
}

TEST_P(Vectoriser, DivisionIsExactAndSafeInSwitchedOffLanes) {
  run("int i = get_global_id(0); if (i % 7) out[i] = (INT_MAX - in[i]) / (i % 7) + (long)in[i] % (i % 7);",
      {500, 1, 1});
  expect_output(500, [](int i) { return i % 7 != 0 ? ((INT32_MAX - i) / (i % 7)) + (i % (i % 7)) : 0; });
}

INSTANTIATE_TEST_SUITE_P(Levels, Vectoriser, testing::ValuesIn(all_modes()), [](const auto& mode) {
  return mode.param.unvectorised ? "oracle" : std::to_string(mode.index);
});

}  // namespace
}  // namespace tandem::tests

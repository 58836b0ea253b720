#include "kernels/library/library.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <array>
#include <climits>
#include <cmath>
#include <complex>
#include <sstream>

#include "tests/kernels/harness.hpp"
#include "wire/opencl_c.hpp"

namespace tandem::kernels::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Library, DefinesEveryBuiltInOfWhatIsAdvertised) {
  // Where there are generic pointers, programs see C11's atomics on those alone.
  const llvm::Regex not_offered("ocl_image|AS[13]VU7_Atomic");
  for (const char* version : {"1.2", "3.0"}) {
    std::istringstream symbols(
        output_of(fmt::format("{} -cc1 -triple spir64 -xcl -cl-std=CL{} -isystem {} "
                              "-cl-ext=-all,+{},+{},+__opencl_c_images -ast-dump=json - | "
                              "grep -o '\"_Z.*\"' | tr -d '\"'",
                              TANDEM_DEVICE_CLANG, version, TANDEM_CLANG_HEADERS,
                              fmt::join(wire::opencl_c_extensions, ",+"), fmt::join(wire::opencl_c_features, ",+")),
                  "#include <opencl-c.h>"));
    std::vector<std::string> missing;
    int count = 0;
    for (std::string symbol; symbols >> symbol; ++count) {
      if (!not_offered.match(symbol) && !library_defines(symbol)) {
        missing.push_back(symbol);
      }
    }
    EXPECT_GT(count, 8000);
    EXPECT_THAT(missing, IsEmpty());
  }
}

TEST(Library, VectorsGiveWhatScalarsGive) {
  std::array<int, 1> differences{-1};
  Runnable(extract(opencl(R"(
    #define CHECK(f) for (int i = 0; i < 16; ++i) wrong += f(v)[i] != f(v[i]) || f(v.s012)[i % 3] != f(v[i % 3]);
    float16 cosine_of(float16 x) { float16 c; sincos(x, &c); return c; }
    kernel void compare(global int* differences, float step) {
      float16 v = step * (float16)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
      int wrong = any(cosine_of(v) != cos(v)) + (pow(v, v + 1).s5 != pow(v.s5, v.s5 + 1));
      CHECK(exp) CHECK(log) CHECK(native_rsqrt)
      *differences = wrong;
    })")))
      .run(1, differences.data(), 0.7F);
  EXPECT_EQ(differences[0], 0);
}

TEST(Library, SaturatingConversionsClampAndTakeNanToZero) {
  const std::array<float, 6> inputs{NAN, -1e30F, -2.5F, 2.5F, 254.6F, INFINITY};
  std::array<std::array<long, 4>, 6> results{};
  const Runnable convert(extract(opencl(R"(
    kernel void convert(global long* out, global float* in) {
      float x = in[get_global_id(0)];
      vstore4((long4)(convert_uchar_sat(x), convert_uchar4_sat_rte((float4)x).z, convert_int_sat_rtn(x),
                      convert_long_sat_rtp((double)x)), get_global_id(0), out);
    })")));
  convert.run(inputs.size(), results.data(), inputs.data());
  EXPECT_THAT(results, ElementsAre(ElementsAre(0, 0, 0, 0), ElementsAre(0, 0, INT_MIN, LONG_MIN),
                                   ElementsAre(0, 0, -3, -2), ElementsAre(2, 2, 2, 3), ElementsAre(254, 255, 254, 255),
                                   ElementsAre(255, 255, INT_MAX, LONG_MAX)));
}

TEST(Library, AtomicsUpdateMemoryWithDeviceScope) {
  const PortableKernel kernel = extract(opencl(R"(
    kernel void update(global int* a, global ulong* b) {
      int i = get_global_id(0);
      atomic_inc(a); atomic_dec(a + 1); atomic_min(a + 2, -i); atomic_max((global uint*)a + 3, -i);
      atomic_cmpxchg(a + 4, i, i + 1); atomic_xor(a + 5, i); atom_add(b, 1UL << 32);
    })"));
  std::array<int, 6> small{};
  std::uint64_t large = 0;
  Runnable(kernel).run(7, small.data(), &large);
  EXPECT_THAT(small, ElementsAre(7, -7, -6, -1, 7, 7));
  EXPECT_EQ(large, 7UL << 32);
  EXPECT_THAT(text_of(kernel), HasSubstr("syncscope(\"device\") monotonic"));
}

TEST(Library, AGroupIsAScopeOnlyWhereDevicesKeepToTheLaunchsGroups) {
  const auto adding = [](const char* id) {
    return text_of(extract(opencl(R"(
      kernel void add(global atomic_int* a) {
        atomic_fetch_add_explicit(a, ID(0), memory_order_relaxed, memory_scope_work_group);
      })",
                                  {"-cl-std=CL3.0", std::string("-DID=") + id})));
  };
  EXPECT_THAT(adding("get_local_id"), HasSubstr("syncscope(\"workgroup\")"));
  EXPECT_THAT(adding("get_global_id"), HasSubstr("syncscope(\"device\")"));
}

TEST(Library, OnlyNativeDivisionIsApproximate) {
  const auto dividing = [](const std::string& function) {
    return text_of(extract(opencl("kernel void k(global float* a) { *a = " + function + "(a[0], a[1]); }")));
  };
  EXPECT_THAT(dividing("native_divide"), HasSubstr("fdiv afn float"));
  EXPECT_THAT(dividing("half_divide"), HasSubstr("fdiv float"));
}

TEST(Library, BuiltInsTakePointersToEveryAddressSpace) {
  for (const char* standard : {"-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0"}) {
    std::array<float, 4> results{};
    Runnable(extract(opencl(R"(
      constant float table[] = {1.25f, 2.5f, 3, 4};
      kernel void split(global float* out, int zero) {
        float2 pair = vload2(zero, table);
        int exponent;
        out[0] = fract(pair.x, out + 1);
        vstore2((float2)(frexp(pair.y, &exponent), exponent), 1, out);
      })",
                            {standard})))
        .run(1, results.data(), 0);
    EXPECT_THAT(results, ElementsAre(0.25, 1, 0.625, 2)) << standard;
  }
}

TEST(Library, CMathsComesFromTheLibraryAsCallsOrAsIntrinsics) {
  for (const char* flags : {"-fmath-errno", "-fno-math-errno"}) {
    const PortableKernel kernel = extract(sycl(R"(
      #include <cmath>
      void host(double* out, float x) {
        launch([=] {
          int exponent;
          float whole;
          out[0] = std::exp(x) + std::sin(double(x)) + std::pow(x, 1.5f) + std::atan2(x, 2.0f);
          out[1] = std::fmod(x, 2.0f) + std::ldexp(x, 2) + std::lround(x) + __builtin_powif(x, int(x));
          out[2] = std::frexp(x, &exponent) + std::modf(x, &whole);
          out[3] = exponent + whole;
        });
      })",
                                               flags));
    EXPECT_THAT(text_of(kernel),
                ::testing::Not(::testing::ContainsRegex("llvm.(exp|sin|pow|frexp|ldexp|lround)|frem")));
    std::array<double, 4> results{};
    Runnable(kernel).run(1, results.data(), 2.5F);
    EXPECT_NEAR(results[0], std::exp(2.5) + std::sin(2.5) + std::pow(2.5, 1.5) + std::atan2(2.5, 2), 1e-5);
    EXPECT_NEAR(results[1], 0.5 + 10 + 3 + 6.25, 1e-5);
    EXPECT_EQ(results[2], 0.625 + 0.5);
    EXPECT_EQ(results[3], 4);
  }
}

#define COMPLEX_RESULTS                                                                                             \
  a *b, a / b, b / a, abs(a), arg(a), exp(a), log(a), sqrt(a), sqrt(b), pow(a, b), sin(a), cos(a), tan(a), sinh(a), \
      cosh(a), tanh(a)
#define QUOTED(...) #__VA_ARGS__
#define EXPANDED_AND_QUOTED(...) QUOTED(__VA_ARGS__)

TEST(Library, StandardComplexNumbersAgreeWithTheHosts) {
  using Complex = std::complex<float>;
  const Complex a(-0.75, 1.25);
  const Complex b(2, -0.5);
  const std::vector<Complex> expected{COMPLEX_RESULTS};
  std::vector<Complex> results(expected.size() + 1);
  Runnable(extract(sycl(R"(
    #include <complex>
    using Complex = std::complex<float>;
    void host(Complex* out, Complex a, Complex b) {
      launch([out, a, b] {
        const Complex all[] = {)" EXPANDED_AND_QUOTED(COMPLEX_RESULTS) R"(, Complex(INFINITY, NAN) * a};
        __builtin_memcpy(out, all, sizeof all);
      });
    })")))
      .run(1, results.data(), a, b);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_LT(abs(results[i] - expected[i]), 1e-5) << i;
  }
  EXPECT_TRUE(std::isinf(results.back().real()));
}

}  // namespace
}  // namespace tandem::kernels::testing

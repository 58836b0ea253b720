#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <climits>
#include <random>

#include "kernels/frontend/display_name.hpp"
#include "kernels/frontend/frontend.hpp"
#include "tests/kernels/harness.hpp"

namespace tandem::kernels::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// Such as "0:r 8:w anywhere:r".
std::string accesses_of(const PortableKernel& kernel) {
  const KernelFacts& facts = kernel.facts();
  const auto mode = [](bool reads, bool writes) { return std::string(reads ? "r" : "") + (writes ? "w" : ""); };
  std::string text;
  for (const PointerArgument& pointer : facts.pointers()) {
    text += fmt::format("{}:{} ", pointer.offset(), mode(pointer.reads(), pointer.writes()));
  }
  return text + "anywhere:" + mode(facts.reads_anywhere(), facts.writes_anywhere());
}

std::string accesses_of_body(const std::string& body) {
  return accesses_of(
      extract(opencl("typedef struct { int a[50]; } Block;"
                     "kernel void k(global int* a, global int* b, global int* c, int n) {" +
                     body + "}")));
}

TEST(Facts, FollowPointersToTheirArguments) {
  EXPECT_EQ(accesses_of_body("a[n] = b[n];"), "0:w 8:r anywhere:");
  EXPECT_EQ(accesses_of_body("*(n ? a : b) = *c;"), "0:w 8:w 16:r anywhere:");
  EXPECT_EQ(accesses_of_body("atomic_inc(c);"), "16:rw anywhere:");
  EXPECT_EQ(accesses_of_body("*(global Block*)a = *(global Block*)c;"), "0:w 16:r anywhere:");
  EXPECT_EQ(accesses_of_body("while (n--) { *a = b[1]; global int* t = a; a = b + 1; b = t; }"), "0:rw 8:rw anywhere:");
  EXPECT_EQ(accesses_of_body("int own[9] = {1}; own[n] = 2; *a = own[*b];"), "0:w 8:r anywhere:");
}

TEST(Facts, PointersOfUnknownOriginReachThoseThatEscape) {
  EXPECT_EQ(accesses_of_body("*(global int*)((ulong)a ^ n) = *b;"), "0:w 8:r anywhere:w");
  EXPECT_EQ(accesses_of_body("global int* all[] = {a, b, a, b}; *c = *all[n];"), "0:r 8:r 16:w anywhere:r");
}

TEST(Facts, ListIntegersAndWhetherGroupsAreObserved) {
  const KernelFacts facts = extract(opencl(R"(
    kernel void scale(global float* a, short n, float s, long unused, long m) { a[get_global_id(1) * n + m] *= s; })"))
                                .facts();
  ASSERT_EQ(facts.integers_size(), 2);
  EXPECT_THAT((std::array{facts.integers(0).offset(), facts.integers(0).bytes(), facts.integers(1).offset()}),
              ElementsAre(8, 2, 24));
  EXPECT_EQ(facts.display_name(), "scale");
  EXPECT_EQ(facts.argument_bytes(), 32);
  EXPECT_FALSE(facts.observes_groups());
  for (const char* body : {"*a = get_local_id(0);", "*a = get_num_groups(*a);", "barrier(0);", "*a = *l;",
                           "local int own[4]; own[*a] = 1; *a = own[0];"}) {
    const std::string text = fmt::format("kernel void k(global int* a, local int* l) {{ {} }}", body);
    EXPECT_TRUE(extract(opencl(text)).facts().observes_groups()) << body;
  }
}

/// Each statement's effect on the three pointers is known, so the facts must be exactly their union.
TEST(Facts, MatchRandomKernels) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    std::string body;
    std::array<bool, 3> reads{};
    std::array<bool, 3> writes{};
    const auto pointer = [&](std::array<bool, 3>& marks, int statement) {
      const unsigned first = random() % 3;
      const unsigned second = random() % 3;
      marks.at(first) = marks.at(second) = true;
      return fmt::format("((volatile global int*)(n & {} ? {:c} : {:c} + n))", 1 << statement, 'a' + first,
                         'a' + second);
    };
    for (int statement = 0; statement <= round % 3; ++statement) {
      const std::string target = pointer(writes, 2 * statement);
      body += fmt::format("for (int i = 0; i < n; ++i) {}[i] = {}[i];", target, pointer(reads, 2 * statement + 1));
    }
    std::string expected;
    for (int i = 0; i < 3; ++i) {
      if (reads.at(i) || writes.at(i)) {
        expected += fmt::format("{}:{}{} ", 8 * i, reads.at(i) ? "r" : "", writes.at(i) ? "w" : "");
      }
    }
    ASSERT_EQ(accesses_of_body(body), expected + "anywhere:") << body;
  }
}

TEST(Closures, AreReadInPlaceWithGlobalPointersEvenBesideIndexedArrays) {
  const PortableKernel kernel = extract(sycl(R"(
    struct Lookup {
      int* out; const int* in; int table[4];
      void operator()() const { const Lookup copy = *this; copy.out[item()] = copy.table[in[item()]]; }
    };
    void host(Lookup lookup) { launch(lookup); })"));
  EXPECT_EQ(kernel.facts().display_name(), "Lookup");
  EXPECT_EQ(accesses_of(kernel), "0:w 8:r anywhere:");
  EXPECT_THAT(text_of(kernel), AllOf(Not(HasSubstr("alloca")), Not(HasSubstr("addrspace(4)"))));
  std::array<int, 2> out{};
  const std::array in{3, 1};
  Runnable(kernel).run(2, out.data(), in.data(), std::array{10, 11, 12, 13});
  EXPECT_THAT(out, ElementsAre(13, 11));
}

TEST(Closures, SmallLoopsDoNotHideTheOriginOfPointers) {
  const PortableKernel kernel = extract(sycl(R"(
    struct View { int* data; long shape[2][2]; };
    void host(View given) {
      launch([=] {
        View view = given;
        for (auto& row : view.shape) for (long& size : row) size *= 2;
        view.data[view.shape[1][0]] = view.shape[0][1];
      });
    })"));
  EXPECT_EQ(accesses_of(kernel), "0:w anywhere:");
  EXPECT_THAT(text_of(kernel), Not(HasSubstr("alloca")));
  std::array<int, 3> out{};
  Runnable(kernel).run(1, out.data(), std::array<long, 4>{9, 4, 1, 9});
  EXPECT_THAT(out, ElementsAre(0, 0, 8));
}

TEST(Closures, AreNamedAsTheirAuthorWouldNameThem) {
  const BuiltProgram program = build_program(sycl(R"(
    namespace sycl::detail {
    struct Unnamed;
    template <typename Name, typename F, int> struct Wrapper { F f; void operator()() const { f(); } };
    }
    template <typename Name = sycl::detail::Unnamed, typename F> void submit(F f) {
      launch(sycl::detail::Wrapper<Name, F, 1>{f});
    }
    template <typename, int> struct Blur;
    namespace { struct Pipeline { void run(int*) { [] { submit([] {}); }(); } }; }
    void host() { submit<Blur<float, 2>>([] {}); submit<class Local>([] {}); Pipeline().run(nullptr); })"));
  std::vector<std::string> names;
  for (const v1::KernelSignature& kernel : program.kernels()) {
    names.push_back(display_name(kernel.name()));
  }
  EXPECT_THAT(names, ::testing::UnorderedElementsAre("Blur<float, 2>", "Local", "lambda in Pipeline::run"));
}

TEST(Closures, ChangedCopiesArePrivateToEachWorkItem) {
  std::array<int, 2> out{};
  Runnable(extract(sycl(R"(
    struct Bump { int* out; int table[2]; void operator()() { ++table[item()]; out[item()] = table[0] * table[1]; } };
    void host(Bump bump) { launch(bump); })")))
      .run(2, out.data(), std::array{2, 5});
  EXPECT_THAT(out, ElementsAre(15, 12));
}

TEST(Closures, PointersPickedAtRunTimeOrChasedMayReachAnything) {
  EXPECT_EQ(accesses_of(extract(sycl(R"(
    struct Pick { int* rows[2]; void operator()() const { *rows[item()] = 1; } };
    void host(Pick pick) { launch(pick); })"))),
            "0:w 8:w anywhere:w");
  EXPECT_THAT(accesses_of(extract(sycl(R"(
    struct Node { Node* next; };
    void host(Node* head, int* length) { launch([=] { for (Node* n = head; n; n = n->next) ++*length; }); })"))),
              "0:r 8:rw anywhere:r");
}

TEST(Closures, MayBeEmptyOrFailAssertions) {
  EXPECT_EQ(accesses_of(extract(sycl("void host() { launch([] {}); }"))), "anywhere:");
  EXPECT_THAT(text_of(extract(sycl(R"(
    #include <array>
    #include <cassert>
    void host(int* a) { launch([=] { assert(*a); *a = std::array{1, 2}.at(*a); }); })"))),
              HasSubstr("llvm.trap"));
}

TEST(Extract, RefusesByNameWhatKernelsCannotDo) {
  const std::pair<const char*, const char*> programs[] = {
      {"int count; void host() { launch([] { ++count; }); }", "'count' is a global or static variable"},
      {"void call(void (*f)()) { f(); } void host(void (*f)()) { launch([=] { call(f); }); }",
       "'call(void (*)())' calls through a function pointer"},
      {"void f(int n) { *(char*)__builtin_alloca(n) = 0; } void host(int n) { launch([=] { f(n); }); }",
       "'f(int)' allocates stack memory"},
      {"void host(int** p) { launch([=] { *p = new int; }); }", "'operator new(unsigned long)' is used by a kernel"},
  };
  for (const auto& [text, message] : programs) {
    EXPECT_THAT(error_of([&] { extract(sycl(text)); }), HasSubstr(message));
  }
  ExtractRequest request;
  request.set_program_bitcode(build_program(opencl("kernel void k() {}")).bitcode());
  request.set_kernel("other");
  EXPECT_EQ(error_of([&] { extract_kernel(request); }), "the program has no kernel named 'other'");
}

TEST(Extract, DivisionNeverTrapsAndIsRightWhereDefined) {
  const Runnable divide(extract(opencl(R"(
    kernel void divide(global int* out, int a, int b) {
      out[0] = a / b; out[1] = a % b; out[2] = (uint)a / b; out[3] = ((int2)a / (int2)(0, b)).y;
    })")));
  for (const int a : {INT_MIN, -7, 0, 7, INT_MAX}) {
    for (const int b : {INT_MIN, -2, -1, 0, 1, 2, INT_MAX}) {
      std::array<int, 4> out{};
      divide.run(1, out.data(), a, b);
      if (b != 0 && (a != INT_MIN || b != -1)) {
        EXPECT_THAT(out, ElementsAre(a / b, a % b, static_cast<unsigned>(a) / b, a / b));
      }
    }
  }
}

TEST(Extract, ContractionAppearsOnlyAsMultiplyAdd) {
  const std::string text = "kernel void k(global float* a) { a[0] = a[3] - a[1] * a[2]; }";
  EXPECT_THAT(text_of(extract(opencl(text))), HasSubstr("llvm.fmuladd"));
  EXPECT_THAT(text_of(extract(opencl("#pragma OPENCL FP_CONTRACT OFF\n" + text))), Not(HasSubstr("llvm.fmuladd")));
  const PortableKernel relaxed =
      extract(sycl("void host(float* a) { launch([=] { float p = a[1] * a[2]; a[0] = a[3] - p; }); }", "-ffast-math"));
  EXPECT_THAT(text_of(relaxed), AllOf(HasSubstr("llvm.fmuladd"), Not(HasSubstr("contract")), Not(HasSubstr(" fast "))));
  std::array<float, 4> values{0, 2, 3, 10};
  Runnable(relaxed).run(1, values.data());
  EXPECT_EQ(values[0], 4);
}

TEST(Extract, AnIntThatStepsByASizeStaysAnInt) {
  const std::string text = text_of(extract(opencl(R"(
    kernel void k(global int* a, int n) { for (int i = get_global_id(0); i < n; i += get_global_size(0)) a[i] = i; })")));
  EXPECT_THAT(text, AllOf(HasSubstr("phi i32"), Not(HasSubstr("phi i64"))));
}

TEST(Extract, LoadsAreRepeatedAfterABarrierEvenWithRestrict) {
  const std::string text = text_of(extract(opencl(R"(
    kernel void k(global int* restrict a) { a[0] = 1; barrier(CLK_GLOBAL_MEM_FENCE); a[1] = a[0]; })")));
  EXPECT_THAT(text.substr(text.find("call void @__tandem_barrier")), HasSubstr("load i32"));
}

}  // namespace
}  // namespace tandem::kernels::testing

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "kernels/frontend/frontend.hpp"
#include "support/files.hpp"
#include "tests/harness/process.hpp"
#include "tests/kernels/harness.hpp"

namespace tandem::kernels::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

void add_include(v1::ProgramSource& source, const std::string& name, const std::string& content) {
  v1::SourceFile& file = *source.add_includes();
  file.set_name(name);
  file.set_content(content);
}

constexpr const char* store_value = "kernel void k(global int* out) { *out = VALUE; }";

TEST(Build, DescribesParametersAtTheirNaturalAlignment) {
  const BuiltProgram program = build_program(opencl(R"(
    typedef struct { char tag; double weight; } Item;
    __attribute__((reqd_work_group_size(8, 4, 1), vec_type_hint(ushort4)))
    kernel void k(char c, float3 v, global const float* restrict in, local int* scratch, constant int* table,
                  Item item) {
      local short own[10];
      own[c] = 1;
    })"));
  const v1::KernelSignature& kernel = program.kernels().at(0);
  std::vector<std::string> parameters;
  for (const v1::Parameter& parameter : kernel.parameters()) {
    parameters.push_back(fmt::format("{} {} {} {}+{}", parameter.type_name(), parameter.name(),
                                     v1::ParameterKind_Name(parameter.kind()).substr(15), parameter.offset(),
                                     parameter.bytes()));
  }
  EXPECT_THAT(parameters, ElementsAre("char c VALUE 0+1", "float3 v VALUE 16+16", "float* in GLOBAL_POINTER 32+8",
                                      "int* scratch LOCAL_POINTER 40+8", "int* table CONSTANT_POINTER 48+8",
                                      "Item item VALUE 56+16"));
  EXPECT_EQ(kernel.parameters(2).type_qualifiers(), "restrict const");
  EXPECT_EQ(kernel.argument_bytes(), 72);
  EXPECT_EQ(kernel.static_local_bytes(), 20);
  EXPECT_THAT(kernel.required_group_size(), ElementsAre(8, 4, 1));
  EXPECT_EQ(kernel.attributes(), "reqd_work_group_size(8,4,1) vec_type_hint(ushort4)");
}

TEST(Build, LogsNameTheUsersLinesWhateverTheLineEndings) {
  EXPECT_THAT(build_error(opencl("\xEF\xBB\xBFkernel void k() {\r\n\r\n  missing = 1;\r\n}\r\n")),
              AllOf(HasSubstr("program.cl:3:3: error"), HasSubstr("missing")));
  EXPECT_EQ(value_of(opencl(std::string("\xEF\xBB\xBF#define VALUE \\\r\n 7\r\n") + store_value)), 7);
}

TEST(Build, WarningsAreLoggedSilencedOrFatal) {
  const std::string text = "#warning careful\nkernel void k() {}";
  EXPECT_THAT(build_program(opencl(text)).log(), HasSubstr("careful"));
  EXPECT_EQ(build_program(opencl(text, {"-w"})).log(), "");
  EXPECT_THAT(build_error(opencl(text, {"-Werror"})), HasSubstr("careful"));
}

TEST(Build, TakesOnlyListedOptions) {
  EXPECT_EQ(value_of(opencl(store_value, {"-D", "VALUE=A + 1", "-DA=2", "-cl-mad-enable"})), 3);
  EXPECT_EQ(value_of(opencl(store_value, {"-DVALUE=__OPENCL_C_VERSION__"})), 120);
  EXPECT_EQ(value_of(opencl(store_value, {"-DVALUE=__OPENCL_C_VERSION__", "-cl-std=CL3.0"})), 300);
  for (const char* option : {"-load", "-o", "@file", "-cl-std=CLC++", "-include"}) {
    EXPECT_EQ(build_error(opencl("", {option})), fmt::format("unknown build option '{}'", option));
  }
  EXPECT_THAT(build_error(opencl("", {"-I"})), HasSubstr("needs a value"));
}

TEST(Build, AdvertisesOnlyWhatWorks) {
  for (const char* standard : {"-cl-std=CL1.2", "-cl-std=CL3.0"}) {
    EXPECT_EQ(build_error(opencl(R"(
      #if !cl_khr_fp64 || !cl_khr_int64_base_atomics || cl_khr_fp16 || cl_khr_subgroups
      #error wrong extensions
      #elif __opencl_c_images || __IMAGE_SUPPORT__
      #error wrong features
      #endif)",
                                 {standard})),
              "");
  }
}

TEST(Build, SeesOnlyTheFilesSent) {
  v1::ProgramSource source = opencl(std::string("#include <a.h>\n") + store_value, {"-I", "lib"});
  add_include(source, "lib/a.h", "#include \"../b.h\"");
  add_include(source, "b.h", "#define VALUE 5");
  EXPECT_EQ(value_of(source), 5);
  add_include(source, "b.h", "another");
  EXPECT_THAT(build_error(source), HasSubstr("'b.h' is empty or already taken"));

  const test::TemporaryFolder folder;
  const std::string on_disk = folder.path() / "on_disk.h";
  support::replace_file(on_disk, "", 0600, false);
  EXPECT_THAT(build_error(opencl("#include \"" + on_disk + "\"")), HasSubstr("file not found"));
}

TEST(Build, AsksForAllFilesOfOneLevelAtOnceAndOnlyWhereTheyWouldCount) {
  v1::ProgramSource source = opencl("#include <a.h>\n#include \"/b.h\"\n#if 0\n#include <c.h>\n#endif", {"-Ix", "-Iy"});
  const auto missing_files = [&] {
    std::set<std::string> missing;
    EXPECT_THROW(build_program(source, &missing), std::runtime_error);
    return missing;
  };
  EXPECT_THAT(missing_files(), ElementsAre("/b.h", "a.h", "x/a.h", "y/a.h"));
  add_include(source, "x/a.h", "#include \"d.h\"");
  EXPECT_THAT(missing_files(), ElementsAre("/b.h", "a.h", "d.h", "x/d.h", "y/d.h"));
}

TEST(Build, RefusesByNameWhatKernelsCannotDo) {
  const std::pair<const char*, const char*> programs[] = {
      {"kernel void k() { __asm__(\"nop\"); }", "inline assembly"},
      {"__asm__(\"nop\"); kernel void k() {}", "inline assembly"},
      {"int f(int n) { return n ? f(n - 1) : 0; } kernel void k(global int* a) { *a = f(*a); }", "'f' is recursive"},
      {"int absent(int); kernel void k(global int* a) { *a = absent(1); }", "'absent' is used by a kernel"},
      {"kernel void k(image2d_t picture) {}", "type 'image2d_t', which is not supported"},
      {"typedef struct { int a[20000]; } Big; kernel void k(Big big) {}", "limit of 65536 bytes"},
      {"float __tandem_barrier(int); kernel void k() { __tandem_barrier(1); }", "wrong type"},
  };
  for (const auto& [text, message] : programs) {
    EXPECT_THAT(build_error(opencl(text)), HasSubstr(message));
  }
}

TEST(Build, RefusesCallsThatWouldInlineWithoutEnd) {
  std::string text = "void f0(global int* a) { ++*a; }\n";
  for (int level = 1; level < 80; ++level) {
    text += fmt::format("void f{0}(global int* a) {{ f{1}(a); f{1}(a); }}\n", level, level - 1);
  }
  EXPECT_THAT(build_error(opencl(text + "kernel void k(global int* a) { f79(a); }")),
              HasSubstr("2000000 instructions"));
}

TEST(Build, KernelsCallKernelsAndInlineFunctionsAndMayHaveAnyName) {
  EXPECT_EQ(value_of(opencl(R"(
    kernel void other(global int* out, int n);
    inline int twice(int n) { return 2 * n; }
    float expf(float x) { return 100; }
    kernel void tandem_kernel(global int* out) { other(out, twice(4) + expf(0) + exp(0.0f)); }
    kernel void other(global int* out, int n) { *out = n; })")),
            109);
}

TEST(Build, RefusesWhatIsNotDeviceBitcode) {
  v1::ProgramSource source;
  EXPECT_THAT(build_error(source), HasSubstr("unknown program format"));
  source.set_format(v1::PROGRAM_FORMAT_SYCL);
  source.set_content("not bitcode");
  EXPECT_THAT(build_error(source), HasSubstr("cannot read the bitcode"));
  source.set_content(output_of(TANDEM_DEVICE_CLANG " --target=x86_64 -xc -emit-llvm -c - -o -", "int x;"));
  EXPECT_THAT(build_error(source), HasSubstr("x86_64"));
}

TEST(Build, LinksSyclFunctionsFromOtherUnitsInAnyOrder) {
  const std::string declarations = "[[clang::sycl_external]] int a(); [[clang::sycl_external]] int b();";
  v1::ProgramSource source = sycl(declarations + R"(
    static int own() { return 100; }
    void host(int* out) { launch([=] { *out = a() + own(); }); })");
  EXPECT_THAT(error_of([&] { extract(source); }), HasSubstr("'a()' is used by a kernel"));
  add_include(source, "1", sycl(declarations + "static int own() { return 1; } int b() { return own(); }").content());
  add_include(source, "2", sycl(declarations + "int a() { return 10 + b(); }").content());
  EXPECT_EQ(value_of(source), 111);
}

}  // namespace
}  // namespace tandem::kernels::testing

// Programs that do not arrive as one piece of source: objects, libraries, binaries, SPIR and SPIR-V.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <random>

#include "kernels/frontend/frontend.hpp"
#include "support/files.hpp"
#include "tests/kernels/harness.hpp"
#include "wire/program_binary.hpp"

namespace tandem::kernels::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string make(v1::Product product, v1::ProgramSource source) {
  source.set_product(product);
  return build_program(source).binary();
}

v1::ProgramSource holding(v1::ProgramFormat format, const std::string& content) {
  v1::ProgramSource source;
  source.set_format(format);
  source.set_content(content);
  return source;
}

v1::ProgramSource linking(const std::vector<std::string>& inputs) {
  v1::ProgramSource source = holding(v1::PROGRAM_FORMAT_LINK, "");
  source.mutable_inputs()->Add(inputs.begin(), inputs.end());
  return source;
}

std::string object(const std::string& text) { return make(v1::PRODUCT_OBJECT, opencl(text)); }

v1::ProgramSource assembled(const std::string& text, const std::string& version = "1.0") {
  return holding(v1::PROGRAM_FORMAT_SPIRV, output_of("spirv-as --target-env spv" + version + " - -o -", text));
}

void set_constant(v1::ProgramSource& source, std::uint32_t id, const std::string& value) {
  v1::SpecialisationConstant& constant = *source.add_constants();
  constant.set_id(id);
  constant.set_value(value);
}

constexpr const char* caller =
    "int f(void); static int own(void) { return 1; }"
    "kernel void k(global int* out) { *out = f() + own(); }";

TEST(Link, JoinsObjectsAndLibrariesOfAnyOrigin) {
  const std::string spirv = make(v1::PRODUCT_SPIRV, opencl("int g(int n) { return max(n, 100); }"));
  const std::string library =
      make(v1::PRODUCT_LIBRARY,
           linking({object("int g(int); static int own(void) { return 10; } int f(void) { return g(0) + own(); }"),
                    make(v1::PRODUCT_OBJECT, holding(v1::PROGRAM_FORMAT_SPIRV, spirv))}));
  EXPECT_EQ(wire::unpack_binary(library).product, v1::PRODUCT_LIBRARY);
  EXPECT_EQ(value_of(linking({library, object(caller)})), 111);
}

TEST(Link, NamesWhatIsMissingOrDefinedTwice) {
  const std::string f = object("int f(void) { return 0; }");
  EXPECT_THAT(build_error(linking({object(caller)})), HasSubstr("'f' is used by a kernel"));
  EXPECT_THAT(build_error(linking({object("extern constant int c; kernel void k(global int* a) { *a = c; }")})),
              HasSubstr("'c' is used by a kernel"));
  EXPECT_THAT(build_error(linking({f, object(caller), f})), AllOf(HasSubstr("'f'"), HasSubstr("multiply defined")));
  EXPECT_THAT(build_error(linking({})), HasSubstr("nothing to link"));
}

TEST(Binary, HoldsNeitherSourceNorAnythingOfTandemsOwn) {
  const std::string binary = make(v1::PRODUCT_EXECUTABLE, opencl(R"(
    kernel void k(global int* out) { int secret_name = 6; /* secret remark */ out[get_global_id(0)] = secret_name; })",
                                                                 {"-g"}));
  const std::string text = output_of(TANDEM_DEVICE_CLANG " --target=spir64 -w -xir -S -emit-llvm - -o -",
                                     std::string(wire::unpack_binary(binary).bitcode));
  EXPECT_THAT(text, AllOf(HasSubstr("_Z13get_global_idj"), Not(HasSubstr("secret")), Not(HasSubstr("tandem"))));
  EXPECT_EQ(value_of(holding(v1::PROGRAM_FORMAT_BINARY, binary)), 6);
}

TEST(Binary, AnyDamageIsFound) {
  const std::string binary = wire::pack_binary(v1::PRODUCT_OBJECT, "some bitcode");
  EXPECT_EQ(wire::unpack_binary(binary).bitcode, "some bitcode");
  for (std::size_t place = 0; place < binary.size(); ++place) {
    std::string flipped = binary;
    flipped[place] ^= 2;
    EXPECT_THROW(wire::unpack_binary(flipped), std::runtime_error);
    EXPECT_THROW(wire::unpack_binary(binary.substr(0, place)), std::runtime_error);
  }
  EXPECT_THAT(error_of([&] { wire::unpack_binary(std::string(binary).replace(8, 1, "\2")); }), HasSubstr("version 2"));
}

TEST(Spir, KeepsItsOwnManglingEventsAndProperties) {
  v1::ProgramSource source = holding(v1::PROGRAM_FORMAT_BINARY,
                                     output_of(TANDEM_DEVICE_CLANG " --target=spir64 -w -xir -c -emit-llvm - -o -", R"(
    @table = addrspace(2) global [2 x i32] [i32 3, i32 4]
    declare spir_func <2 x i32> @_Z6vload2mPKU3AS2i(i64, ptr addrspace(2))
    declare spir_func i32 @_Z10atomic_addPVU3AS1ii(ptr addrspace(1), i32)
    declare spir_func ptr @_Z21async_work_group_copyPU3AS3iPKU3AS1im9ocl_event(ptr addrspace(3), ptr addrspace(1), i64, ptr)
    define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(3) %tile) {
      %event = call spir_func ptr @_Z21async_work_group_copyPU3AS3iPKU3AS1im9ocl_event(
          ptr addrspace(3) null, ptr addrspace(1) %out, i64 0, ptr null)
      %pair = call spir_func <2 x i32> @_Z6vload2mPKU3AS2i(i64 0, ptr addrspace(2) @table)
      %second = extractelement <2 x i32> %pair, i32 1
      %old = call spir_func i32 @_Z10atomic_addPVU3AS1ii(ptr addrspace(1) %out, i32 %second)
      ret void
    }
    !opencl.kernels = !{!0}
    !0 = !{ptr @k, !1, !2}
    !1 = !{!"kernel_arg_name", !"out", !"tile"}
    !2 = !{!"reqd_work_group_size", i32 1, i32 2, i32 3})"));
  for (const char* option : {"-x", "spir", "-spir-std=1.2"}) {
    source.add_options(option);
  }
  const v1::KernelSignature kernel = build_program(source).kernels().at(0);
  EXPECT_EQ(kernel.parameters(1).name(), "tile");
  EXPECT_THAT(kernel.required_group_size(), ElementsAre(1, 2, 3));
  EXPECT_EQ(value_of(source), 4);
}

TEST(Spir, ItsTypesMayAliasThoseOfTheLibrary) {
  const std::string bitcode = output_of(TANDEM_DEVICE_CLANG " --target=spir64 -w -xir -c -emit-llvm - -o -", R"(
    declare spir_func void @_Z7vstore2Dv2_imPi(<2 x i32>, i64, ptr)
    define spir_kernel void @k(ptr addrspace(1) %out) {
      %own = alloca [64 x i32]
      %index = load i32, ptr addrspace(1) %out
      %offset = zext i32 %index to i64
      call spir_func void @_Z7vstore2Dv2_imPi(<2 x i32> <i32 8, i32 9>, i64 %offset, ptr %own)
      %place = getelementptr i32, ptr %own, i32 %index
      %value = load i32, ptr %place, !tbaa !0
      store i32 %value, ptr addrspace(1) %out
      ret void
    }
    !0 = !{!1, !1, i64 0}
    !1 = !{!"omnipotent char", !2}
    !2 = !{!"Simple C/C++ TBAA"})");
  EXPECT_EQ(value_of(holding(v1::PROGRAM_FORMAT_BINARY, bitcode)), 8);
}

constexpr const char* choosing = R"(
  OpCapability Addresses OpCapability Kernel OpCapability Int64
  OpMemoryModel Physical64 OpenCL
  OpEntryPoint Kernel %k "k"
  OpDecorate %chosen SpecId 7 OpDecorate %number SpecId 9
  %void = OpTypeVoid %bool = OpTypeBool %long = OpTypeInt 64 0
  %pointer = OpTypePointer CrossWorkgroup %long %type = OpTypeFunction %void %pointer
  %own_pointer = OpTypePointer Function %long
  %chosen = OpSpecConstantTrue %bool %number = OpSpecConstant %long 5 %zero = OpConstantNull %long
  %k = OpFunction %void None %type %out = OpFunctionParameter %pointer %start = OpLabel
  %variable = OpVariable %own_pointer Function %number %loaded = OpLoad %long %variable
  %value = OpSelect %long %chosen %loaded %zero
  OpStore %out %value OpReturn OpFunctionEnd)";

TEST(Spirv, SpecialisationConstantsTakeTheLastValueGiven) {
  v1::ProgramSource source = assembled(choosing);
  const auto result = [&] {
    std::int64_t value = -1;
    Runnable(extract(source)).run(1, &value);
    return value;
  };
  EXPECT_EQ(result(), 5);
  set_constant(source, 9, "whatever");
  set_constant(source, 9, std::string("\1\0\0\0\2\0\0\0", 8));
  EXPECT_EQ(result(), 0x2'0000'0001);
  set_constant(source, 7, std::string(1, '\0'));
  EXPECT_EQ(result(), 0);
  set_constant(source, 8, "x");
  EXPECT_THAT(build_error(source), HasSubstr("no specialisation constant 8"));
  set_constant(source, 9, "four");
  EXPECT_THAT(build_error(source), HasSubstr("constant 9 has 8 bytes"));
}

TEST(Spirv, IsValidatedBeforeUse) {
  const auto with = [](const std::string& old_part, const std::string& new_part) {
    std::string text = choosing;
    return assembled(text.replace(text.find(old_part), old_part.size(), new_part));
  };
  EXPECT_THAT(build_error(with("OpStore %out %value", "OpStore %out %chosen")), HasSubstr("is invalid"));
  EXPECT_THAT(build_error(with("Physical64", "Physical32")), HasSubstr("64-bit addresses"));
  EXPECT_THAT(build_error(assembled(choosing, "1.6")), HasSubstr("SPIR-V 1.6"));
  EXPECT_THAT(build_error(holding(v1::PROGRAM_FORMAT_SPIRV, "kernel void k() {}  ")), HasSubstr("no SPIR-V module"));
}

TEST(Spirv, ADamagedModuleBuildsOrGivesAMessage) {
  const v1::ProgramSource whole = assembled(choosing);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 60; ++round) {
    v1::ProgramSource source = whole;
    (*source.mutable_content())[random() % whole.content().size()] ^= static_cast<char>(1 << random() % 8);
    refused += build_error(source).empty() ? 0 : 1;
  }
  EXPECT_GT(refused, 40);
}

TEST(Spirv, TheBenchmarkKernelsCanBeWrittenAndRead) {
  for (const char* file : {"kernels.cl", "pipelines.cl", "batch1.cl"}) {
    const v1::ProgramSource source = opencl(support::read_file(std::filesystem::path(TANDEM_BENCH) / file));
    EXPECT_EQ(build_program(holding(v1::PROGRAM_FORMAT_SPIRV, make(v1::PRODUCT_SPIRV, source))).kernels_size(),
              build_program(source).kernels_size());
  }
}

TEST(Spirv, WhatIsWrittenRunsLikeItsSource) {
  const v1::ProgramSource source = opencl(R"(
    typedef struct { char tag; float weights[3]; } Item;
    constant short table[] = {5, -6, 7};
    inline float4 twice(float4 x) { return x + x; }
    kernel void k(global float* out, global int* count, Item item) {
      const size_t i = get_global_id(0);
      float whole;
      float sum = fract(item.weights[i % 3], &whole) + table[i % 3] + item.tag;
      for (int n = 0; n < i; ++n) sum += twice((float4)(n, 1, 2, 3)).x * hypot(sum, (float)n) / 8;
      double16 wide[2] = {1, 2};
      sum += step(sum, (float3)(1, 9, 20)).y * whole + wide[i % 2].s9;
      switch (i) { case 1: sum = -sum; break; case 2: sum += convert_uchar_sat(-sum); break; }
      out[i] = isnan(sum) ? 0 : sum + whole + clz((uint)i) + min(-1, (int)i) + max(1u, (uint)-i) / 1e9f;
      atomic_add(count, i);
    })");
  const auto results = [](const v1::ProgramSource& program) {
    const struct {
      char tag = 2;
      std::array<float, 3> weights{1.5, 2.25, -3.125};
    } item;
    std::array<float, 5> out{};
    int count = 0;
    Runnable(extract(program)).run(out.size(), out.data(), &count, item);
    return std::pair(out, count);
  };
  const std::string module = make(v1::PRODUCT_SPIRV, source);
  output_of("spirv-val --target-env opencl2.2 -", module);
  EXPECT_EQ(results(holding(v1::PROGRAM_FORMAT_SPIRV, module)), results(source));
}

}  // namespace
}  // namespace tandem::kernels::testing

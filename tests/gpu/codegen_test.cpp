// Code for GPUs, checked as far as it can be without one.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "kernels/gpu/arguments.hpp"
#include "support/files.hpp"
#include "tests/gpu/code_object.hpp"
#include "tests/gpu/comgr.hpp"
#include "tests/harness/compiling.hpp"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

kernels::Target target_named(const std::string& architecture, unsigned code_object_version = 4) {
  kernels::Target target;
  target.set_kind(architecture.starts_with("sm_") ? kernels::TARGET_KIND_PTX : kernels::TARGET_KIND_AMDGPU);
  if (architecture == "spirv64") {
    target.set_kind(kernels::TARGET_KIND_SPIRV);
  }
  target.set_architecture(architecture);
  target.set_translate_addresses(true);
  target.set_amd_code_object_version(code_object_version);
  return target;
}

/// What a first launch usually promises.
kernels::Specialisation usual_promises() {
  kernels::Specialisation promises;
  promises.set_small_ids(true);
  promises.set_distinct_pointers(true);
  for (const unsigned extent : {16, 16, 1}) {
    promises.add_group_size(extent);
  }
  return promises;
}

std::string ptx_of(const std::string& source, const kernels::Specialisation& promises = usual_promises()) {
  return generate(opencl_kernel(source), target_named("sm_90"), promises).binary();
}

CodeObject expect_loadable(const Kernel& kernel, const kernels::Target& target,
                           const kernels::Specialisation& promises) {
  SCOPED_TRACE(kernel->facts().display_name() + " for " + target.architecture());
  const kernels::MachineCode code = generate(kernel, target, promises);
  if (target.kind() == kernels::TARGET_KIND_PTX) {
    EXPECT_THAT(code.binary(), AllOf(HasSubstr(".entry tandem_kernel("), Not(HasSubstr(".func"))));
    return {};
  }
  EXPECT_EQ(elf_image(code.binary().data()).size(), code.binary().size());
  const CodeObject object = read_code_object(code.binary());
  const std::size_t block_bytes =
      code.translation().offset() + sizeof(kernels::TableReference) + 8 * code.translation().pointers().size();
  EXPECT_EQ(object.target, target.architecture());
  EXPECT_EQ(object.version, target.amd_code_object_version());
  EXPECT_THAT(object.undefined_symbols, IsEmpty());
  EXPECT_THAT(object.parameter_bytes, ElementsAre(block_bytes, sizeof(kernels::GpuSlice)));
  EXPECT_THAT(object.hidden_parameters, Not(testing::Contains("hidden_hostcall_buffer")));
  EXPECT_FALSE(object.dynamic_stack);
  if (const std::optional<CodeObject> seen = read_with_comgr(code.binary(), target.architecture())) {
    const auto facts = [](const CodeObject& each) {
      return std::tie(each.target, each.kernel, each.parameter_bytes, each.max_group_size, each.local_bytes,
                      each.scratch_bytes, each.wave_size);
    };
    EXPECT_EQ(facts(*seen), facts(object));
  } else {
    EXPECT_THAT(target.architecture(), testing::AnyOf("gfx942", "gfx1100", "gfx1201"));
  }
  return object;
}

const std::vector<Kernel>& workloads() {
  static const std::vector<Kernel> all =
      kernels_of(v1::PROGRAM_FORMAT_OPENCL_C, support::read_file(SOURCE_FOLDER "/bench/kernels.cl") +
                                                  support::read_file(SOURCE_FOLDER "/bench/pipelines.cl"));
  return all;
}

const std::vector<Kernel>& conformance_kernels() {
  static const std::vector<Kernel> all = [] {
    std::vector<Kernel> found;
    for (const auto& file : std::filesystem::directory_iterator(CONFORMANCE_FOLDER)) {
      if (file.path().extension() == ".bc") {
        std::ranges::copy(kernels_of(v1::PROGRAM_FORMAT_SYCL, support::read_file(file)), std::back_inserter(found));
      }
    }
    return found;
  }();
  return all;
}

/// The workloads that run over two dimensions.
const std::vector<std::string> images{"mandelbrot", "matmul_naive", "matmul_tiled", "convolve",
                                      "blur_rows",  "blur_columns", "gradient",     "jacobi"};

class EveryTarget : public testing::TestWithParam<std::pair<const char*, unsigned>> {
 protected:
  const kernels::Target target_ = target_named(GetParam().first, GetParam().second);
};

TEST_P(EveryTarget, TakesTheWorkloadsWithoutScratchOrHiddenArguments) {
  ASSERT_GE(workloads().size(), 12U);
  for (const Kernel& kernel : workloads()) {
    const CodeObject object = expect_loadable(kernel, target_, usual_promises());
    EXPECT_EQ(object.scratch_bytes, 0U) << kernel->facts().display_name();
    EXPECT_THAT(object.hidden_parameters, IsEmpty()) << kernel->facts().display_name();
  }
}

TEST_P(EveryTarget, TakesTheConformanceKernels) {
  ASSERT_GE(conformance_kernels().size(), 70U);
  for (const Kernel& kernel : conformance_kernels()) {
    expect_loadable(kernel, target_, usual_promises());
  }
}

TEST_P(EveryTarget, TakesPointersOfEverySpaceWithNoPromises) {
  static const Kernel kernel = opencl_kernel(R"(
    constant char* constant names[] = {"zero", "one", "two"};
    typedef struct { local int* near; int* any; long words[9]; } Record;
    kernel void k(global int* out, global Record* records, constant int* table, local int* extra, int n) {
      local int shared[64];
      int own[64];
      Record mine[3];
      for (int i = 0; i < 64; i++) own[i] = table[i + n];
      for (int i = 0; i < 3; i++) mine[i] = records[i];
      shared[get_local_id(0)] = extra[n];
      mine[n].near = n > 1 ? shared : 0;
      mine[out[0]].any = n > 5 ? (int*)own : n > 2 ? (int*)shared : (int*)out;
      barrier(CLK_LOCAL_MEM_FENCE);
      Record* chosen = &mine[out[1]];
      out[get_global_id(0)] = chosen->any[n] + (chosen->near ? *chosen->near : names[n][1]) + get_work_dim();
      records[get_group_id(1) + get_num_groups(2) + get_global_offset(0)] = *chosen;
    })");
  expect_loadable(kernel, target_, {});
}

TEST_P(EveryTarget, TakesDoublesMathsAndAtomics) {
  static const Kernel kernel = opencl_kernel(R"(
    kernel void k(global double* d, global float* f, global int* counter, global long* wide) {
      size_t i = get_global_id(0);
      d[i] = sqrt(d[i]) / floor(d[i + 1]) + sin(d[i + 2]) + pow(d[i], d[i + 3]) + fmod(d[i], 3.1);
      f[i] = exp(f[i]) + log(f[i]) + cos(f[i]) + native_exp(f[i]) + native_sin(f[i]) + ldexp(f[i], *counter);
      wide[i] = wide[i] / wide[i + 1] + mul_hi(wide[i], wide[i + 2]) + atomic_min(counter, 3);
    })");
  expect_loadable(kernel, target_, usual_promises());
}

TEST_P(EveryTarget, TakesNestedChoicesOfTheGreater) {
  static const Kernel kernel = opencl_kernel(R"(
    kernel void k(global float* f, global float2* pairs, int n) {
      const float first = n > 0 ? 1.0f : 0.0f, greater = first < f[0] ? f[0] : first;
      f[0] = greater < 0 ? 0 : greater;
      pairs[0] = pairs[0] < pairs[1] ? pairs[1] : pairs[0];
    })");
  expect_loadable(kernel, target_, usual_promises());
}

TEST_P(EveryTarget, TakesPipes) {
  static const Kernel kernel = opencl_kernel(R"(
    kernel void k(read_only pipe float4 from, write_only pipe float4 to) {
      local reserve_id_t run;
      float4 packet = 0;
      read_pipe(from, &packet);
      run = work_group_reserve_write_pipe(to, get_local_size(0));
      write_pipe(to, run, get_local_id(0), &packet);
    })");
  expect_loadable(kernel, target_, usual_promises());
}

/// Each target takes its turn among the layouts that are proposed for each workload.
TEST_P(EveryTarget, TakesTunedWorkloadsWithoutSpilling) {
  static std::size_t turn = 0;
  kernels::Target target = target_;
  target.set_compute_units(40);
  int refusals = 0;
  for (const Kernel& kernel : workloads()) {
    SCOPED_TRACE(kernel->facts().display_name());
    const bool in_groups = kernel->facts().observes_groups();
    const bool is_flat = std::ranges::count(images, kernel->facts().display_name()) == 0;
    kernels::CodeRequest request = code_request(kernel, target, usual_promises());
    kernels::Specialisation& promises = *request.mutable_specialisation();
    kernels::TunedLaunch tuned;
    tuned.set_aligned_pointers(true);
    for (int dimension = 0; dimension < 3; ++dimension) {
      promises.add_global_size(is_flat ? std::array{1 << 22, 1, 1}[dimension] : std::array{2048, 2048, 1}[dimension]);
      promises.set_group_size(dimension, is_flat ? std::array{256, 1, 1}[dimension] : promises.group_size(dimension));
      tuned.add_begin(0);
      tuned.add_end(promises.global_size(dimension) / (in_groups ? promises.group_size(dimension) : 1));
    }
    const kernels::MachineCode plain = generate(request);
    ASSERT_GT(plain.layouts_size(), 0);
    tuned.set_layout(plain.layouts(static_cast<int>(turn % plain.layouts_size())));
    *request.mutable_tuned() = tuned;
    kernels::MachineCode code;
    try {
      code = generate(request);
    } catch (const std::runtime_error& refusal) {
      EXPECT_THAT(refusal.what(), HasSubstr("would spill"));
      EXPECT_LE(++refusals, 2);
      continue;
    }
    EXPECT_GT(code.blocks(), 0U);
    if (target.kind() == kernels::TARGET_KIND_AMDGPU) {
      const CodeObject object = read_code_object(code.binary());
      EXPECT_EQ(object.scratch_bytes, 0U);
      EXPECT_THAT(object.required_group_size, testing::ElementsAreArray(code.block()));
      EXPECT_THAT(object.hidden_parameters, IsEmpty());
    }
  }
  ++turn;
}

TEST_P(EveryTarget, WipesAllRegistersOfAKind) {
  if (target_.kind() == kernels::TARGET_KIND_PTX) {
    GTEST_SKIP() << "PTX cannot name registers";
  }
  const auto wiping = [&](kernels::RegisterKind kind) {
    kernels::CodeRequest request = code_request(opencl_kernel("kernel void k() {}"), target_, usual_promises());
    request.set_wiped_registers(kind);
    return read_code_object(generate(request).binary());
  };
  const bool accumulates = target_.architecture() == "gfx90a" || target_.architecture() == "gfx942";
  EXPECT_EQ(wiping(kernels::REGISTER_KIND_VECTOR).vector_registers, accumulates ? 512U : 256U);
  EXPECT_GE(wiping(kernels::REGISTER_KIND_SCALAR).scalar_registers, 96U);
}

// Debian's comgr reads no code object of version 5, so that is for the targets that it does not know anyway.
INSTANTIATE_TEST_SUITE_P(, EveryTarget,
                         testing::Values(std::pair("gfx701", 4), std::pair("gfx802", 4), std::pair("gfx803", 4),
                                         std::pair("gfx906", 4), std::pair("gfx90a", 4), std::pair("gfx942", 5),
                                         std::pair("gfx1010", 4), std::pair("gfx1030", 4), std::pair("gfx1100", 5),
                                         std::pair("gfx1201", 5), std::pair("sm_70", 0), std::pair("sm_90", 0)),
                         [](const auto& info) { return info.param.first; });

TEST(Spirv, TakesTheConformanceKernelsAndWorkloads) {
  for (const std::vector<Kernel>* corpus : {&conformance_kernels(), &workloads()}) {
    for (const Kernel& kernel : *corpus) {
      // The back end validates what it writes.
      EXPECT_NO_THROW(generate(kernel, target_named("spirv64"), usual_promises())) << kernel->facts().display_name();
    }
  }
}

TEST(Ptx, RoundsCorrectlyFusesAndKeepsDenormals) {
  EXPECT_THAT(
      ptx_of("kernel void k(global float* a) { a[0] = sqrt(a[1]) / a[2]; a[3] = a[4] * a[5] + a[6]; }"),
      AllOf(HasSubstr("sqrt.rn.f32"), HasSubstr("div.rn.f32"), HasSubstr("fma.rn.f32"), Not(HasSubstr(".ftz"))));
}

TEST(Ptx, KeepsSeparateStatementsFromBeingFused) {
  EXPECT_THAT(ptx_of("kernel void k(global float* a) { float p = a[1] * a[2]; a[0] = p + a[3]; }"),
              AllOf(HasSubstr("mul.rn.f32"), HasSubstr("add.rn.f32")));
}

TEST(Ptx, LoadsWideAndNonCoherentlyOnlyFromDistinctPointers) {
  const std::string copy = "kernel void k(global float4* a, global float4* b) { a[get_global_id(0)] = b[0] + b[7]; }";
  EXPECT_THAT(ptx_of(copy), ContainsRegex("ld.global.nc.v(4.b32|2.b64)"));
  EXPECT_THAT(ptx_of(copy, {}), AllOf(ContainsRegex("ld.global.v(4.b32|2.b64)"), Not(HasSubstr(".nc"))));
}

TEST(Ptx, ReadsArgumentsAndConstantsWithoutCopiesOrGenericLoads) {
  EXPECT_THAT(ptx_of(R"(
    typedef struct { int table[40]; } Big;
    constant int fixed[] = {3, 1, 4, 1, 5};
    kernel void k(global int* a, constant int* c, Big big) { a[0] = big.table[a[1]] + c[a[2]] + fixed[a[3]]; })"),
              AllOf(Not(HasSubstr(".local")), Not(HasSubstr("ld.b32"))));
}

TEST(Ptx, FencesOrderedAtomicUpdatesAndNotRelaxedOnes) {
  const auto update = [](const std::string& order) {
    return ptx_of("kernel void k(global int* a) { __opencl_atomic_fetch_add((global atomic_int*)a, 1, " + order +
                  ", memory_scope_device); }");
  };
  EXPECT_THAT(update("memory_order_acq_rel"), ContainsRegex("fence.acq_rel.*atom.*fence.acq_rel"));
  EXPECT_THAT(update("memory_order_relaxed"), Not(HasSubstr("fence")));
}

TEST(Ptx, UnrollsLongLoopsUnlessTheSourceForbidsIt) {
  const auto sum = [](const std::string& pragma) {
    return ptx_of("kernel void k(global float* a, global float* b) { float s = 0;\n" + pragma +
                  "\nfor (int i = 0; i < 4096; i++) s += sqrt(b[i] * b[i] + 1) / b[i]; a[get_global_id(0)] = s; }");
  };
  EXPECT_THAT(sum(""), ContainsRegex("(sqrt.*){32}"));
  EXPECT_THAT(sum("#pragma nounroll"), Not(ContainsRegex("sqrt.*sqrt")));
}

TEST(Ptx, ServesGpusNewerThanLlvm) {
  EXPECT_THAT(generate(workloads().at(0), target_named("sm_990")).binary(), HasSubstr(".target sm_90"));
}

TEST(Translation, NeedsNoTableForPointerArgumentsHoweverTheyAreMixed) {
  const Kernel kernel = opencl_kernel(R"(
    kernel void k(global int* a, int n, global int* b, global int* unused) {
      for (int step = 0; step < n; step++) {
        for (global int* p = a; p != a + n; p++) b[p - a] += *p;
        global int* t = a; a = b; b = t;
      }
    })");
  const kernels::AddressTranslation translation = generate(kernel, target_named("sm_90")).translation();
  EXPECT_FALSE(translation.uses_table());
  EXPECT_THAT(translation.pointers(), testing::UnorderedElementsAre(0, 16));
}

TEST(Refusals, NameTheirCause) {
  const auto refusal = [](const Kernel& kernel, const kernels::Target& target, const char* cause) {
    EXPECT_THAT([&] { generate(kernel, target); }, ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
  };
  const Kernel& kernel = workloads().at(0);
  refusal(kernel, target_named("gfx9999"), "gfx9999");
  refusal(kernel, target_named("sm_61"), "sm_70 or later");
  refusal(kernel, target_named("gfx906", 3), "version 3");
  refusal(opencl_kernel("typedef struct { int a[600]; } S; kernel void k(global int* p, S s) { *p = s.a[*p]; }"),
          target_named("gfx906"), "a GPU allows 2048");
}

}  // namespace
}  // namespace tandem::test

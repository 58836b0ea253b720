// Prints what kernels take of an AMD GPU: as clang compiles their OpenCL C, and as Tandem does for a first launch.
//
// usage: amd_registers DEVICE-LIBS FILE.cl, where DEVICE-LIBS is the folder of ROCm's ocml.bc.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/files.hpp"
#include "tests/gpu/code_object.hpp"
#include "tests/harness/compiling.hpp"
#include "tests/harness/process.hpp"

namespace {

using namespace tandem;

/// A SIMD's vector registers for each lane, the steps in which a wave gets them, and the most waves that it holds.
struct Gpu {
  std::string name;
  /// The nearest that every release of the device libraries knows.
  std::string isa;
  std::uint64_t registers;
  std::uint64_t step;
  std::uint64_t most_waves;
};

std::string compile_with_clang(const Gpu& gpu, const std::string& libraries, const std::string& source) {
  const test::TemporaryFolder folder;
  const std::string output = folder.path() / "kernels.so";
  std::vector<std::string> command{TANDEM_DEVICE_CLANG,
                                   "-cl-std=CL2.0",
                                   "--target=amdgcn-amd-amdhsa",
                                   "-mcpu=" + gpu.name,
                                   "-O3",
                                   "-mcode-object-version=5",
                                   "-nogpulib",
                                   source,
                                   "-o",
                                   output};
  const std::string wave = gpu.name == "gfx1010" ? "oclc_wavefrontsize64_off" : "oclc_wavefrontsize64_on";
  for (const std::string& part : std::vector<std::string>{
           "opencl", "ocml", "ockl", "oclc_isa_version_" + gpu.isa, wave, "oclc_abi_version_500", "oclc_daz_opt_off",
           "oclc_finite_only_off", "oclc_unsafe_math_off", "oclc_correctly_rounded_sqrt_off"}) {
    command.insert(command.end(),
                   {"-Xclang", "-mlink-builtin-bitcode", "-Xclang", fmt::format("{}/{}.bc", libraries, part)});
  }
  if (const test::Outcome outcome = test::run(command); outcome.status != 0) {
    throw std::runtime_error(outcome.errors);
  }
  return support::read_file(output);
}

std::string compile_with_tandem(const Gpu& gpu, const test::Kernel& kernel) {
  kernels::Target target;
  target.set_kind(kernels::TARGET_KIND_AMDGPU);
  target.set_architecture(gpu.name);
  target.set_translate_addresses(true);
  target.set_amd_code_object_version(5);
  kernels::Specialisation promises;
  promises.set_small_ids(true);
  promises.set_distinct_pointers(true);
  return test::generate(kernel, target, promises).binary();
}

std::string cells(const Gpu& gpu, const test::CodeObject& object) {
  const std::uint64_t taken =
      (std::max<std::uint64_t>(object.vector_registers, 1) + gpu.step - 1) / gpu.step * gpu.step;
  return fmt::format("{:7}{:7}{:8}{:6}", object.vector_registers, object.scalar_registers, object.scratch_bytes,
                     std::min(gpu.registers / taken, gpu.most_waves));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    fmt::print(stderr, "usage: {} DEVICE-LIBS FILE.cl\n", argv[0]);
    return 2;
  }
  const std::vector<test::Kernel> all = test::kernels_of(v1::PROGRAM_FORMAT_OPENCL_C, support::read_file(argv[2]));
  for (const Gpu& gpu :
       {Gpu{"gfx906", "906", 256, 4, 10}, Gpu{"gfx1010", "1010", 1024, 8, 20}, Gpu{"gfx942", "90a", 512, 8, 8}}) {
    const std::string from_clang = compile_with_clang(gpu, argv[1], argv[2]);
    fmt::print("{0:<15}clang{1}  Tandem{1}\n", gpu.name, " vector scalar scratch waves");
    for (const test::Kernel& kernel : all) {
      const std::string& name = kernel->facts().display_name();
      fmt::print("{:<20}{}        {}\n", name, cells(gpu, test::read_code_object(from_clang, name)),
                 cells(gpu, test::read_code_object(compile_with_tandem(gpu, kernel))));
    }
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

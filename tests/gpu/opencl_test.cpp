// The back end for OpenCL drivers. The tests of kernels and of memory run on it too.
#include <gmock/gmock.h>

#include <random>

#include "daemon/devices/opencl/opencl_device.hpp"
#include "support/files.hpp"
#include "tests/cpu/cpu_kernel.hpp"
#include "tests/cpu/random_kernel.hpp"
#include "tests/gpu/rig.hpp"

namespace tandem::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

daemon::ProbeResult probe(const std::vector<std::string>& libraries, bool with_cpus = true,
                          daemon::ProbeResult known = {}) {
  daemon::DeviceOptions options;
  *options.mutable_opencl_libraries() = {libraries.begin(), libraries.end()};
  options.set_opencl_cpus(with_cpus);
  daemon::probe_opencl_devices(options, known);
  return known;
}

TEST(OpenclProbe, TakesNeitherTandemsOwnDriverNorTheLoader) {
  const daemon::ProbeResult result = probe(
      {support::installation_root() / "lib/libtandem-opencl.so", "libOpenCL.so.1", "libm.so.6", "libabsent.so.1"});
  EXPECT_THAT(result.devices(), IsEmpty());
  EXPECT_THAT(result.notes(), ElementsAre(HasSubstr("Tandem's own driver"), HasSubstr("the loader of all drivers"),
                                          HasSubstr("no OpenCL driver")));
  EXPECT_THAT(support::read_file("/proc/self/maps"), testing::Not(HasSubstr("libtandem-opencl")));
}

class Opencl : public testing::Test {
 protected:
  void SetUp() override {
    if (found_.devices().empty()) {
      ASSERT_EQ(std::getenv("TANDEM_OPENCL_LIBRARY"), nullptr) << testing::PrintToString(found_.notes());
      GTEST_SKIP() << "no OpenCL driver has a device";
    }
  }

  const daemon::ProbeResult found_ = probe({opencl_library()});
};

TEST_F(Opencl, CountsNoDeviceTwice) {
  EXPECT_EQ(probe({opencl_library(), opencl_library()}).devices_size(), found_.devices_size());

  daemon::ProbeResult through_hip = found_;
  for (daemon::ProbedDevice& device : *through_hip.mutable_devices()) {
    device.set_library("libamdhip64.so.6");
  }
  EXPECT_EQ(probe({opencl_library()}, true, through_hip).devices_size(), found_.devices_size());

  const daemon::ProbeResult without_cpus = probe({opencl_library()}, false);
  for (const daemon::ProbedDevice& device : without_cpus.devices()) {
    EXPECT_NE(device.pci_address(), "") << device.info().name() << " is the CPU again";
  }
}

/// Drivers need not round as the CPU does, so the kernels' real numbers are replaced with exact ones.
std::string without_rounding(const std::string& source) {
  return "#define sqrt(x) 2.0f\n#define rsqrt(x) 3.0f\n#define exp(x) 1.0f\n#define log(x) 1.0f\n" + source;
}

TEST_F(Opencl, RandomKernelsMatchTheCpu) {
  const char* count = std::getenv("TANDEM_RANDOM_KERNELS");
  for (std::uint64_t seed = 1; seed <= (count != nullptr ? std::stoull(count) : 12) && !HasFailure(); ++seed) {
    const tests::RandomKernel random = tests::random_kernel(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + random.source);
    const auto kernel =
        std::make_shared<kernels::PortableKernel>(tests::portable_kernel(without_rounding(random.source)));
    const kernels::Extent& size = random.geometry.global_size;
    const tests::FencedWords input(tests::RandomKernel::input_words);
    const tests::FencedWords output(size[0] * size[1] * size[2] * tests::RandomKernel::output_words);
    const tests::FencedWords counters(16);
    std::ranges::generate(input.words(), std::mt19937(seed));

    Rig rig(found_.devices(0));
    const daemon::Mapping out = rig.allocate(output.copy());
    const daemon::Mapping in = rig.allocate(input.copy());
    const daemon::Mapping counted = rig.allocate(counters.copy());
    rig.run(rig.whole(kernel, pack(out.address, in.address, counted.address, size[0], out.address), random.geometry));

    kernels::Target oracle;
    oracle.set_unvectorised(true);
    kernels::Specialisation least;
    *least.mutable_group_size() = tests::promises_for(*kernel, random.geometry, false).group_size();
    tests::CpuKernel(*kernel, oracle, least)
        .run(random.geometry,
             {address_of(output), address_of(input), address_of(counters), size[0], address_of(output)}, 0);
    EXPECT_TRUE(rig.read<std::uint32_t>(out) == output.copy());
    EXPECT_TRUE(rig.read<std::uint32_t>(counted) == counters.copy());
  }
}

}  // namespace
}  // namespace tandem::test

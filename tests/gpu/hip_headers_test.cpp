// Tandem declares HIP's functions itself, so that it builds without ROCm. Here they meet the real headers and library.
#define __HIP_PLATFORM_AMD__           // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT(bugprone-reserved-identifier)
#include <gmock/gmock.h>
#include <hip/hip_runtime_api.h>

#include <type_traits>

#include "daemon/devices/gpu/hip_abi.hpp"
#include "tests/gpu/rig.hpp"

namespace tandem::daemon::gpu {
namespace {

/// Whether both travel in the same bits of an integer register, and lead to objects of one size where both say.
template <typename Ours, typename Theirs>
constexpr bool passed_alike() {
  using Our = std::remove_cv_t<std::remove_pointer_t<Ours>>;
  using Their = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
  if constexpr (std::is_pointer_v<Ours> && std::is_scalar_v<Our> && std::is_scalar_v<Their>) {
    return std::is_pointer_v<Theirs> && sizeof(Our) == sizeof(Their) &&  // NOLINT(bugprone-sizeof-expression)
           std::is_floating_point_v<Our> == std::is_floating_point_v<Their>;
  }
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return sizeof(Ours) == sizeof(Theirs) && std::is_scalar_v<Theirs> && !std::is_floating_point_v<Theirs>;
}

template <typename... Ours, typename... Theirs>
constexpr bool called_alike(int (* /*ours*/)(Ours...), hipError_t (* /*theirs*/)(Theirs...)) {
  return (passed_alike<Ours, Theirs>() && ...);
}

#define TANDEM_CHECK_ENTRY(member, hip_name, ...) static_assert(called_alike(EntryPoints().member, hip_name));
TANDEM_GPU_ENTRY_POINTS(TANDEM_CHECK_ENTRY)

static_assert(hip::attributes.compute_units == hipDeviceAttributeMultiprocessorCount);
static_assert(hip::attributes.clock_khz == hipDeviceAttributeClockRate);
static_assert(hip::attributes.cache_bytes == hipDeviceAttributeL2CacheSize);
static_assert(hip::attributes.local_memory_bytes == hipDeviceAttributeMaxSharedMemoryPerBlock);
static_assert(hip::attributes.max_group_size == hipDeviceAttributeMaxThreadsPerBlock);
static_assert(hip::attributes.max_group_extent_x == hipDeviceAttributeMaxBlockDimX);
static_assert(hip::attributes.max_group_extent_x + 2 == hipDeviceAttributeMaxBlockDimZ);
static_assert(hip::attributes.lanes == hipDeviceAttributeWarpSize);
static_assert(status::out_of_memory == hipErrorOutOfMemory && status::not_ready == hipErrorNotReady);
static_assert(offsetof(hipDeviceProp_t, gcnArchName) ==
              (HIP_VERSION_MAJOR < 6 ? hip::old_architecture_offset : hip::r0600_architecture_offset));

#define TANDEM_CHECK_FIELD(ours, theirs) \
  static_assert(offsetof(hip::KernelNodeParameters, ours) == offsetof(hipKernelNodeParams, theirs))
TANDEM_CHECK_FIELD(block, blockDim);
TANDEM_CHECK_FIELD(extra, extra);
TANDEM_CHECK_FIELD(function, func);
TANDEM_CHECK_FIELD(blocks, gridDim);
TANDEM_CHECK_FIELD(parameters, kernelParams);
TANDEM_CHECK_FIELD(local_bytes, sharedMemBytes);

TEST(RealHip, HasEveryFunctionAndShowsItsGpusOrSaysThatThereAreNone) {
  const ProbeResult result = test::probe_hip({"libamdhip64.so." + std::to_string(HIP_VERSION_MAJOR)});
  if (result.devices().empty()) {
    EXPECT_THAT(result.notes(), testing::ElementsAre(testing::HasSubstr("no GPU was found")));
  } else {
    EXPECT_THAT(result.devices(0).info().architecture(), testing::StartsWith("gfx"));
  }
}

}  // namespace
}  // namespace tandem::daemon::gpu

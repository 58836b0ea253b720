// Devices, contexts, handles and the features that are absent.
#include <algorithm>
#include <array>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Each, OnDevice, testing::ValuesIn(devices_of_type()));

std::vector<cl::Device> partition(cl::Device device, const std::vector<cl_device_partition_property>& properties) {
  std::vector<cl::Device> parts;
  device.createSubDevices(properties.data(), &parts);
  return parts;
}

cl_uint units_of(const cl::Device& device) { return device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(); }

TEST(Devices, AreWhatWasAskedForAndTheNodeComesFirst) {
  const auto all = devices_of_type();
  const auto gpus = devices_of_type(CL_DEVICE_TYPE_GPU);
  ASSERT_THAT(devices_of_type(CL_DEVICE_TYPE_CPU), testing::SizeIs(1));
  EXPECT_EQ(all.size(), gpus.empty() ? 1 : gpus.size() + 2);
  EXPECT_EQ(all[0].getInfo<CL_DEVICE_TYPE>(), gpus.empty() ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_ACCELERATOR);
  EXPECT_THAT(devices_of_type(CL_DEVICE_TYPE_DEFAULT), testing::ElementsAre(all[0]));
  for (const cl::Device& gpu : gpus) {
    EXPECT_EQ(gpu.getInfo<CL_DEVICE_TYPE>(), CL_DEVICE_TYPE_GPU);
  }
  EXPECT_STATUS(CL_INVALID_DEVICE_TYPE, devices_of_type(0));
}

TEST_P(OnDevice, EveryQueryOfTheStandardIsAnswered) {
  // The gaps among the names belong to extensions, or to nothing.
  const std::array<std::array<cl_device_info, 2>, 3> spans{
      {{CL_DEVICE_TYPE, CL_DEVICE_NUMERIC_VERSION},
       {CL_DEVICE_EXTENSIONS_WITH_VERSION, CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT},
       {CL_DEVICE_OPENCL_C_FEATURES, CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED}}};
  for (const auto [first, last] : spans) {
    for (cl_device_info name = first; name <= last; ++name) {
      std::size_t size = 0;
      EXPECT_EQ(clGetDeviceInfo(device(), name, 0, nullptr, &size), CL_SUCCESS) << std::hex << name;
    }
  }
  char too_small = 0;
  EXPECT_EQ(clGetDeviceInfo(device(), CL_DEVICE_NAME, 1, &too_small, nullptr), CL_INVALID_VALUE);
  EXPECT_EQ(clGetDeviceInfo(device(), 0, 0, nullptr, nullptr), CL_INVALID_VALUE);
}

TEST_P(OnDevice, OnlyTheCpuIsPartitioned) {
  const cl_uint units = units_of(device);
  if (device.getInfo<CL_DEVICE_TYPE>() != CL_DEVICE_TYPE_CPU || units == 1) {
    EXPECT_STATUS(CL_INVALID_VALUE, partition(device, {CL_DEVICE_PARTITION_EQUALLY, 1, 0}));
    return;
  }
  EXPECT_EQ(partition(device, {CL_DEVICE_PARTITION_EQUALLY, 1, 0}).size(), units);
  EXPECT_STATUS(CL_DEVICE_PARTITION_FAILED, partition(device, {CL_DEVICE_PARTITION_EQUALLY, units, 0}));
  EXPECT_STATUS(CL_INVALID_DEVICE_PARTITION_COUNT, partition(device, {CL_DEVICE_PARTITION_BY_COUNTS, units, 1, 0, 0}));
  for (const int domain : {CL_DEVICE_AFFINITY_DOMAIN_NUMA, CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE}) {
    const auto parts = partition(device, {CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, domain, 0});
    EXPECT_EQ(std::transform_reduce(parts.begin(), parts.end(), 0U, std::plus(), units_of), units);
    EXPECT_NE(status_of([&] { partition(parts[0], {CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, domain, 0}); }), CL_SUCCESS);
  }

  const std::vector<cl_device_partition_property> counts{CL_DEVICE_PARTITION_BY_COUNTS, 1, units - 1, 0, 0};
  const auto parts = partition(device, counts);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(units_of(parts[1]), units - 1);
  EXPECT_EQ(parts[1].getInfo<CL_DEVICE_PARENT_DEVICE>(), device);
  EXPECT_EQ(parts[1].getInfo<CL_DEVICE_PARTITION_TYPE>(), counts);

  // What is built for a device serves its parts.
  const cl::Context shared({parts[0], device, parts[1]});
  const cl::Program program(shared, add_source);
  program.build({device});
  Words words = counting(1000);
  const cl::Buffer buffer(shared, words.begin(), words.end(), false);
  cl::KernelFunctor<cl::Buffer, cl_uint> add(program, "add");
  cl::CommandQueue first(shared, parts[0]);
  cl::CommandQueue second(shared, parts[1]);
  add({second, add({first, words.size()}, buffer, 1), words.size()}, buffer, 2);
  cl::copy(second, buffer, words.begin(), words.end());
  EXPECT_EQ(words, counting(1000, 3));
}

TEST_P(OnDevice, HandlesOfAnotherKindOrContextAreRefused) {
  const cl::Buffer buffer = upload({1});
  EXPECT_EQ(clFinish(reinterpret_cast<cl_command_queue>(buffer())), CL_INVALID_COMMAND_QUEUE);
  EXPECT_EQ(clRetainMemObject(reinterpret_cast<cl_mem>(queue())), CL_INVALID_MEM_OBJECT);
  const cl::Context other(device);
  EXPECT_STATUS(CL_INVALID_CONTEXT, add(cl::CommandQueue(other, device), buffer, 1));
  EXPECT_STATUS(CL_INVALID_CONTEXT, add(queue, buffer, 1, {cl::UserEvent(other)}));
}

TEST_P(OnDevice, AContextLastsAsLongAsItsObjectsAndCallsBackLatestFirst) {
  static std::string calls;
  calls.clear();
  std::optional<cl::CommandQueue> survivor;
  {
    const cl::Context brief(device);
    clSetContextDestructorCallback(brief(), [](cl_context, void*) { calls += "first"; }, nullptr);
    clSetContextDestructorCallback(brief(), [](cl_context, void*) { calls += "second "; }, nullptr);
    survivor.emplace(brief, device);
  }
  EXPECT_EQ(calls, "");
  survivor.reset();
  EXPECT_EQ(calls, "second first");
}

TEST_P(OnDevice, AbsentFeaturesSaySo) {
  EXPECT_FALSE(device.getInfo<CL_DEVICE_IMAGE_SUPPORT>());
  EXPECT_STATUS(CL_INVALID_OPERATION, cl::Image2D(context, CL_MEM_READ_ONLY, {CL_RGBA, CL_FLOAT}, 8, 8));
  EXPECT_STATUS(CL_INVALID_OPERATION, cl::Sampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST));
  EXPECT_STATUS(CL_INVALID_CONTEXT, cl::BufferGL(context, CL_MEM_READ_WRITE, 1));
}

}  // namespace
}  // namespace tandem::test

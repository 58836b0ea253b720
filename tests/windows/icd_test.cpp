// The OpenCL driver, found and called as Khronos's loader does it. Wine's own OpenCL.dll would call Linux's drivers.
#include <CL/cl_icd.h>
#include <gtest/gtest.h>
#include <windows.h>

#include <array>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace tandem::test {
namespace {

std::vector<std::string> registered_drivers() {
  std::vector<std::string> files;
  HKEY key = nullptr;
  RegOpenKeyExA(HKEY_LOCAL_MACHINE, R"(SOFTWARE\Khronos\OpenCL\Vendors)", 0, KEY_READ, &key);
  for (DWORD index = 0;; ++index) {
    std::array<char, 1024> name{};
    DWORD length = name.size();
    DWORD type = 0;
    DWORD disabled = 1;
    DWORD bytes = sizeof disabled;
    if (RegEnumValueA(key, index, name.data(), &length, nullptr, &type, reinterpret_cast<BYTE*>(&disabled), &bytes) !=
        ERROR_SUCCESS) {
      RegCloseKey(key);
      return files;
    }
    if (type == REG_DWORD && disabled == 0) {
      files.emplace_back(name.data());
    }
  }
}

class Driver : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(std::system("register-opencl.cmd"), 0);  // NOLINT(bugprone-command-processor)
    const std::vector<std::string> files = registered_drivers();
    ASSERT_EQ(files.size(), 1U);
    HMODULE library = LoadLibraryA(files[0].c_str());
    ASSERT_NE(library, nullptr);
    const auto find = reinterpret_cast<cl_api_clGetExtensionFunctionAddress>(
        reinterpret_cast<void (*)()>(GetProcAddress(library, "clGetExtensionFunctionAddress")));
    cl_platform_id platform = nullptr;
    ASSERT_EQ(reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(find("clIcdGetPlatformIDsKHR"))(1, &platform, nullptr), 0);
    cl = *reinterpret_cast<cl_icd_dispatch**>(platform);
    // The driver has threads, and so must stay.
    FreeLibrary(library);

    ASSERT_EQ(cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, nullptr), CL_SUCCESS);
    context = cl->clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = cl->clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    ASSERT_NE(queue, nullptr);
  }

  void TearDown() override {
    EXPECT_EQ(std::system("register-opencl.cmd /u"), 0);  // NOLINT(bugprone-command-processor)
    EXPECT_TRUE(registered_drivers().empty());
  }

  cl_kernel build(const char* source) {
    cl_program program = cl->clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    EXPECT_EQ(cl->clBuildProgram(program, 1, &device, "", nullptr, nullptr), CL_SUCCESS);
    return cl->clCreateKernel(program, "run", nullptr);
  }

  void launch(cl_kernel kernel, std::size_t count) {
    ASSERT_EQ(cl->clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, nullptr, 0, nullptr, nullptr), CL_SUCCESS);
    ASSERT_EQ(cl->clFinish(queue), CL_SUCCESS);
  }

  const cl_icd_dispatch* cl = nullptr;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};

TEST_F(Driver, RunsAKernelWhoseLongHas64Bits) {
  cl_kernel kernel = build("kernel void run(global long* values, long step) { values[get_global_id(0)] *= step; }");
  std::vector<cl_long> values(3'000'000);
  std::iota(values.begin(), values.end(), 0);
  const std::size_t bytes = values.size() * sizeof values[0];
  cl_mem buffer = cl->clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, values.data(), nullptr);
  const cl_long step = -(1LL << 33);
  ASSERT_EQ(cl->clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void*>(&buffer)), CL_SUCCESS);
  EXPECT_EQ(cl->clSetKernelArg(kernel, 1, sizeof(long), &step), CL_INVALID_ARG_SIZE);
  ASSERT_EQ(cl->clSetKernelArg(kernel, 1, sizeof step, &step), CL_SUCCESS);
  launch(kernel, values.size());
  ASSERT_EQ(cl->clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr), CL_SUCCESS);
  for (cl_long index = 0; index < std::ssize(values); ++index) {
    ASSERT_EQ(values[index], index * step);
  }
}

TEST_F(Driver, WritesBackHostPointersUnlessTheyAreConstant) {
  static constexpr std::array<cl_int, 3> table{1, 2, 3};
  std::array<cl_int, 3> sums{10, 20, 30};
  cl_kernel kernel =
      build("kernel void run(global int* a, global int* b) { b[get_global_id(0)] += a[get_global_id(0)]++; }");
  cl_uint position = 0;
  for (cl_int* memory : {const_cast<cl_int*>(table.data()), sums.data()}) {
    cl_mem buffer = cl->clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof table, memory, nullptr);
    ASSERT_EQ(cl->clSetKernelArg(kernel, position++, sizeof(cl_mem), static_cast<void*>(&buffer)), CL_SUCCESS);
  }
  launch(kernel, sums.size());
  EXPECT_EQ(sums, (std::array{11, 22, 33}));
}

}  // namespace
}  // namespace tandem::test

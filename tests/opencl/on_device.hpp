// A fixture that runs each test on every device, through the ICD loader.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <gmock/gmock.h>

#include <CL/opencl.hpp>
#include <numeric>
#include <string>
#include <vector>

namespace tandem::test {

using Words = std::vector<cl_uint>;

inline Words counting(std::size_t count, cl_uint first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

inline std::size_t bytes_of(const Words& words) { return words.size() * sizeof(cl_uint); }

inline cl_int status_of(const auto& calls) {
  try {
    calls();
    return CL_SUCCESS;
  } catch (const cl::Error& error) {
    return error.err();
  }
}

#define EXPECT_STATUS(status, ...) EXPECT_EQ(status_of([&] { __VA_ARGS__; }), status)

inline std::vector<cl::Device> devices_of_type(cl_device_type type = CL_DEVICE_TYPE_ALL) {
  std::vector<cl::Device> devices;
  cl::Platform::getDefault().getDevices(type, &devices);
  return devices;
}

inline constexpr const char* add_source = "kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }";

/// Its context has all devices.
class OnDevice : public testing::TestWithParam<cl::Device> {
 protected:
  [[nodiscard]] cl::Program build(const std::string& source, const char* options = "") const {
    cl::Program program(context, source);
    if (status_of([&] { program.build(options); }) != CL_SUCCESS) {
      throw std::runtime_error(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
    }
    return program;
  }

  [[nodiscard]] cl::Buffer upload(Words words, cl_mem_flags flags = 0) const {
    return {context, CL_MEM_COPY_HOST_PTR | flags, bytes_of(words), words.data()};
  }

  [[nodiscard]] Words download(const cl::Buffer& buffer) const {
    Words words(buffer.getInfo<CL_MEM_SIZE>() / sizeof(cl_uint));
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes_of(words), words.data());
    return words;
  }

  /// Adds a number to each word of the buffer.
  cl::Event add(const cl::CommandQueue& on, const cl::Buffer& buffer, cl_uint number,
                const std::vector<cl::Event>& after = {}) {
    if (adder_() == nullptr) {
      adder_ = cl::Kernel(build(add_source), "add");
    }
    adder_.setArg(0, buffer);
    adder_.setArg(1, number);
    cl::Event event;
    on.enqueueNDRangeKernel(adder_, cl::NullRange, buffer.getInfo<CL_MEM_SIZE>() / sizeof(cl_uint), cl::NullRange,
                            &after, &event);
    return event;
  }

  /// Runs the kernel `k`, whose first parameter is a buffer that starts as `words`, and returns what that becomes.
  [[nodiscard]] Words run(const cl::Program& program, const Words& words, const cl::NDRange& range = {1},
                          const cl::NDRange& group = cl::NullRange) const {
    const cl::Buffer buffer = upload(words);
    cl::Kernel kernel(program, "k");
    kernel.setArg(0, buffer);
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, range, group);
    return download(buffer);
  }

  const cl::Device device = GetParam();
  const cl::Context context{devices_of_type()};
  const cl::CommandQueue queue{context, device};

 private:
  cl::Kernel adder_;
};

}  // namespace tandem::test

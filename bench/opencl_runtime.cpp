#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>

#include "runtime.hpp"

namespace bench {
namespace {

void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) {
    throw std::runtime_error(std::string("cannot ") + action + ": OpenCL error " + std::to_string(status));
  }
}

template <typename Create, typename... Arguments>
auto create(const char* action, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto object = function(arguments..., &status);
  check(status, action);
  return object;
}

/// Uses the first platform that the loader finds. A worker runs one workload, so only temporaries are released.
class OpenClRuntime : public Runtime {
 public:
  explicit OpenClRuntime(bool on_gpu) {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr), "find a platform");
    check(clGetDeviceIDs(platform, on_gpu ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU, 1, &device_, nullptr),
          "find a device");
    context_ = create("create a context", clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
    queue_ = create("create a queue", clCreateCommandQueue, context_, device_, 0);
  }

  Buffer allocate(std::size_t bytes) override {
    return {create("allocate", clCreateBuffer, context_, CL_MEM_READ_WRITE, bytes, nullptr)};
  }

  void* allocate_temporary(std::size_t bytes) override { return allocate(bytes).handle; }
  void release_temporary(void* handle) override { check(clReleaseMemObject(static_cast<cl_mem>(handle)), "release"); }

  void write(Buffer buffer, const void* data, std::size_t bytes) override {
    check(
        clEnqueueWriteBuffer(queue_, static_cast<cl_mem>(buffer.handle), CL_FALSE, 0, bytes, data, 0, nullptr, nullptr),
        "write");
  }

  void read(Buffer buffer, void* data, std::size_t bytes) override {
    check(clEnqueueReadBuffer(queue_, static_cast<cl_mem>(buffer.handle), CL_TRUE, 0, bytes, data, 0, nullptr, nullptr),
          "read");
  }

  std::function<void()> prepare(const std::string& file, const KernelCall& call) override {
    cl_kernel kernel = create("create a kernel", clCreateKernel, program(file), call.name.c_str());
    const auto set = [kernel](cl_uint index, const auto& value) {
      check(clSetKernelArg(kernel, index, sizeof value, &value), "set an argument");
    };
    std::vector<std::pair<cl_uint, const Temporary*>> temporaries;
    for (cl_uint index = 0; index < call.arguments.size(); ++index) {
      if (const auto* temporary = std::get_if<const Temporary*>(&call.arguments[index])) {
        temporaries.emplace_back(index, *temporary);
      } else {
        std::visit(
            [&]<typename Value>(const Value& value) {
              if constexpr (!std::is_pointer_v<Value>) {
                set(index, value);
              }
            },
            call.arguments[index]);
      }
    }
    return [this, kernel, call, set, temporaries] {
      for (const auto& [index, temporary] : temporaries) {
        set(index, Buffer{temporary->handle});
      }
      check(clEnqueueNDRangeKernel(queue_, kernel, call.global_size.size(), nullptr, call.global_size.data(),
                                   call.group_size.empty() ? nullptr : call.group_size.data(), 0, nullptr, nullptr),
            "launch");
    };
  }

  void finish() override { check(clFinish(queue_), "finish"); }

 private:
  cl_program program(const std::string& file) {
    cl_program& program = programs_[file];
    if (program != nullptr) {
      return program;
    }
    std::ostringstream text;
    text << std::ifstream(std::filesystem::canonical("/proc/self/exe").replace_filename(file)).rdbuf();
    const std::string source = text.str();
    const char* characters = source.c_str();
    program = create("create a program", clCreateProgramWithSource, context_, 1, &characters, nullptr);
    if (clBuildProgram(program, 1, &device_, "", nullptr, nullptr) != CL_SUCCESS) {
      std::string log(1 << 16, '\0');
      clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, log.size(), log.data(), nullptr);
      throw std::runtime_error("cannot build " + file + ":\n" + log);
    }
    return program;
  }

  cl_device_id device_ = nullptr;
  cl_context context_;
  cl_command_queue queue_;
  std::map<std::string, cl_program> programs_;
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(bool on_gpu) { return std::make_unique<OpenClRuntime>(on_gpu); }

}  // namespace bench

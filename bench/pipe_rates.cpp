// Times OpenCL pipes on the first platform's first device of a type: pipe_rates [cpu|gpu]
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

namespace {

constexpr cl_uint items = 1 << 22;
constexpr int rounds = 9;

/// Each pair moves numbers from `x` to `y` through the pipe.
constexpr const char* source = R"(
#define ID get_global_id(0)
kernel void write_all(write_only pipe uint p, global const uint* x) { write_pipe(p, &x[ID]); }
kernel void read_all(read_only pipe uint p, global uint* y) { read_pipe(p, &y[ID]); }

kernel void write_some(write_only pipe uint p, global const uint* x) {
  uint number = x[ID];
  if (number * 2654435761u >> 30 == 0) write_pipe(p, &number);
}
kernel void read_some(read_only pipe uint p, global uint* y) { read_pipe(p, &y[ID]); }

kernel void write_group(write_only pipe uint p, global const uint* x) {
  reserve_id_t run = work_group_reserve_write_pipe(p, get_local_size(0));
  if (is_valid_reserve_id(run)) {
    write_pipe(p, run, get_local_id(0), &x[ID]);
    work_group_commit_write_pipe(p, run);
  }
}
kernel void read_group(read_only pipe uint p, global uint* y) {
  reserve_id_t run = work_group_reserve_read_pipe(p, get_local_size(0));
  if (is_valid_reserve_id(run)) {
    read_pipe(p, run, get_local_id(0), &y[ID]);
    work_group_commit_read_pipe(p, run);
  }
})";

/// Returns the median milliseconds for a write and a read. Throws if the wrong numbers came through.
double time_pair(cl::CommandQueue& queue, const cl::Program& program, const std::string& name) {
  const auto context = queue.getInfo<CL_QUEUE_CONTEXT>();
  std::vector<cl_uint> numbers(items);
  std::iota(numbers.begin(), numbers.end(), 0);
  const cl::Buffer x(queue, numbers.begin(), numbers.end(), true);
  const cl::Buffer y(context, CL_MEM_READ_WRITE, items * sizeof(cl_uint));
  const cl::Pipe pipe(context, sizeof(cl_uint), items);
  cl::KernelFunctor<cl::Pipe, cl::Buffer> write(program, "write_" + name);
  cl::KernelFunctor<cl::Pipe, cl::Buffer> read(program, "read_" + name);
  std::erase_if(numbers, [&](cl_uint number) { return name == "some" && number * 2654435761U >> 30 != 0; });
  const cl::NDRange group = name == "group" ? cl::NDRange(256) : cl::NullRange;

  std::vector<double> times;
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    write({queue, items, group}, pipe, x);
    read({queue, numbers.size(), group}, pipe, y).wait();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::vector<cl_uint> arrived(numbers.size());
  cl::copy(queue, y, arrived.begin(), arrived.end());
  std::ranges::sort(arrived);
  if (arrived != numbers) {
    throw std::runtime_error("the wrong numbers came through in " + name);
  }
  std::ranges::sort(times);
  return times[rounds / 2];
}

}  // namespace

int main(int count, char** arguments) try {
  const cl::Context context(count > 1 && arguments[1] == std::string("gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
  cl::CommandQueue queue(context);
  const cl::Program program(context, source);
  program.build("-cl-std=CL3.0");
  for (const char* name : {"all", "some", "group"}) {
    std::printf("%-6s %9.2f ms\n", name, time_pair(queue, program, name));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "pipe_rates: %s\n", error.what());
  return 1;
}

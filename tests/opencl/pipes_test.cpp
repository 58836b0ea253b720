#include <algorithm>
#include <deque>
#include <fstream>
#include <map>
#include <random>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

using testing::HasSubstr;

/// Each work-item offers or asks for `count` packets, and sets its flag if it got them. Packet i of work-item `id` is
/// x[id * count + i].
constexpr const char* pipe_source = R"(
#define ID get_global_id(0)
#define ENDS(verb, access)                                                                       \
  kernel void verb##_one(access pipe uint p, global uint* x, global uint* done, uint count) {    \
    done[ID] = verb##_pipe(p, &x[ID]) == 0;                                                      \
  }                                                                                              \
  kernel void verb##_run(access pipe uint p, global uint* x, global uint* done, uint count) {    \
    reserve_id_t run = CLK_NULL_RESERVE_ID;                                                      \
    if (count > 0) run = reserve_##verb##_pipe(p, count);                                        \
    done[ID] = is_valid_reserve_id(run);                                                         \
    if (done[ID]) {                                                                              \
      for (uint i = 0; i < count; ++i) verb##_pipe(p, run, i, &x[ID * count + i]);               \
      commit_##verb##_pipe(p, run);                                                              \
    }                                                                                            \
  }                                                                                              \
  kernel void verb##_group(access pipe uint p, global uint* x, global uint* done, uint count) {  \
    reserve_id_t run = work_group_reserve_##verb##_pipe(p, get_local_size(0));                   \
    done[ID] = is_valid_reserve_id(run);                                                         \
    if (is_valid_reserve_id(run)) {                                                              \
      verb##_pipe(p, run, get_local_id(0), &x[ID]);                                              \
      work_group_commit_##verb##_pipe(p, run);                                                   \
    }                                                                                            \
  }
ENDS(write, write_only)
ENDS(read, read_only)
kernel void measure(read_only pipe uint p, global uint* x) {
  x[0] = get_pipe_num_packets(p);
  x[1] = get_pipe_max_packets(p);
}
kernel void pass_on(read_only pipe uint from, write_only pipe uint to) {
  uint packet;
  if (read_pipe(from, &packet) == 0 && packet % 3 == 0) write_pipe(to, &packet);
})";

class Pipes : public OnDevice {
 protected:
  /// Returns the packets that went through, in the order of the work-items.
  Words move(const std::string& kernel_name, const cl::Pipe& pipe, const Words& packets, cl_uint each = 1,
             const cl::NDRange& group = cl::NullRange) {
    const cl::Buffer data = upload(packets);
    const cl::Buffer flags = upload(Words(packets.size() / each));
    cl::KernelFunctor<cl::Pipe, cl::Buffer, cl::Buffer, cl_uint>(program, kernel_name)(
        {commands_, packets.size() / each, group}, pipe, data, flags, each);
    const Words after = download(data);
    const Words done = download(flags);
    Words moved;
    for (std::size_t index = 0; index < after.size(); ++index) {
      if (done[index / each] != 0) {
        moved.push_back(after[index]);
      }
    }
    return moved;
  }

  Words size_and_capacity(const cl::Pipe& pipe) {
    const cl::Buffer result = upload(Words(2));
    cl::KernelFunctor<cl::Pipe, cl::Buffer>(program, "measure")({commands_, 1}, pipe, result);
    return download(result);
  }

  const cl::Program program = build(pipe_source, "-cl-std=CL3.0");

 private:
  cl::CommandQueue commands_ = queue;
};

INSTANTIATE_TEST_SUITE_P(Each, Pipes, testing::ValuesIn(devices_of_type()));

Words sorted(Words words) {
  std::ranges::sort(words);
  return words;
}

TEST_P(Pipes, RandomLaunchesLoseNothingAndKeepTheOrderOfLaunches) {
  constexpr cl_uint group = 8;
  std::mt19937 random(5);
  for (const cl_uint capacity : {1U, 37U, 64U, 20'000U}) {
    const cl::Pipe pipe(context, sizeof(cl_uint), capacity);
    // Packets are numbered in rising order, and each is known by the first number of its launch.
    std::deque<cl_uint> launches_held;
    std::map<cl_uint, cl_uint> launch_of;
    cl_uint next = 0;
    for (int round = 0; round < 40; ++round) {
      const bool writes = random() % 2 == 0;
      const auto way = random() % 3;
      const cl_uint each = way == 1 ? 1 + random() % 5 : 1;
      const cl_uint unit = way == 2 ? group : each;
      const Words offered = counting((1 + random() % (capacity / unit + 2)) * unit, next);
      const std::string kernel = (writes ? "write_" : "read_") + std::string(std::array{"one", "run", "group"}[way]);
      const std::size_t possible = writes ? capacity - launches_held.size() : launches_held.size();

      const Words moved = move(kernel, pipe, offered, each, way == 2 ? cl::NDRange(group) : cl::NullRange);
      ASSERT_EQ(moved.size(), std::min(offered.size(), possible / unit * unit)) << kernel;
      for (const cl_uint packet : sorted(moved)) {
        if (writes) {
          launches_held.push_back(launch_of[packet] = next);
        } else {
          const auto written = launch_of.extract(packet);
          ASSERT_TRUE(written && written.mapped() == launches_held.front()) << kernel << " read " << packet;
          launches_held.pop_front();
        }
      }
      next += offered.size();
      ASSERT_EQ(size_and_capacity(pipe), (Words{static_cast<cl_uint>(launches_held.size()), capacity}));
    }
  }
}

TEST_P(Pipes, AReservationKeepsItsPacketsTogetherAcrossTheEndOfTheRing) {
  const cl::Pipe pipe(context, sizeof(cl_uint), 8);
  for (cl_uint first = 0; first < 30; first += 5) {
    move("write_run", pipe, counting(5, first), 5);
    EXPECT_EQ(move("read_run", pipe, Words(5), 5), counting(5, first));
  }
}

TEST_P(Pipes, LaunchesThatShareAPipeTakeTurnsWhateverTheirQueuesAndDevices) {
  const cl::Pipe first(context, sizeof(cl_uint), 30'000);
  const cl::Pipe second(context, sizeof(cl_uint), 10'000);
  move("write_one", first, counting(30'000));
  cl::KernelFunctor<cl::Pipe, cl::Pipe> pass_on(program, "pass_on");
  for (int round = 0; round < 6; ++round) {
    const std::vector<cl::Device> devices = devices_of_type();
    cl::CommandQueue other(context, devices[round % devices.size()], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    pass_on({other, 6000}, first, second);
  }
  Words multiples = counting(10'000);
  std::ranges::for_each(multiples, [](cl_uint& number) { number *= 3; });
  EXPECT_EQ(sorted(move("read_one", second, Words(12'000))), multiples);
}

TEST_P(Pipes, SpirvSharesThemWithSource) {
  std::ifstream file(TANDEM_SAMPLES "/relay.spv", std::ios::binary);
  const cl::Program relay(context, std::vector<char>(std::istreambuf_iterator<char>(file), {}), true);
  const cl::Pipe from(context, sizeof(cl_uint), 100);
  const cl::Pipe to(context, sizeof(cl_uint), 100);
  move("write_one", from, counting(64));
  cl::CommandQueue own = queue;
  cl::KernelFunctor<cl::Pipe, cl::Pipe>(relay, "relay")({own, 64, 16}, from, to);
  EXPECT_EQ(sorted(move("read_one", to, Words(100))), counting(64, 100));
}

TEST_P(Pipes, APacketLargerThanThePipesIsRefused) {
  EXPECT_EQ(move("write_one", cl::Pipe(context, 2, 4), counting(4)), Words());
}

TEST_P(Pipes, QueriesDescribeThePipeAndItsParameters) {
  const cl::Pipe pipe(context, 12, 5);
  EXPECT_EQ(pipe.getInfo<CL_PIPE_PACKET_SIZE>(), 12);
  EXPECT_EQ(pipe.getInfo<CL_PIPE_MAX_PACKETS>(), 5);
  EXPECT_EQ(pipe.Memory::getInfo<CL_MEM_TYPE>(), CL_MEM_OBJECT_PIPE);
  const cl::Kernel kernel(program, "pass_on");
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_ACCESS_QUALIFIER>(0), CL_KERNEL_ARG_ACCESS_READ_ONLY);
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_ACCESS_QUALIFIER>(1), CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
  EXPECT_EQ(kernel.getArgInfo<CL_KERNEL_ARG_TYPE_QUALIFIER>(1), CL_KERNEL_ARG_TYPE_PIPE);
}

TEST_P(Pipes, MisuseIsRefused) {
  EXPECT_STATUS(CL_INVALID_PIPE_SIZE, cl::Pipe(context, 0, 1));
  EXPECT_STATUS(CL_INVALID_PIPE_SIZE, cl::Pipe(context, 4, 0));
  EXPECT_STATUS(CL_INVALID_PIPE_SIZE, cl::Pipe(context, device.getInfo<CL_DEVICE_PIPE_MAX_PACKET_SIZE>() + 1, 1));
  EXPECT_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE, cl::Pipe(context, 1, CL_UINT_MAX));

  const cl::Pipe pipe(context, 4, 4);
  cl::Kernel kernel(program, "measure");
  EXPECT_STATUS(CL_INVALID_MEM_OBJECT, kernel.setArg(0, upload({0})));
  EXPECT_STATUS(CL_INVALID_MEM_OBJECT, kernel.setArg(0, cl::Pipe()));
  EXPECT_STATUS(CL_INVALID_MEM_OBJECT, kernel.setArg(1, pipe));
  EXPECT_STATUS(CL_INVALID_MEM_OBJECT, queue.enqueueFillBuffer(cl::Buffer(pipe(), true), 0, 0, 4));
  cl::CommandQueue own = queue;
  EXPECT_STATUS(CL_INVALID_KERNEL_ARGS,
                cl::KernelFunctor<cl::Pipe, cl::Pipe>(program, "pass_on")({own, 1}, pipe, pipe));
}

TEST_P(OnDevice, DeviceSideEnqueueIsRefusedWithWhatToUseInstead) {
  const char* source = R"(kernel void k(global int* x) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ *x = 1; });
  })";
  for (const char* version : {"-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0"}) {
    EXPECT_THAT([&] { std::ignore = build(source, version); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("while and if nodes")))
        << version;
  }
  std::string message;
  const cl::Context watched(
      device, nullptr,
      [](const char* text, const void*, std::size_t, void* data) { *static_cast<std::string*>(data) = text; },
      &message);
  EXPECT_STATUS(CL_INVALID_QUEUE_PROPERTIES, cl::DeviceCommandQueue(watched, device));
  EXPECT_THAT(message, HasSubstr("while and if nodes"));
}

}  // namespace
}  // namespace tandem::test

#include <random>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

using SyncPoints = std::vector<cl_sync_point_khr>;

/// Calls a function of the extension's version 0.9.8, which the system's headers may be too old to declare.
template <typename Result = cl_int, typename... Arguments>
[[clang::no_sanitize("function")]] Result call(const char* name, Arguments... arguments) {
  void* const function = clGetExtensionFunctionAddressForPlatform(cl::Platform::getDefault()(), name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

class Recording {
 public:
  explicit Recording(const cl::CommandQueue& queue)
      : handle_(call<cl_command_buffer_khr>("clCreateCommandBufferKHR", 1U, &queue(), nullptr, nullptr)) {}
  Recording(const Recording&) = delete;
  ~Recording() { call("clReleaseCommandBufferKHR", handle_); }

  cl_sync_point_khr launch(const cl::Kernel& kernel, std::size_t items, const SyncPoints& after = {}) {
    return record("clCommandNDRangeKernelKHR", after, kernel(), 1U, nullptr, &items, nullptr);
  }
  cl_sync_point_khr copy(const cl::Buffer& from, const cl::Buffer& to, const SyncPoints& after = {}) {
    return record("clCommandCopyBufferKHR", after, from(), to(), size_t{0}, size_t{0}, from.getInfo<CL_MEM_SIZE>());
  }
  cl_sync_point_khr fill(const cl::Buffer& buffer, cl_uint word, const SyncPoints& after = {}) {
    return record("clCommandFillBufferKHR", after, buffer(), &word, sizeof word, size_t{0},
                  buffer.getInfo<CL_MEM_SIZE>());
  }
  cl_sync_point_khr copy(const cl_uint* from, cl_uint* to, const SyncPoints& after = {}) {
    return record("clCommandSVMMemcpyKHR", after, to, from, sizeof *to);
  }
  cl_sync_point_khr fill(cl_uint* start, cl_uint word) {
    return record("clCommandSVMMemFillKHR", {}, start, &word, sizeof word, sizeof word);
  }
  cl_sync_point_khr barrier() { return record("clCommandBarrierWithWaitListKHR", {}); }

  void finalise() { check(call("clFinalizeCommandBufferKHR", handle_)); }
  cl::Event enqueue() {
    cl::Event event;
    check(call("clEnqueueCommandBufferKHR", 0U, nullptr, handle_, 0U, nullptr, &event()));
    return event;
  }

 private:
  static void check(cl_int status) {
    if (status != CL_SUCCESS) {
      throw cl::Error(status, "a command buffer's call");
    }
  }

  cl_sync_point_khr record(const char* name, const SyncPoints& after, auto... arguments) {
    cl_sync_point_khr own = 0;
    check(call(name, handle_, nullptr, nullptr, arguments..., static_cast<cl_uint>(after.size()),
               after.empty() ? nullptr : after.data(), &own, nullptr));
    return own;
  }

  cl_command_buffer_khr handle_;
};

TEST_P(OnDevice, ACommandBufferWorksOnSharedVirtualMemory) {
  auto* const words = static_cast<cl_uint*>(clSVMAlloc(context(), 0, 3 * sizeof(cl_uint), 0));
  cl::Kernel kernel(build(add_source), "add");
  kernel.setArg(0, words);
  kernel.setArg(1, 1);
  Recording recording(queue);
  recording.launch(kernel, 3, {recording.copy(words, words + 1), recording.fill(words + 2, 7)});
  cl_uint ordinary = 0;
  EXPECT_STATUS(CL_INVALID_VALUE, recording.copy(words, &ordinary));
  recording.finalise();
  queue.enqueueMapSVM(words, CL_TRUE, CL_MAP_WRITE, sizeof *words);
  words[0] = 40;
  queue.enqueueUnmapSVM(words);
  recording.enqueue();
  queue.enqueueMapSVM(words, CL_TRUE, CL_MAP_READ, 3 * sizeof *words);
  EXPECT_THAT(Words(words, words + 3), testing::ElementsAre(41, 41, 8));
  clSVMFree(context(), words);
}

TEST_P(OnDevice, RandomCommandBuffersMatchTheirCommandsOneByOne) {
  constexpr std::size_t items = 5000;
  cl::Kernel adder(build(add_source), "add");
  std::mt19937 random(3);
  for (int round = 0; round < 10; ++round) {
    const bool in_order = round % 2 == 0;
    const cl::CommandQueue own(context, device, in_order ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    const std::vector<cl::Buffer> buffers{upload(Words(items)), upload(Words(items)), upload(Words(items))};
    std::vector<SyncPoints> last_uses(buffers.size());
    Words model(buffers.size());
    std::vector<std::function<void()>> model_steps;

    Recording recording(own);
    for (cl_uint step = 1; step <= 15; ++step) {
      const std::size_t to = random() % 3;
      const std::size_t from = (to + 1) % 3;
      SyncPoints after = last_uses[to];
      if (const auto kind = random() % 8; kind == 0) {
        recording.barrier();
        last_uses.assign(buffers.size(), {});
      } else if (kind == 1) {
        last_uses[to] = {recording.fill(buffers[to], step, after)};
        model_steps.emplace_back([&model, to, step] { model[to] = step; });
      } else if (kind < 4) {
        after.insert(after.end(), last_uses[from].begin(), last_uses[from].end());
        last_uses[from] = last_uses[to] = {recording.copy(buffers[from], buffers[to], after)};
        model_steps.emplace_back([&model, to, from] { model[to] = model[from]; });
      } else {
        adder.setArg(0, buffers[to]);
        adder.setArg(1, step);
        last_uses[to] = {recording.launch(adder, items, after)};
        model_steps.emplace_back([&model, to, step] { model[to] += step; });
      }
      if (in_order) {
        last_uses.assign(buffers.size(), {});
      }
    }
    recording.finalise();
    for (int replay = 0; replay < 3; ++replay) {
      recording.enqueue();
      std::ranges::for_each(model_steps, [](const auto& model_step) { model_step(); });
    }
    own.finish();
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      ASSERT_EQ(download(buffers[index]), Words(items, model[index])) << "round " << round;
    }
  }
}

TEST_P(OnDevice, ACommandBufferKeepsItsObjectsAndOrdersThoseThatShareAPipe) {
  const cl::CommandQueue unordered(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
  Words total{0};
  Recording recording(unordered);
  {
    const cl::Program program = build(R"(
      kernel void put(write_only pipe uint p) { uint id = get_global_id(0); write_pipe(p, &id); }
      kernel void take(read_only pipe uint p, global uint* sum) { uint n; if (read_pipe(p, &n) == 0) atomic_add(sum, n); })",
                                      "-cl-std=CL3.0");
    const cl::Pipe pipe(context, sizeof(cl_uint), 1000);
    const cl::Buffer sum(context, CL_MEM_USE_HOST_PTR, bytes_of(total), total.data());
    cl::Kernel put(program, "put");
    cl::Kernel take(program, "take");
    put.setArg(0, pipe);
    take.setArg(0, pipe);
    take.setArg(1, sum);
    recording.launch(put, 1000);
    recording.launch(take, 1000);
  }
  recording.finalise();
  const cl::Event first = recording.enqueue();
  const cl::Event second = recording.enqueue();
  unordered.finish();
  EXPECT_EQ(total, Words{999'000});
  EXPECT_EQ(first.getInfo<CL_EVENT_COMMAND_TYPE>(), CL_COMMAND_COMMAND_BUFFER_KHR);
  EXPECT_LE(first.getProfilingInfo<CL_PROFILING_COMMAND_END>(), second.getProfilingInfo<CL_PROFILING_COMMAND_START>());
}

TEST_P(OnDevice, ACommandBufferRefusesWhatItsStateForbids) {
  Recording recording(queue);
  EXPECT_STATUS(CL_INVALID_OPERATION, recording.enqueue());
  EXPECT_STATUS(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, recording.fill(upload({0}), 1, {1}));
  recording.finalise();
  EXPECT_STATUS(CL_INVALID_OPERATION, recording.barrier());
  EXPECT_STATUS(CL_SUCCESS, recording.enqueue().wait());
}

}  // namespace
}  // namespace tandem::test

// HIP's functions, each refusing what some release of HIP 5, 6 or 7 would refuse, abort on or get wrong.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "tests/gpu/stand_in/runtime.hpp"

#define HIP_CALL(...) return Runtime::get().call(__func__, [&]([[maybe_unused]] Runtime & hip) __VA_ARGS__)

namespace tandem::test::hip {
namespace {

using Address = std::uint64_t;

constexpr int out_of_memory = 2;
constexpr int not_found = 500;
constexpr int not_ready = 600;
constexpr int launch_failure = 719;
constexpr int local_memory_bytes = 64 << 10;
constexpr std::size_t hardware_queues = 4;

const Gpu& gpu(int device) {
  expect(device >= 0 && device < static_cast<int>(gpus.size()), "there is no such device");
  return gpus.at(device);
}

template <typename Word>
void fill(Runtime& hip, Address address, Word value, std::size_t count, Stream* stream) {
  expect(address % sizeof value == 0, "the address is misaligned");
  hip.enqueue(stream, [=, &hip] {
    std::fill_n(reinterpret_cast<Word*>(hip.device_bytes(address, count * sizeof value)), count, value);
    hip.filled += count * sizeof value;
  });
}

Module check_module(const void* start) {
  Module module{Runtime::current_device, {}, {}, {}};
  try {
    module.image = elf_image(start);
    module.object = read_code_object(module.image);
  } catch (const std::runtime_error& error) {
    throw Refusal{1, error.what()};
  }
  module.copy = module.image;
  const CodeObject& object = module.object;
  const Gpu& target = gpu(module.device);
  expect(std::string_view(target.architecture).starts_with(object.target + ":"), "the code is for another GPU");
  expect(object.wave_size == static_cast<unsigned>(target.wave_size), "the wave size is not the one reported");
  expect(object.version == 4 || (object.version == 5 && version >= 60'100'000), "the code object is too new");
  expect(object.undefined_symbols.empty(), "the code has undefined symbols");
  expect(std::ranges::count(object.hidden_parameters, "hidden_hostcall_buffer") == 0, "hostcalls need PCIe atomics");
  expect(!object.dynamic_stack, "HIP 5 does not know dynamic stacks");
  return module;
}

Module& use_module(Runtime& hip, Module* handle) {
  Module& module = Runtime::use(hip.modules, handle);
  expect(module.image == module.copy, "the module's image has not been kept");
  return module;
}

void check_launch(const CodeObject& kernel, const RecordedLaunch& launch) {
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    const std::uint64_t threads = std::uint64_t{launch.blocks[dimension]} * launch.block[dimension];
    expect(threads > 0 && threads >> 32 == 0, "a dimension has no threads, or 2^32 or more");
    expect(launch.blocks[dimension] <= (dimension == 0 ? 0x7fffffffU : 0xffffU), "a dimension has too many blocks");
    expect(kernel.required_group_size.empty() || kernel.required_group_size[dimension] == launch.block[dimension],
           "the block is not the one that the kernel requires");
  }
  expect(launch.block[0] * launch.block[1] * launch.block[2] <= kernel.max_group_size, "the block is too large");
  if (kernel.local_bytes + launch.local_bytes > local_memory_bytes) {
    throw Refusal{launch_failure};
  }
}

/// hipKernelNodeParams.
struct KernelNodeParams {
  std::array<unsigned, 3> block_dim;
  void** extra;
  Module* func;
  std::array<unsigned, 3> grid_dim;
  void** kernel_params;
  unsigned shared_mem_bytes;
};

Node node_of(Runtime& hip, const KernelNodeParams& parts) {
  const CodeObject& kernel = use_module(hip, parts.func).object;
  expect(parts.kernel_params != nullptr && parts.extra == nullptr, "only kernelParams works alike in every version");
  RecordedLaunch launch{parts.grid_dim, parts.block_dim, parts.shared_mem_bytes,  {},
                        nullptr,        kernel.version,  kernel.vector_registers, kernel.scalar_registers};
  check_launch(kernel, launch);
  for (const std::uint64_t bytes : kernel.parameter_bytes) {
    launch.parameters.emplace_back(static_cast<const char*>(parts.kernel_params[launch.parameters.size()]), bytes);
  }
  return {parts.func, launch};
}

void enqueue_kernel(Runtime& hip, Stream* stream, Node node) {
  node.launch.stream = stream;
  Runtime::use(hip.streams, stream).steps.emplace_back([&hip, node] {
    if (hip.kernels_paused) {
      return false;
    }
    expect(hip.modules.alive.contains(node.function), "the module was unloaded under its kernel");
    hip.launches.push_back(node.launch);
    hip.fault = hip.coming_fault;
    return true;
  });
}

Graph& use_graph(Runtime& hip, Graph* handle, bool instantiated) {
  Graph& graph = Runtime::use(hip.graphs, handle);
  expect(graph.instantiated == instantiated, "the handle is of the other kind of graph");
  expect(!graph.running, "the graph's kernels may still be reading their arguments");
  return graph;
}

}  // namespace

extern "C" {

int hipInit(unsigned flags) {
  HIP_CALL({
    expect(flags == 0, "the flags must be 0");
    hip.initialised = true;
  });
}

int hipRuntimeGetVersion(int* result) {
  HIP_CALL({ *result = version; });
}

int hipGetDeviceCount(int* count) {
  HIP_CALL({ *count = gpus.size(); });
}

int hipDeviceGet(int* device, int ordinal) {
  HIP_CALL({ *device = static_cast<int>(&gpu(ordinal) - gpus.data()); });
}

int hipDeviceGetName(char* name, int length, int device) {
  HIP_CALL({ std::snprintf(name, length, "%s", gpu(device).name); });
}

int hipDeviceGetPCIBusId(char* address, int length, int device) {
  HIP_CALL({ std::snprintf(address, length, "%s", gpu(device).pci_address); });
}

int hipDeviceTotalMem(std::size_t* bytes, int /*device*/) {
  HIP_CALL({ *bytes = stand_in_memory_bytes; });
}

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  HIP_CALL({
    const std::map<int, int> values{{5, 1'700'000},
                                    {19, 4 << 20},
                                    {26, 1024},
                                    {27, 1024},
                                    {28, 1024},
                                    {56, 1024},
                                    {63, 60},
                                    {74, local_memory_bytes},
                                    {87, gpu(device).wave_size}};
    expect(values.contains(attribute), "the attribute is unknown");
    *value = values.at(attribute);
  });
}

int hipSetDevice(int device) {
  HIP_CALL({
    gpu(device);
    Runtime::current_device = device;
  });
}

int hipSetDeviceFlags(unsigned flags) {
  HIP_CALL({
    expect(flags == 4, "waits must block");
    hip.blocking_devices.insert(Runtime::current_device);
  });
}

int hipMalloc(Address* address, std::size_t bytes) {
  HIP_CALL({
    expect(bytes > 0, "an empty allocation gives a null pointer");
    std::size_t used = bytes;
    for (const auto& [start, region] : hip.regions) {
      used += region.owned && region.device == Runtime::current_device ? region.bytes : 0;
    }
    if (used > stand_in_memory_bytes) {
      throw Refusal{out_of_memory};
    }
    auto memory = std::make_unique_for_overwrite<char[]>(bytes);
    char* data = memory.get();
    std::memset(data, 0xa5, bytes);
    *address = hip.add_region({Runtime::current_device, data, bytes, std::move(memory)});
  });
}

int hipFree(Address address) {
  HIP_CALL({
    hip.wait_for_all_streams();
    expect(hip.regions.erase(address) == 1, "the address is not an allocation's");
  });
}

int hipHostMalloc(void** host, std::size_t bytes, unsigned flags) {
  HIP_CALL({
    expect(flags == 0 && bytes > 0, "the memory must be coherent and not empty");
    std::vector<char> memory(bytes, 0x5a);
    *host = memory.data();
    hip.pinned.emplace(static_cast<char*>(*host), std::move(memory));
  });
}

int hipHostFree(void* host) {
  HIP_CALL({
    hip.wait_for_all_streams();
    expect(hip.pinned.erase(static_cast<char*>(host)) == 1, "the memory is not pinned");
  });
}

int hipHostRegister(void* host, std::size_t bytes, unsigned flags) {
  HIP_CALL({
    expect(flags == 3, "the memory must be portable and mapped");
    expect(hip.registered.emplace(host, bytes).second, "the memory is already registered");
  });
}

int hipHostUnregister(void* host) {
  HIP_CALL({
    hip.wait_for_all_streams();
    expect(hip.registered.erase(host) == 1, "the memory is not registered");
    std::erase_if(hip.regions, [&](const auto& entry) { return entry.second.data == host; });
  });
}

int hipHostGetDevicePointer(Address* address, void* host, unsigned flags) {
  HIP_CALL({
    expect(flags == 0 && hip.registered.contains(host), "the memory is not registered");
    *address = hip.add_region({Runtime::current_device, static_cast<char*>(host), hip.registered.at(host), nullptr});
  });
}

int hipMemcpyHtoDAsync(Address destination, void* source, std::size_t bytes, Stream* stream) {
  HIP_CALL({
    hip.expect_pinned(source, bytes);
    hip.enqueue(stream, [=, &hip] { std::memcpy(hip.device_bytes(destination, bytes), source, bytes); });
  });
}

int hipMemcpyDtoHAsync(void* destination, Address source, std::size_t bytes, Stream* stream) {
  HIP_CALL({
    hip.expect_pinned(destination, bytes);
    hip.enqueue(stream, [=, &hip] { std::memcpy(destination, hip.device_bytes(source, bytes), bytes); });
  });
}

int hipMemcpyDtoDAsync(Address destination, Address source, std::size_t bytes, Stream* stream) {
  HIP_CALL({
    expect(destination >= source + bytes || source >= destination + bytes, "the ranges overlap");
    hip.enqueue(stream, [=, &hip] {
      std::memcpy(hip.device_bytes(destination, bytes), hip.device_bytes(source, bytes), bytes);
    });
  });
}

int hipMemsetD8Async(Address address, unsigned char value, std::size_t count, Stream* stream) {
  HIP_CALL({ fill(hip, address, value, count, stream); });
}

int hipMemsetD16Async(Address address, unsigned short value, std::size_t count, Stream* stream) {
  HIP_CALL({ fill(hip, address, value, count, stream); });
}

int hipMemsetD32Async(Address address, int value, std::size_t count, Stream* stream) {
  HIP_CALL({ fill(hip, address, value, count, stream); });
}

int hipStreamCreateWithFlags(Stream** stream, unsigned flags) {
  HIP_CALL({
    expect(flags == 1, "the stream would wait for the default one");
    expect(hip.blocking_devices.contains(Runtime::current_device), "the device's waits would spin");
    const std::size_t others = std::ranges::count(hip.streams.alive, Runtime::current_device,
                                                  [](const auto& entry) { return entry.second->device; });
    expect(others < hardware_queues, "the stream would share a hardware queue");
    *stream = hip.streams.add({Runtime::current_device});
  });
}

int hipStreamDestroy(Stream* handle) {
  HIP_CALL({
    Stream& stream = Runtime::use(hip.streams, handle);
    expect(stream.run_until([&] { return stream.steps.empty(); }), "a kernel is still running");
    hip.streams.alive.erase(handle);
  });
}

int hipStreamWaitEvent(Stream* stream, Event* event, unsigned flags) {
  HIP_CALL({
    const std::shared_ptr<Mark> mark = Runtime::use(hip.events, event).mark;
    expect(flags == 0 && mark, "the event has not been recorded");
    Runtime::use(hip.streams, stream).steps.emplace_back([mark] { return mark->reach(); });
  });
}

int hipEventCreateWithFlags(Event** event, unsigned flags) {
  HIP_CALL({
    expect(flags == 0 || flags == 2, "the event must release to the system");
    *event = hip.events.add({Runtime::current_device, flags == 0});
  });
}

int hipEventDestroy(Event* event) {
  HIP_CALL({ hip.events.alive.erase(&Runtime::use(hip.events, event)); });
}

int hipEventRecord(Event* handle, Stream* stream) {
  HIP_CALL({
    Event& event = Runtime::use(hip.events, handle);
    event.mark = std::make_shared<Mark>(Mark{stream});
    event.queried = false;
    hip.enqueue(stream, [mark = event.mark] { mark->passed = std::chrono::steady_clock::now(); });
  });
}

int hipEventQuery(Event* handle) {
  HIP_CALL({
    Event& event = Runtime::use(hip.events, handle);
    expect(event.mark != nullptr, "the event has not been recorded");
    if (!std::exchange(event.queried, true) || !event.mark->reach()) {
      throw Refusal{not_ready};
    }
  });
}

int hipEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  HIP_CALL({
    const auto time_of = [&](Event* handle) {
      const Event& event = Runtime::use(hip.events, handle);
      expect(event.timed, "the event keeps no time");
      expect(event.mark && event.mark->passed, "the event has not happened");
      return *event.mark->passed;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

int hipModuleLoadData(Module** module, const void* image) {
  HIP_CALL({ *module = hip.modules.add(check_module(image)); });
}

int hipModuleUnload(Module* module) {
  HIP_CALL({ hip.modules.alive.erase(&use_module(hip, module)); });
}

/// A module has one kernel, so its handle serves for both.
int hipModuleGetFunction(Module** function, Module* module, const char* name) {
  HIP_CALL({
    if (use_module(hip, module).object.kernel != name) {
      throw Refusal{not_found};
    }
    *function = module;
  });
}

int hipModuleLaunchKernel(Module* function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned local_bytes, Stream* stream, void** parameters,
                          void** extra) {
  const KernelNodeParams parts{{block_x, block_y, block_z},    extra,      function,
                               {blocks_x, blocks_y, blocks_z}, parameters, local_bytes};
  HIP_CALL({ enqueue_kernel(hip, stream, node_of(hip, parts)); });
}

// A node's handle is its position, counted from 1.

int hipGraphCreate(Graph** graph, unsigned flags) {
  HIP_CALL({
    expect(flags == 0, "the flags must be 0");
    expect(version >= 60'000'000, "HIP 5 gains nothing by a graph");
    *graph = hip.graphs.add({Runtime::current_device});
  });
}

int hipGraphAddKernelNode(std::size_t* node, Graph* handle, const std::size_t* after, std::size_t after_count,
                          const KernelNodeParams* parts) {
  HIP_CALL({
    std::vector<Node>& nodes = use_graph(hip, handle, false).nodes;
    expect(nodes.empty() ? after_count == 0 : after_count == 1 && *after == nodes.size(),
           "the kernel could run beside the one before");
    nodes.push_back(node_of(hip, *parts));
    *node = nodes.size();
  });
}

int hipGraphInstantiateWithFlags(Graph** replay, Graph* graph, unsigned long long flags) {
  HIP_CALL({
    expect(flags == 0, "the flags must be 0");
    *replay = hip.graphs.add({Runtime::current_device, use_graph(hip, graph, false).nodes, true});
  });
}

int hipGraphExecKernelNodeSetParams(Graph* replay, std::size_t node, const KernelNodeParams* parts) {
  HIP_CALL({
    Node& changed = use_graph(hip, replay, true).nodes.at(node - 1);
    expect(changed.function == parts->func, "a node keeps its kernel");
    changed = node_of(hip, *parts);
  });
}

int hipGraphLaunch(Graph* replay, Stream* stream) {
  HIP_CALL({
    for (const Node& node : use_graph(hip, replay, true).nodes) {
      enqueue_kernel(hip, stream, node);
    }
    replay->running = true;
    hip.enqueue(stream, [replay] { replay->running = false; });
  });
}

int hipGraphExecDestroy(Graph* replay) {
  HIP_CALL({ hip.graphs.alive.erase(&use_graph(hip, replay, true)); });
}

int hipGraphDestroy(Graph* graph) {
  HIP_CALL({ hip.graphs.alive.erase(&use_graph(hip, graph, false)); });
}

}  // extern "C"

}  // namespace tandem::test::hip

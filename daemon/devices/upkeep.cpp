#include "daemon/devices/upkeep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <future>
#include <map>
#include <random>

#include "daemon/devices/probe.hpp"

namespace tandem::daemon {
namespace {

constexpr const char* source = R"(
  void linger(local volatile uint* word) {
    for (int round = 0; round < 200; round++) *word = *word & 0;
  }

  kernel void wipe_local_memory(local volatile uint* words, ulong count) {
    for (uint index = get_local_id(0); index < count; index += get_local_size(0)) words[index] = 0;
    linger(&words[get_local_id(0)]);
  }

  // PTX cannot name registers, so this fills them with values that are all alive at once.
  kernel void wipe_vector_registers() {
    local volatile uint zero;
    uint held[240];
    zero = 0;
    #pragma unroll
    for (int index = 0; index < 240; index++) held[index] = zero;
    #pragma unroll
    for (int index = 0; index < 240; index++) zero = held[index];
  }

  kernel void wipe_scalar_registers() {
    local volatile uint word;
    linger(&word);
  }

  // In each group of 256, a word becomes a function of the one opposite, and `total` gains their sum.
  kernel void exercise(global uint* words, global uint* total) {
    local uint opposite[256];
    opposite[255 - get_local_id(0)] = words[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint word = opposite[get_local_id(0)];
    words[get_global_id(0)] = word * 2654435761u + (uint)(0.5f * (word & 0xffff));
    atomic_add(total, word);
  })";

constexpr std::size_t exercised_group = 256;
constexpr std::uint32_t exercised(std::uint32_t word) { return word * 2654435761U + (word & 0xffff) / 2; }

/// Calls `start` with a callback, and returns what that is given.
template <typename Result, typename Start>
Result wait_for(const Start& start) {
  const auto promise = std::make_shared<std::promise<Result>>();
  start([promise](Result result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

void complete(const std::function<void(Completion)>& start) {
  if (const auto outcome = wait_for<Outcome>(start); !outcome.succeeded()) {
    throw std::runtime_error(outcome.message);
  }
}

void set_arguments(KernelLaunch& launch, const std::array<std::uint64_t, 2>& values) {
  launch.arguments.assign(reinterpret_cast<const char*>(values.data()), sizeof values);
}

/// Device memory that is freed at the end of a scope, for other processes too.
class Allocations {
 public:
  explicit Allocations(DeviceMemory& memory) : memory_(memory) {}
  Allocations(const Allocations&) = delete;
  Allocations& operator=(const Allocations&) = delete;
  ~Allocations() {
    for (const DeviceAddress address : addresses_) {
      memory_.release(address);
    }
    memory_.trim();
  }

  DeviceAddress add(std::size_t bytes) { return addresses_.emplace_back(memory_.allocate(bytes)); }

 private:
  DeviceMemory& memory_;
  std::vector<DeviceAddress> addresses_;
};

}  // namespace

/// The kernels above. It stands between the device and the compiler, to ask for the wipes that OpenCL C cannot express,
/// and to keep tuning from changing what a wave takes up.
class Upkeep::Kernels final : public Compiler {
 public:
  explicit Kernels(Compiler& compiler) : compiler_(compiler) {
    kernels::CompileRequest request;
    request.mutable_build()->set_format(v1::PROGRAM_FORMAT_OPENCL_C);
    request.mutable_build()->set_content(source);
    const kernels::BuiltProgram program = compile(request).program();
    request.mutable_extract()->set_program_bitcode(program.bitcode());
    for (const v1::KernelSignature& signature : program.kernels()) {
      request.mutable_extract()->set_kernel(signature.name());
      by_name_[signature.name()] = std::make_shared<kernels::PortableKernel>(compile(request).kernel());
    }
  }

  [[nodiscard]] const std::shared_ptr<const kernels::PortableKernel>& named(const std::string& name) const {
    return by_name_.at(name);
  }

  void request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) override {
    kernels::CodeRequest& code = *request.mutable_generate();
    code.mutable_target()->clear_compute_units();
    if (code.kernel_bitcode() == named("wipe_vector_registers")->bitcode()) {
      code.set_wiped_registers(kernels::REGISTER_KIND_VECTOR);
    } else if (code.kernel_bitcode() == named("wipe_scalar_registers")->bitcode()) {
      code.set_wiped_registers(kernels::REGISTER_KIND_SCALAR);
    }
    compiler_.request(std::move(request), std::move(done));
  }

 private:
  kernels::CompileResponse compile(const kernels::CompileRequest& request) {
    auto response = wait_for<kernels::CompileResponse>([&](const auto& done) { compiler_.request(request, done); });
    if (response.has_failure()) {
      throw std::runtime_error("cannot compile the kernels that look after the device: " + response.failure());
    }
    return response;
  }

  Compiler& compiler_;
  std::map<std::string, std::shared_ptr<const kernels::PortableKernel>> by_name_;
};

Upkeep::Upkeep(const ProbedDevice& probed, Pool& pool, Compiler& compiler)
    : probed_(probed),
      kernels_(std::make_unique<Kernels>(compiler)),
      device_(open_accelerator(probed, pool, *kernels_)) {}

Upkeep::~Upkeep() = default;

KernelLaunch Upkeep::launch_of(const std::string& kernel, std::uint64_t groups, std::uint64_t group_size) {
  return {.kernel = kernels_->named(kernel),
          .arguments = {},
          .geometry = {.global_size = {groups * group_size, 1, 1}, .group_size = {group_size, 1, 1}},
          .box = {.end = {groups, 1, 1}},
          .mappings = {},
          .timed = false};
}

void Upkeep::scrub_compute_units() {
  // Two to eight times as many groups as any compute unit holds of each kind.
  const std::uint64_t units = probed_.info().compute_units();
  constexpr std::uint64_t wave = 64;
  Chain chain{
      {launch_of("wipe_vector_registers", 32 * units, wave), launch_of("wipe_scalar_registers", 128 * units, wave)}};
  // A unit's local memory need not be a multiple of the most that a group may have, and smaller pieces reach the rest.
  const std::uint64_t most_bytes = probed_.info().local_memory_bytes();
  for (const std::uint64_t bytes : {most_bytes, std::uint64_t{16} << 10, std::uint64_t{11} << 10}) {
    KernelLaunch& launch =
        chain.launches.emplace_back(launch_of("wipe_local_memory", 8 * (most_bytes / bytes + 1) * units, wave));
    launch.local_bytes = bytes;
    set_arguments(launch, {0, bytes / sizeof(std::uint32_t)});
  }
  complete([&](Completion done) { device_->chain_runner()->launch_chain(std::move(chain), std::move(done)); });
}

void Upkeep::scrub_free_memory() {
  constexpr std::uint64_t smallest_bytes = std::uint64_t{64} << 10;
  Allocations all(*device_->own_memory());
  DeviceAddress last = 0;
  std::uint64_t left = probed_.info().memory_bytes();
  for (std::uint64_t bytes = std::bit_floor(left); bytes >= smallest_bytes; bytes /= 2) {
    try {
      for (; left >= bytes; left -= bytes) {
        last = all.add(bytes);
      }
    } catch (const OutOfDeviceMemory&) {
      continue;
    }
  }
  // Allocations are zeroed before anything that follows them.
  if (last != 0) {
    complete([&](Completion done) { device_->fill(last, 1, std::string(1, '\0'), std::move(done)); });
  }
}

void Upkeep::self_test() {
  const std::uint64_t groups = std::uint64_t{16} * probed_.info().compute_units();
  std::vector<std::uint32_t> sent(groups * exercised_group);
  std::ranges::generate(sent, std::mt19937(std::random_device()()));
  const std::size_t bytes = std::span(sent).size_bytes();
  // The total follows the words.
  std::vector<std::uint32_t> received(sent.size() + 1);
  const std::size_t all_bytes = std::span(received).size_bytes();

  DeviceMemory& memory = *device_->own_memory();
  Allocations allocations(memory);
  const DeviceAddress address = allocations.add(all_bytes);
  KernelLaunch launch = launch_of("exercise", groups, exercised_group);
  launch.mappings = {{address, all_bytes, address}};
  set_arguments(launch, {address, address + bytes});
  complete([&](Completion done) { memory.upload(address, sent.data(), bytes, std::move(done)); });
  complete([&](Completion done) { device_->launch(launch, std::move(done)); });
  complete([&](Completion done) { memory.download(received.data(), address, all_bytes, std::move(done)); });

  std::size_t wrong = 0;
  std::uint32_t total = 0;
  for (std::size_t index = 0; index < sent.size(); ++index) {
    wrong += received[index] != exercised(sent[index ^ (exercised_group - 1)]) ? 1 : 0;
    total += sent[index];
  }
  wrong += received.back() != total ? 1 : 0;
  if (wrong > 0) {
    throw std::runtime_error(fmt::format("the self-test got {} of {} results wrong", wrong, received.size()));
  }
}

}  // namespace tandem::daemon

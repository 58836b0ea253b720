// The one interface behind which the CPU, GPUs and test devices stand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "scheduler/footprint.hpp"

namespace tandem::daemon {

/// The job's compiler. `done` is called once, from another thread, also if the compiler has died.
class Compiler {
 public:
  virtual ~Compiler() = default;
  virtual void request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) = 0;
};

struct Outcome {
  /// ERROR_CODE_UNSPECIFIED on success.
  v1::ErrorCode error = v1::ERROR_CODE_UNSPECIFIED;
  std::string message = {};
  /// When the work itself ran, without compiling or queueing, in nanoseconds of CLOCK_MONOTONIC.
  std::uint64_t started = 0;
  std::uint64_t ended = 0;
  /// For a chain: how the time divides among its launches, in any unit. Empty if that is not known.
  std::vector<double> shares = {};
  /// For a chain that is to be explained: nothing, or for each launch how it ran.
  std::vector<std::string> remarks = {};

  [[nodiscard]] bool succeeded() const { return error == v1::ERROR_CODE_UNSPECIFIED; }
};

/// Called exactly once, from any thread, possibly before the call that took it returns.
using Completion = std::function<void(Outcome)>;

/// An address as one device sees it. On the CPU device it equals the job's address.
using DeviceAddress = std::uint64_t;

/// Where an allocation lies on a device.
struct Mapping {
  std::uint64_t address;
  std::uint64_t bytes;
  DeviceAddress device_address;

  [[nodiscard]] scheduler::Range range() const { return {address, address + bytes}; }
};

struct KernelLaunch {
  /// A device keeps compiled code for as long as this lives.
  std::shared_ptr<const kernels::PortableKernel> kernel;
  /// At least the kernel's argument_bytes.
  std::string arguments;
  /// The group size is set if the kernel observes groups; otherwise the device may run it in any shape.
  kernels::Geometry geometry;
  kernels::Box box;
  std::uint32_t local_bytes = 0;
  /// Every allocation that the launch may touch, in order of address.
  std::vector<Mapping> mappings;
  /// Whether a client will see the outcome's times. If not, they may include some microseconds of starting the work.
  bool timed = true;
  /// Whether what it writes will be read again while it is still in the cache.
  bool outputs_reused = false;
  /// On the CPU device, a count other than 0 keeps the launch to that run of compute units.
  std::uint32_t first_unit = 0;
  std::uint32_t unit_count = 0;
  /// If set, called before the launch runs, from any thread, unless an earlier launch was told about the same code.
  std::function<void(const kernels::Specialisation& built_in, const std::string& report)> report = {};
};

/// Launches that give the result of running one after another. None of them prints.
struct Chain {
  std::vector<KernelLaunch> launches;
  /// Whole allocations whose content is dead afterwards, so that a device need not write it. They are mapped all the
  /// same.
  std::vector<scheduler::Range> temporaries = {};
  bool explained = false;
};

/// What a device offers if it does better with a whole chain than with one launch at a time.
class ChainRunner {
 public:
  virtual ~ChainRunner() = default;

  /// Compiles first where it has no code. If that fails for any launch, none of them runs.
  virtual void launch_chain(Chain chain, Completion done) = 0;
};

/// Thrown when a device has no room for an allocation.
class OutOfDeviceMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A memory apart from the host's.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  /// Zeroed, and aligned to at least 256 bytes.
  virtual DeviceAddress allocate(std::size_t bytes) = 0;
  virtual void release(DeviceAddress address) = 0;
  /// Frees at once the blocks that release() has kept for reuse.
  virtual void trim() {}

  /// Lets kernels reach host memory in place, as shared USM needs.
  virtual DeviceAddress map_host(void* host, std::size_t bytes) = 0;
  virtual void unmap_host(void* host) = 0;

  virtual void upload(DeviceAddress destination, const void* source, std::size_t bytes, Completion done) = 0;
  virtual void download(void* destination, DeviceAddress source, std::size_t bytes, Completion done) = 0;
};

/// Calls come from one thread at a time and do not wait for the work. Operations that are unfinished together are
/// independent, and may run in any order or at once. Whatever they point to stays valid until they complete.
class Device {
 public:
  virtual ~Device() = default;

  /// Null if the device works in the host's memory.
  virtual DeviceMemory* own_memory() = 0;

  /// Null if it takes only single launches.
  virtual ChainRunner* chain_runner() { return nullptr; }

  /// Starts compiling for a launch that is to come, and tells whether working code is ready. Of the launch's mappings
  /// it reads only the job's addresses.
  virtual bool prepare(const KernelLaunch& launch) = 0;
  /// Compiles first if it has no code for such a launch.
  virtual void launch(KernelLaunch launch, Completion done) = 0;
  virtual void copy(DeviceAddress destination, DeviceAddress source, std::size_t bytes, Completion done) = 0;
  virtual void fill(DeviceAddress destination, std::size_t bytes, std::string pattern, Completion done) = 0;
};

}  // namespace tandem::daemon

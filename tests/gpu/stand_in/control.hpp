// How a test steers and inspects a stand-in for libamdhip64.
//
// The stand-in has two GPUs, a gfx906 and a gfx1010. It carries out copies and fills and only records launches. It
// does so as late as HIP may, when an event that follows them is queried, so that a missing wait shows. Device
// addresses cannot be dereferenced, and new memory is dirty.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tandem::test {

inline constexpr std::size_t stand_in_memory_bytes = std::size_t{256} << 20;

struct RecordedLaunch {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> block;
  unsigned local_bytes;
  std::vector<std::string> parameters;
  const void* stream;
  unsigned code_object_version;
  std::uint64_t vector_registers;
  std::uint64_t scalar_registers;
};

class StandInControl {
 public:
  /// The rules broken since the last call, and the objects that are alive now. Ends any fault or pause.
  virtual std::vector<std::string> take_complaints() = 0;
  /// Those that have run since the last call.
  virtual std::vector<RecordedLaunch> take_launches() = 0;
  virtual std::size_t calls(const std::string& function) = 0;
  /// By the fills that have run.
  virtual std::size_t filled_bytes() = 0;
  virtual std::string read_device_memory(std::uint64_t address, std::size_t bytes) = 0;

  /// The next call of `function` does nothing and returns `status`.
  virtual void fail_once(const std::string& function, int status) = 0;
  /// The next kernel faults: as in HIP 7, every call from then on returns `status`.
  virtual void fault_in_next_kernel(int status) = 0;
  /// While set, kernels do not end.
  virtual void pause_kernels(bool paused) = 0;

 protected:
  ~StandInControl() = default;
};

}  // namespace tandem::test

extern "C" tandem::test::StandInControl* stand_in_control();

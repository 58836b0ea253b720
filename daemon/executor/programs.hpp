#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/devices/device.hpp"
#include "daemon/executor/monitor.hpp"
#include "daemon/executor/replies.hpp"
#include "scheduler/balancing/speeds.hpp"
#include "scheduler/ids.hpp"

namespace tandem::daemon {

struct Program;

/// One kernel of a program, shared by its numbers and its unfinished launches.
struct Kernel {
  std::string name;
  std::shared_ptr<Program> program;
  /// The nodes that wait for it to be analysed. The first of them asks for that.
  std::vector<scheduler::NodeId> waiting;
  bool analysed = false;

  /// Once analysed: the kernel, or null and why not.
  std::shared_ptr<const kernels::PortableKernel> portable;
  v1::ErrorCode error = v1::ERROR_CODE_UNSPECIFIED;
  std::string failure;
  /// Part of the program.
  const v1::KernelSignature* signature = nullptr;

  /// Whether the CPU has been told to compile it.
  bool prepared = false;
  scheduler::KernelCosts costs;
  /// In nanoseconds, for the latest launch that was large enough to chain, wherever it ran.
  std::optional<double> time_per_item;

  /// For messages.
  std::string display_name;

  void adopt(kernels::PortableKernel extracted);
};

/// A kernel of the executor's own making, which belongs to no program and has no named parameters.
std::shared_ptr<Kernel> make_own_kernel(kernels::PortableKernel portable);

/// The job's programs and kernels. A kernel is extracted and analysed when it is first launched. Used inside the
/// Monitor.
class Programs {
 public:
  static constexpr std::size_t most_programs = std::size_t{1} << 16;
  static constexpr std::size_t most_kernels = std::size_t{1} << 24;

  Programs(Compiler& compiler, Monitor& monitor, Replies& replies)
      : compiler_(compiler), monitor_(monitor), replies_(replies) {}

  void build(v1::BuildProgram& command);
  void define(const v1::DefineKernel& command);
  void release(std::uint64_t program);

  /// Null if the number is not defined.
  [[nodiscard]] std::shared_ptr<Kernel> find(std::uint64_t kernel) const;
  /// For a kernel that is not analysed yet. The node comes out of next_informed() once it is.
  void await(const std::shared_ptr<Kernel>& kernel, scheduler::NodeId node);
  std::optional<scheduler::NodeId> next_informed();

 private:
  struct Entry {
    std::shared_ptr<Program> program;
    std::unordered_map<std::string, std::shared_ptr<Kernel>> kernels;
    std::vector<std::uint64_t> kernel_numbers;
  };

  Entry& entry(std::uint64_t program);
  void built(std::uint64_t number, Program& program, kernels::CompileResponse& response);
  void extract(const std::shared_ptr<Kernel>& kernel);
  void settle(Kernel& kernel, v1::ErrorCode error, std::string failure);

  Compiler& compiler_;
  Monitor& monitor_;
  Replies& replies_;
  std::unordered_map<std::uint64_t, Entry> programs_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Kernel>> kernels_;
  std::deque<scheduler::NodeId> informed_;
};

}  // namespace tandem::daemon

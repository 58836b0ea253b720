#pragma once

#include <memory>
#include <span>
#include <vector>

#include "client/cpp/core/kernel.hpp"
#include "client/cpp/opencl/host_mirror.hpp"
#include "client/cpp/opencl/program.hpp"

namespace tandem::opencl {

/// CL_KERNEL_ARG_ACCESS_NONE unless the parameter is a pipe.
cl_kernel_arg_access_qualifier pipe_access(const v1::Parameter& parameter);

class Buffer;

struct BufferUse {
  Buffer* buffer;
  /// Known only if the buffer has a mirror.
  bool may_write;
};

/// A kernel's arguments, kept as the block that a launch sends. Buffers are not retained, as the standard has it.
class Arguments {
 public:
  explicit Arguments(const v1::KernelSignature& signature);

  void set(cl_uint index, std::size_t size, const void* value);
  /// For shared virtual memory.
  void set_pointer(cl_uint index, const void* pointer);

  /// Refuses if one is not set, or if two are the ends of one pipe.
  void check() const;
  [[nodiscard]] std::span<const std::byte> block() const { return block_; }
  [[nodiscard]] std::size_t local_bytes() const { return local_bytes_; }
  /// What a launch declares for its pipes.
  [[nodiscard]] std::vector<client::Access> pipe_accesses() const;
  [[nodiscard]] std::vector<BufferUse> buffers() const;

  /// Calls `visit(mirror, may_write)` for each buffer that uses the program's memory.
  void visit_mirrors(const auto& visit) const {
    for (std::size_t index = 0; has_had_mirror_ && index < slots_.size(); ++index) {
      if (const Slot& slot = slots_[index]; slot.mirror) {
        visit(*slot.mirror, slot.may_write);
      }
    }
  }

 private:
  struct Slot {
    const v1::Parameter* parameter;
    cl_kernel_arg_access_qualifier pipe_end;
    client::Access pipe = {};
    cl_mem buffer = nullptr;
    bool is_set = false;
    bool may_write = false;
    std::size_t local_bytes = 0;
    std::shared_ptr<HostMirror> mirror = {};
  };

  void set_buffer(Slot& slot, cl_mem handle);
  void lay_out_local_memory();
  void store(const Slot& slot, std::uint64_t word);

  std::vector<Slot> slots_;
  std::vector<std::byte> block_;
  std::size_t unset_;
  std::size_t local_bytes_ = 0;
  bool has_had_mirror_ = false;
  bool has_pipes_ = false;
};

/// Any number of threads may launch it, but not while one sets an argument.
class Kernel : public Object<Kernel, cl_kernel, CL_INVALID_KERNEL> {
 public:
  Kernel(Program& program, const std::string& name);

  [[nodiscard]] Program& program() const { return *attachment_.program; }
  /// Refuses with `status` if the program is not built for the device.
  [[nodiscard]] const client::Kernel& on(const Device& device, cl_int status) const;
  /// The name and the parameters are the same on every device.
  [[nodiscard]] const v1::KernelSignature& signature() const { return signature_; }
  Arguments& arguments() { return arguments_; }

 private:
  /// Keeps the program from being built again.
  struct Attachment {
    explicit Attachment(Program& owner) : program(owner), builds(owner.attach_kernel()) {}
    Attachment(const Attachment&) = delete;
    ~Attachment() { program->detach_kernel(); }

    Reference<Program> program;
    std::vector<Build> builds;
  };

  const v1::KernelSignature& define(const std::string& name);

  Attachment attachment_;
  /// By device of the program. Null where it has no executable.
  std::vector<std::shared_ptr<client::Kernel>> cores_;
  const v1::KernelSignature& signature_;
  Arguments arguments_;
};

}  // namespace tandem::opencl

#include <algorithm>
#include <cstring>

#include "client/cpp/opencl/buffer.hpp"
#include "client/cpp/opencl/kernel.hpp"
#include "support/rounding.hpp"

namespace tandem::opencl {
namespace {

/// More than any device has, and little enough that sums cannot overflow.
constexpr std::size_t excessive_local_bytes = std::size_t{1} << 32;

}  // namespace

cl_kernel_arg_access_qualifier pipe_access(const v1::Parameter& parameter) {
  const std::string& qualifiers = parameter.type_qualifiers();
  if (!qualifiers.ends_with("pipe")) {
    return CL_KERNEL_ARG_ACCESS_NONE;
  }
  return qualifiers.starts_with("write_only") ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY : CL_KERNEL_ARG_ACCESS_READ_ONLY;
}

Arguments::Arguments(const v1::KernelSignature& signature)
    : block_(signature.argument_bytes()), unset_(signature.parameters_size()) {
  for (const v1::Parameter& parameter : signature.parameters()) {
    slots_.push_back({.parameter = &parameter, .pipe_end = pipe_access(parameter)});
  }
}

void Arguments::set(cl_uint index, std::size_t size, const void* value) {
  require(index < slots_.size(), CL_INVALID_ARG_INDEX);
  Slot& slot = slots_[index];
  switch (slot.parameter->kind()) {
    case v1::PARAMETER_KIND_GLOBAL_POINTER:
    case v1::PARAMETER_KIND_CONSTANT_POINTER: {
      require(size == sizeof(cl_mem), CL_INVALID_ARG_SIZE);
      cl_mem handle = nullptr;
      if (value != nullptr) {
        std::memcpy(static_cast<void*>(&handle), value, size);
      }
      set_buffer(slot, handle);
      break;
    }
    case v1::PARAMETER_KIND_LOCAL_POINTER:
      require(value == nullptr, CL_INVALID_ARG_VALUE);
      require(size > 0, CL_INVALID_ARG_SIZE);
      slot.local_bytes = std::min(size, excessive_local_bytes);
      lay_out_local_memory();
      break;
    default:
      require(value != nullptr, CL_INVALID_ARG_VALUE);
      require(size == slot.parameter->bytes(), CL_INVALID_ARG_SIZE);
      std::memcpy(block_.data() + slot.parameter->offset(), value, size);
  }
  unset_ -= std::exchange(slot.is_set, true) ? 0 : 1;
}

void Arguments::set_pointer(cl_uint index, const void* pointer) {
  require(index < slots_.size(), CL_INVALID_ARG_INDEX);
  const v1::ParameterKind kind = slots_[index].parameter->kind();
  require((kind == v1::PARAMETER_KIND_GLOBAL_POINTER || kind == v1::PARAMETER_KIND_CONSTANT_POINTER) &&
              slots_[index].pipe_end == CL_KERNEL_ARG_ACCESS_NONE,
          CL_INVALID_ARG_VALUE);
  set(index, sizeof(cl_mem), nullptr);
  store(slots_[index], reinterpret_cast<std::uintptr_t>(pointer));
}

void Arguments::set_buffer(Slot& slot, cl_mem handle) {
  const Buffer* buffer = handle != nullptr ? &Buffer::from(handle) : nullptr;
  const bool takes_pipe = slot.pipe_end != CL_KERNEL_ARG_ACCESS_NONE;
  require(takes_pipe == (buffer != nullptr && buffer->pipe), CL_INVALID_MEM_OBJECT);
  if (takes_pipe) {
    has_pipes_ = true;
    slot.pipe = buffer->whole_access();
  }
  store(slot, buffer != nullptr ? reinterpret_cast<std::uintptr_t>(buffer->address) : 0);
  slot.buffer = handle;
  slot.mirror = buffer != nullptr ? buffer->mirror : nullptr;
  if (slot.mirror) {
    has_had_mirror_ = true;
    slot.may_write = (buffer->flags & CL_MEM_READ_ONLY) == 0 &&
                     slot.parameter->kind() == v1::PARAMETER_KIND_GLOBAL_POINTER &&
                     slot.parameter->type_qualifiers().find("const") == std::string::npos;
  }
}

void Arguments::check() const {
  require(unset_ == 0, CL_INVALID_KERNEL_ARGS);
  for (std::size_t index = 0; has_pipes_ && index < slots_.size(); ++index) {
    const auto is_other_end = [&slot = slots_[index]](const Slot& other) {
      return slot.pipe.address != nullptr && other.pipe.address == slot.pipe.address && other.pipe_end != slot.pipe_end;
    };
    if (std::ranges::any_of(slots_, is_other_end)) {
      report("a kernel cannot both read and write the same pipe");
      throw Refusal(CL_INVALID_KERNEL_ARGS);
    }
  }
}

std::vector<client::Access> Arguments::pipe_accesses() const {
  std::vector<client::Access> accesses;
  for (std::size_t index = 0; has_pipes_ && index < slots_.size(); ++index) {
    if (slots_[index].pipe.address != nullptr) {
      accesses.push_back(slots_[index].pipe);
    }
  }
  return accesses;
}

std::vector<BufferUse> Arguments::buffers() const {
  std::vector<BufferUse> uses;
  for (const Slot& slot : slots_) {
    if (slot.buffer != nullptr) {
      uses.push_back({&Buffer::from(slot.buffer), slot.may_write});
    }
  }
  return uses;
}

void Arguments::lay_out_local_memory() {
  local_bytes_ = 0;
  for (const Slot& slot : slots_) {
    if (slot.local_bytes > 0) {
      const std::size_t offset = support::round_up(local_bytes_, base_alignment);
      store(slot, offset);
      local_bytes_ = offset + slot.local_bytes;
    }
  }
}

void Arguments::store(const Slot& slot, std::uint64_t word) {
  std::memcpy(block_.data() + slot.parameter->offset(), &word, sizeof word);
}

}  // namespace tandem::opencl

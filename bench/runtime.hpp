// The little that a workload needs of a compute API. Commands run in the order given.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace bench {

/// Lives as long as its Runtime.
struct Buffer {
  void* handle;
};

/// A buffer that may be released while kernels that use it are unfinished. A call takes its handle when submitted.
struct Temporary {
  void* handle;
  std::size_t bytes;
};

using Argument = std::variant<Buffer, const Temporary*, int, float>;

struct KernelCall {
  std::string name;
  /// The fastest-moving dimension first.
  std::vector<std::size_t> global_size;
  /// Empty to let the runtime choose.
  std::vector<std::size_t> group_size;
  std::vector<Argument> arguments;
};

/// Thrown for a kernel that is not written for this API.
struct NoSuchKernel {};

class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void* allocate_temporary(std::size_t bytes) = 0;
  /// These two do not wait.
  virtual void release_temporary(void* handle) = 0;
  virtual void write(Buffer buffer, const void* data, std::size_t bytes) = 0;
  virtual void read(Buffer buffer, void* data, std::size_t bytes) = 0;
  /// Returns a function that submits the call. `file` holds the kernel's OpenCL C source.
  virtual std::function<void()> prepare(const std::string& file, const KernelCall& call) = 0;
  virtual void finish() = 0;
};

/// Each worker program links one implementation.
std::unique_ptr<Runtime> open_runtime(bool on_gpu);

}  // namespace bench

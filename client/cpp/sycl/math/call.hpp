// One call of a library routine, which checks its operands and submits kernels that are embedded here as OpenCL C.
#pragma once

#include <initializer_list>
#include <sycl/detail/library.hpp>

#include "client/cpp/sycl/runtime.hpp"
#include "support/rounding.hpp"
#include "wire/routines.hpp"

namespace sycl::detail {

namespace wire = ::tandem::wire;

enum class Source : std::uint8_t { routines, elementwise, fold, sort };

/// The source's macros beyond those that describe the type, as "NAME=VALUE".
using Macros = std::vector<std::string>;

/// Builds the program at its first use, without waiting.
const client::Kernel& library_kernel(Source source, Element type, const Macros& macros, const std::string& name);
/// The kernel of a routine in wire/routines.hpp. `argument_bytes` is given for one that only declares.
const client::Kernel& routine_kernel(Element type, std::string_view name, size_t argument_bytes = 0);

std::int64_t size_of(Element type);
/// What OpenCL C calls it, or its real part.
std::string part_name(Element type);
wire::Scalar scalar_of(Element type, const void* value);
using ::tandem::support::divide_up;

/// One dimension of an array. The step counts elements.
struct Axis {
  std::int64_t count;
  std::int64_t step = 1;
};

/// The bytes from an array's lowest element to its highest.
struct ArraySpan : Memory {
  [[nodiscard]] std::uint64_t address() const { return reinterpret_cast<std::uintptr_t>(first); }
  [[nodiscard]] ArraySpan written() const { return {*this, true}; }
  [[nodiscard]] bool overlaps(const ArraySpan& other) const {
    return address() < other.address() + other.bytes && other.address() < address() + bytes;
  }

  bool writes = false;
};

struct KernelCall {
  template <typename Arguments>
  KernelCall(const client::Kernel& kernel, const Arguments& block, const LaunchShape& shape)
      : kernel(kernel), arguments(std::as_bytes(std::span(&block, 1))), shape(shape) {}

  const client::Kernel& kernel;
  std::span<const std::byte> arguments;
  LaunchShape shape;
};

/// Argument blocks whose every entry has 8 bytes.
template <typename... Words>
std::array<std::uint64_t, sizeof...(Words)> block_of(Words... words) {
  return {static_cast<std::uint64_t>(words)...};
}

inline nd_range<1> in_groups(size_t groups, size_t size) { return {groups * size, size}; }

/// Each node that it submits follows the one before.
class LibraryCall {
 public:
  /// With a null `domain`, errors are sycl::exception and not oneMath's.
  LibraryCall(queue& owner, const char* domain, const char* name, Events after)
      : owner_(owner), domain_(domain), name_(name), after_(after) {}

  /// Throws an invalid argument unless it holds. `position` is for LAPACK.
  void require(bool holds, std::string_view otherwise, std::int64_t position = 0) const;
  /// Checks that the array lies in its buffer or allocation. It starts `offset` elements in.
  [[nodiscard]] ArraySpan operand(const char* name, Memory memory, std::int64_t element_bytes,
                                  std::span<const Axis> axes, std::int64_t offset = 0) const;
  [[nodiscard]] ArraySpan operand(const char* name, Memory memory, std::int64_t element_bytes,
                                  std::initializer_list<Axis> axes) const {
    return operand(name, memory, element_bytes, std::span(axes));
  }
  /// Lasts for the call's nodes, or as long as the graph that records them.
  ArraySpan scratch(size_t bytes);

  [[nodiscard]] bool is_for_cpu() const { return owner_.get_device().is_cpu(); }
  [[nodiscard]] bool is_recorded() const;

  void launch(const KernelCall& call, std::initializer_list<ArraySpan> operands);
  /// One node of two launches. `plan` is given the address of the partial results, and a function to call with them.
  using Launches = std::function<void(const KernelCall& first, const KernelCall& combine)>;
  void reduce(size_t partial_bytes, std::initializer_list<ArraySpan> operands,
              const std::function<void(std::uint64_t partials, const Launches& launches)>& plan);
  /// The destination may be the program's own memory.
  void copy(void* destination, const ArraySpan& source);
  /// The last node. If there was none, one that only follows the call's dependencies.
  event finish();

 private:
  void submit(std::initializer_list<ArraySpan> operands, const std::function<void(handler&)>& record);

  queue& owner_;
  const char* domain_;
  const char* name_;
  Events after_;
  std::optional<event> last_;
  std::shared_ptr<std::vector<std::shared_ptr<void>>> scratch_;
};

/// How fold.cl shares out so many elements. As for a SYCL reduction, the groups and their lengths grow alike.
struct Stretches {
  static constexpr std::int64_t group = 64;

  /// Each stretch is a multiple of `grain`, which is one of `group`.
  explicit Stretches(std::int64_t count, std::int64_t grain = group);

  std::int64_t length;
  std::int64_t groups;
};

struct Strided {
  ArraySpan operand;
  /// Of element 0, which comes last if the step is negative.
  std::uint64_t address;
  std::int64_t step;
};

/// Folds `count` terms of x and y into `result`, as the macros say.
void fold(LibraryCall& call, Element type, Macros macros, std::int64_t count, const Strided& x, const Strided& y,
          size_t sum_bytes, const ArraySpan& result);

}  // namespace sycl::detail

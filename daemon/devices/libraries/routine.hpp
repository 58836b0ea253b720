// A launch of a library routine (wire/routines.hpp), cut down to its box and in the device's addresses.
#pragma once

#include <optional>
#include <variant>

#include "daemon/devices/device.hpp"
#include "wire/routines.hpp"

namespace tandem::daemon {

/// Column-major matrices, or with `increment` a vector, as BLAS takes them.
struct BlasOperand {
  /// The lowest, if the increment is negative.
  DeviceAddress address = 0;
  /// 'N', 'T' or 'C'.
  char form = 'N';
  int pitch = 1;
  int increment = 1;
  std::int64_t batch_step = 0;
};

/// GEMM, or GEMV if `b` and `c` are vectors. `rows` and `depth` are those of `a` once it has its form.
struct BlasCall {
  bool of_vector;
  int rows, columns, depth, batch;
  BlasOperand a, b, c;
};

struct ProductCall : wire::Product {
  wire::Number type;
  kernels::Extent extent;

  [[nodiscard]] ProductCall part(const kernels::Box& box) const;
  /// Nothing if BLAS has no such call.
  [[nodiscard]] std::optional<BlasCall> for_blas() const;
};

struct FactorsCall : wire::Factors {
  wire::Number type;
  bool is_cholesky;
  bool solves;
};

struct FourierCall : wire::Fourier {
  wire::Number type;
  std::int64_t batch;
};

using Routine = std::variant<ProductCall, FactorsCall, FourierCall>;

/// Nothing for any other kernel. A launch without mappings keeps the job's addresses.
std::optional<Routine> routine_of(const KernelLaunch& launch);

/// Whether the kernel's own code does the work too.
inline bool is_portable(const Routine& routine) { return std::holds_alternative<ProductCall>(routine); }

/// Roughly the floating-point operations that one work-item stands for. At least 1.
double operations_per_item(const Routine& routine);

}  // namespace tandem::daemon

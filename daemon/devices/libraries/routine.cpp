#include "daemon/devices/libraries/routine.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

#include "daemon/devices/reach.hpp"

namespace tandem::daemon {
namespace {

template <typename Arguments>
Arguments arguments_of(const KernelLaunch& launch) {
  Arguments arguments;
  std::memcpy(&arguments, launch.arguments.data(), std::min(sizeof arguments, launch.arguments.size()));
  return arguments;
}

template <typename... Operands>
void translate(const KernelLaunch& launch, Operands&... operands) {
  for (std::uint64_t* address : {&operands.address...}) {
    if (const Mapping* mapping = mapping_at(launch, *address)) {
      *address += mapping->device_address - mapping->address;
    }
  }
}

bool fits_int(std::int64_t value) { return value >= -INT_MAX && value <= INT_MAX; }

std::optional<BlasOperand> as_matrix(const wire::Matrices& matrices, std::int64_t rows, std::int64_t columns) {
  const auto with = [&](char form, std::int64_t pitch, std::int64_t least) -> std::optional<BlasOperand> {
    if (pitch < std::max<std::int64_t>(least, 1) || !fits_int(pitch)) {
      return std::nullopt;
    }
    return BlasOperand{matrices.address, form, static_cast<int>(pitch), 1, matrices.batch_step};
  };
  const bool is_plain = matrices.row_step == 1 && matrices.conjugated == 0;
  if (const auto plain = is_plain ? with('N', matrices.column_step, rows) : std::nullopt) {
    return plain;
  }
  return matrices.column_step == 1 ? with(matrices.conjugated != 0 ? 'C' : 'T', matrices.row_step, columns)
                                   : std::nullopt;
}

std::optional<BlasOperand> as_vector(const wire::Matrices& column, std::int64_t length, wire::Number type) {
  if (column.conjugated != 0 || column.row_step == 0 || !fits_int(column.row_step)) {
    return std::nullopt;
  }
  const std::int64_t lowest = std::min<std::int64_t>(column.row_step * (length - 1), 0);
  return BlasOperand{.address = column.address + lowest * number_bytes(type),
                     .increment = static_cast<int>(column.row_step)};
}

}  // namespace

ProductCall ProductCall::part(const kernels::Box& box) const {
  ProductCall cut = *this;
  const auto advance = [&](wire::Matrices& matrices, std::uint64_t row, std::uint64_t column) {
    matrices.address += (row * matrices.row_step + column * matrices.column_step + box.begin[2] * matrices.batch_step) *
                        number_bytes(type);
  };
  advance(cut.a, box.begin[0], 0);
  advance(cut.b, 0, box.begin[1]);
  advance(cut.c, box.begin[0], box.begin[1]);
  std::ranges::transform(box.end, box.begin, cut.extent.begin(), std::minus());
  return cut;
}

std::optional<BlasCall> ProductCall::for_blas() const {
  if (std::ranges::max(extent) > INT_MAX || depth < 1 || !fits_int(depth)) {
    return std::nullopt;
  }
  const auto [rows, columns, batch] =
      std::array<int, 3>{static_cast<int>(extent[0]), static_cast<int>(extent[1]), static_cast<int>(extent[2])};
  const bool of_vector = columns == 1 && batch == 1 && b.conjugated == 0;
  const auto left = as_matrix(a, rows, depth);
  const auto right = of_vector ? as_vector(b, depth, type) : as_matrix(b, depth, columns);
  const auto result = of_vector ? as_vector(c, rows, type) : as_matrix(c, rows, columns);
  if (!left || !right || !result || result->form != 'N') {
    return std::nullopt;
  }
  return BlasCall{of_vector, rows, columns, static_cast<int>(depth), batch, *left, *right, *result};
}

std::optional<Routine> routine_of(const KernelLaunch& launch) {
  std::string_view name = launch.kernel->facts().display_name();
  if (!name.starts_with(wire::routine_prefix)) {
    return std::nullopt;
  }
  name.remove_prefix(wire::routine_prefix.size());
  const std::size_t letter = name.empty() ? name.npos : wire::number_letters.find(name.front());
  if (letter == name.npos) {
    return std::nullopt;
  }
  const auto type = static_cast<wire::Number>(letter);
  name.remove_prefix(1);

  if (name == "gemm") {
    ProductCall call{arguments_of<wire::Product>(launch), type, {}};
    translate(launch, call.a, call.b, call.c);
    return call.part(launch.box);
  }
  if (name == "getrf" || name == "getrs" || name == "potrf" || name == "potrs") {
    FactorsCall call{arguments_of<wire::Factors>(launch), type, name.front() == 'p', name.back() == 's'};
    translate(launch, call.matrix, call.pivots, call.result);
    return call;
  }
  if (name == "dft") {
    FourierCall call{arguments_of<wire::Fourier>(launch), type,
                     static_cast<std::int64_t>(launch.box.end[1] - launch.box.begin[1])};
    call.rank = std::clamp<std::int64_t>(call.rank, 1, 3);
    translate(launch, call.input, call.output);
    for (wire::Words* words : {&call.input, &call.output}) {
      words->address += launch.box.begin[1] * words->step * sizeof(std::uint32_t);
    }
    return call;
  }
  return std::nullopt;
}

double operations_per_item(const Routine& routine) {
  double operations = 1;
  if (const auto* product = std::get_if<ProductCall>(&routine)) {
    operations = 2.0 * static_cast<double>(product->depth);
  } else if (const auto* factors = std::get_if<FactorsCall>(&routine)) {
    operations = std::pow(factors->rows, 2) * static_cast<double>(factors->columns);
  } else {
    const auto& fourier = std::get<FourierCall>(routine);
    for (const std::int64_t length : std::span(fourier.lengths).first(fourier.rank)) {
      operations *= static_cast<double>(length);
    }
    operations *= 5 * std::log2(operations);
  }
  return std::max(1.0, operations);
}

}  // namespace tandem::daemon

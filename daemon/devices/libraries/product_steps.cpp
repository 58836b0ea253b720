#include <algorithm>
#include <cmath>

#include "daemon/devices/libraries/host_blas.hpp"
#include "daemon/devices/libraries/steps.hpp"

namespace tandem::daemon {
namespace {

/// BLAS packs both operands anew for each block of the result, which costs little at this size. A larger block would
/// keep a worker from other tasks, and from a change of grant, for too long.
constexpr double most_block_elements = 2048.0 * 2048;
constexpr std::size_t batch_pieces_per_worker = 8;

void multiply(const ProductCall& product) {
  const BlasCall call = *product.for_blas();
  const HostBlas::Routines& blas = host_blas()->of(product.type);
  const auto& [a, b, c] = std::tie(call.a, call.b, call.c);
  for (int index = 0; index < call.batch; ++index) {
    const auto at = [&](const BlasOperand& operand) {
      return reinterpret_cast<void*>(operand.address + index * operand.batch_step * number_bytes(product.type));
    };
    if (call.of_vector) {
      const bool is_plain = a.form == 'N';
      blas.gemv(a.form, is_plain ? call.rows : call.depth, is_plain ? call.depth : call.rows, &product.alpha, at(a),
                a.pitch, at(b), b.increment, &product.beta, at(c), c.increment);
    } else {
      blas.gemm(a.form, b.form, call.rows, call.columns, call.depth, &product.alpha, at(a), a.pitch, at(b), b.pitch,
                &product.beta, at(c), c.pitch);
    }
  }
}

/// How many pieces to cut along each dimension: whole matrices if there are enough, and else blocks near to square.
kernels::Extent choose_grid(const ProductCall& call, std::size_t workers) {
  const auto [rows, columns, batch] = call.extent;
  const double elements = static_cast<double>(rows) * static_cast<double>(columns);
  const double operations = 2 * elements * static_cast<double>(call.depth);
  if (batch >= 4 * workers && elements <= most_block_elements) {
    const std::size_t most = std::min(batch, batch_pieces_per_worker * workers);
    return {1, 1, worthwhile_pieces(operations * static_cast<double>(batch), most)};
  }
  const auto rounds =
      static_cast<std::size_t>(std::ceil(elements / most_block_elements / static_cast<double>(workers)));
  const std::size_t blocks = worthwhile_pieces(operations, rounds * workers);
  kernels::Extent best{1, 1, batch};
  const auto edges = [&](const kernels::Extent& grid) { return (rows - 1) / grid[0] + (columns - 1) / grid[1]; };
  for (std::size_t down = 1; down <= blocks; ++down) {
    const kernels::Extent grid{std::min(down, rows), std::min(blocks / down, columns), batch};
    if (blocks % down == 0 && edges(grid) < edges(best)) {
      best = grid;
    }
  }
  return best;
}

}  // namespace

Steps steps_for(const ProductCall& call, std::size_t workers) {
  const kernels::Extent grid = choose_grid(call, workers);
  Steps steps(grid[0] * grid[1] * grid[2]);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    kernels::Box box;
    for (std::size_t dimension = 0, rest = index; dimension < 3; rest /= grid[dimension++]) {
      box.begin[dimension] = border(call.extent[dimension], rest % grid[dimension], grid[dimension]);
      box.end[dimension] = border(call.extent[dimension], rest % grid[dimension] + 1, grid[dimension]);
    }
    steps[index].work = [part = call.part(box)] { multiply(part); };
  }
  return steps;
}

}  // namespace tandem::daemon

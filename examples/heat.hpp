// The kernels of the heat equation, for a whole plate or a strip of its rows.
//
// Every product is by a power of two, so the plate has the same bits on every device, with or without fused
// multiply-add.
#pragma once

#include <cinttypes>
#include <cstdio>
#include <sycl/sycl.hpp>

namespace examples {

using Plate = sycl::buffer<float, 2>;

/// `first_row` is the number that the strip's first row has in the whole plate.
inline void heat_top_edge(sycl::queue& queue, Plate& plate, size_t first_row = 0) {
  queue.submit([&](sycl::handler& group) {
    sycl::accessor cells(plate, group, sycl::write_only, sycl::no_init);
    group.parallel_for(plate.get_range(),
                       [=](sycl::id<2> cell) { cells[cell] = first_row + cell[0] == 0 ? 100.0F : 0.0F; });
  });
}

/// One step in time, for all cells but those on the edges.
inline void diffuse(sycl::queue& queue, Plate& from, Plate& to) {
  queue.submit([&](sycl::handler& group) {
    sycl::accessor old(from, group, sycl::read_only);
    sycl::accessor next(to, group, sycl::write_only);
    group.parallel_for(from.get_range() - 2, [=](sycl::id<2> inner) {
      const size_t y = inner[0] + 1;
      const size_t x = inner[1] + 1;
      const float neighbours = (old[y - 1][x] + old[y + 1][x]) + (old[y][x - 1] + old[y][x + 1]);
      // The floor keeps the far side of the plate out of the subnormal numbers, which are slow.
      const float heat = 0.5F * old[y][x] + 0.125F * neighbours;
      next[y][x] = heat < 0x1p-64F ? 0 : heat;
    });
  });
}

struct Totals {
  double heat = 0;
  std::uint64_t checksum = 0;
};

/// Over the first `rows` rows. The strips' totals add up to the plate's.
inline Totals measure(sycl::queue& queue, Plate& plate, size_t rows, size_t first_row = 0) {
  const size_t width = plate.get_range()[1];
  Totals totals;
  {
    sycl::buffer heat(&totals.heat, sycl::range(1));
    sycl::buffer checksum(&totals.checksum, sycl::range(1));
    queue.submit([&](sycl::handler& group) {
      sycl::accessor cells(plate, group, sycl::read_only);
      group.parallel_for(
          sycl::range(rows, width), sycl::reduction(heat, group, sycl::plus<>()),
          sycl::reduction(checksum, group, sycl::plus<>()), [=](sycl::item<2> cell, auto& heat_sum, auto& check_sum) {
            heat_sum += cells[cell];
            check_sum += sycl::bit_cast<std::uint32_t>(cells[cell]) * (first_row * width + cell.get_linear_id() + 1);
          });
    });
    queue.wait_and_throw();
  }
  return totals;
}

inline void print_totals(size_t size, size_t steps, const Totals& totals) {
  std::printf("%zu x %zu cells, %zu steps\nmean temperature %.6f\nchecksum %016" PRIx64 "\n", size, size, steps,
              totals.heat / static_cast<double>(size * size), totals.checksum);
}

}  // namespace examples

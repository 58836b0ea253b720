// Heat spreads into a square plate from its top edge: a stencil over two buffers, and a reduction.
//
// Every product is by a power of two, so the plate has the same bits on every device, with or without fused
// multiply-add.
#include <chrono>
#include <cinttypes>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"

namespace {

using Plate = sycl::buffer<float, 2>;

void heat_top_edge(sycl::queue& queue, Plate& plate) {
  queue.submit([&](sycl::handler& group) {
    sycl::accessor cells(plate, group, sycl::write_only, sycl::no_init);
    group.parallel_for(plate.get_range(), [=](sycl::id<2> cell) { cells[cell] = cell[0] == 0 ? 100.0F : 0.0F; });
  });
}

void diffuse(sycl::queue& queue, Plate& from, Plate& to) {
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

void simulate(const examples::Arguments& arguments) {
  const size_t size = examples::number(arguments, 0, 1024, 3, 1 << 20);
  const size_t steps = examples::number(arguments, 1, 1000, 0, 1'000'000'000);
  sycl::queue queue(examples::rethrow);
  const auto start = std::chrono::steady_clock::now();

  Plate current(sycl::range(size, size));
  Plate next(current.get_range());
  heat_top_edge(queue, current);
  heat_top_edge(queue, next);
  for (size_t step = 0; step < steps; ++step) {
    diffuse(queue, current, next);
    std::swap(current, next);
  }

  double heat = 0;
  std::uint64_t checksum = 0;
  {
    sycl::buffer heat_buffer(&heat, sycl::range(1));
    sycl::buffer checksum_buffer(&checksum, sycl::range(1));
    queue.submit([&](sycl::handler& group) {
      sycl::accessor cells(current, group, sycl::read_only);
      group.parallel_for(current.get_range(), sycl::reduction(heat_buffer, group, sycl::plus<>()),
                         sycl::reduction(checksum_buffer, group, sycl::plus<>()),
                         [=](sycl::item<2> cell, auto& heat_sum, auto& check_sum) {
                           heat_sum += cells[cell];
                           check_sum += sycl::bit_cast<std::uint32_t>(cells[cell]) * (cell.get_linear_id() + 1);
                         });
    });
    queue.wait_and_throw();
  }

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%zu x %zu cells, %zu steps\nmean temperature %.6f\nchecksum %016" PRIx64 "\n", size, size, steps,
              heat / static_cast<double>(current.size()), checksum);
  std::fprintf(stderr, "%.3f s on %s\n", elapsed.count(),
               queue.get_device().get_info<sycl::info::device::name>().c_str());
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, "heat_equation [SIZE [STEPS]]", 2, simulate); }

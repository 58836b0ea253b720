// Heat spreads into a square plate from its top edge: a stencil over two buffers, and a reduction.
#include <chrono>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"
#include "examples/heat.hpp"

namespace {

void simulate(const examples::Arguments& arguments) {
  const size_t size = examples::number(arguments, 0, 1024, 3, 1 << 20);
  const size_t steps = examples::number(arguments, 1, 1000, 0, 1'000'000'000);
  sycl::queue queue(examples::rethrow);
  const auto start = std::chrono::steady_clock::now();

  examples::Plate current(sycl::range(size, size));
  examples::Plate next(current.get_range());
  examples::heat_top_edge(queue, current);
  examples::heat_top_edge(queue, next);
  for (size_t step = 0; step < steps; ++step) {
    examples::diffuse(queue, current, next);
    std::swap(current, next);
  }

  const examples::Totals totals = examples::measure(queue, current, size);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  examples::print_totals(size, steps, totals);
  std::fprintf(stderr, "%.3f s on %s\n", elapsed.count(),
               queue.get_device().get_info<sycl::info::device::name>().c_str());
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, "heat_equation [SIZE [STEPS]]", 2, simulate); }

// Solves Poisson's equation on a square by conjugate gradients. The iteration is a while node of a recorded graph, so
// the server decides when to stop, and the whole solve takes one round trip.
#include <chrono>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"

namespace {

namespace tandem = sycl::ext::tandem;
using Graph = sycl::ext::oneapi::experimental::command_graph<>;

constexpr double tolerance = 1e-10;

struct Progress {
  /// Squared lengths of the residual: at the start, now, and after the current step.
  double initial;
  double residual;
  double next_residual;
  double curvature;
  unsigned iterations;
  bool goes_on;
};

/// The unknowns lie inside a border of zeros.
struct Grid {
  size_t size;

  [[nodiscard]] size_t cells() const { return (size + 2) * (size + 2); }
  [[nodiscard]] sycl::range<2> inside() const { return {size, size}; }
  [[nodiscard]] size_t index(sycl::id<2> cell) const { return (cell[0] + 1) * (size + 2) + cell[1] + 1; }
  [[nodiscard]] double laplacian(const double* values, size_t i) const {
    return 4 * values[i] - values[i - 1] - values[i + 1] - values[i - size - 2] - values[i + size + 2];
  }
};

struct Vectors {
  double* solution;
  double* residual;
  double* direction;
};

auto sum_into(double* total) {
  return sycl::reduction(total, sycl::plus<>(), sycl::property::reduction::initialize_to_identity());
}

Graph record_iteration(sycl::queue& queue, Grid grid, Vectors vectors, Progress* progress, unsigned most_iterations) {
  Graph iteration(queue);
  auto* const image = tandem::temporary<double>(iteration, grid.cells());
  iteration.begin_recording(queue);
  queue.parallel_for(grid.inside(), sum_into(&progress->curvature), [=](sycl::id<2> cell, auto& curvature) {
    const size_t i = grid.index(cell);
    image[i] = grid.laplacian(vectors.direction, i);
    curvature += vectors.direction[i] * image[i];
  });
  queue.parallel_for(grid.inside(), sum_into(&progress->next_residual), [=](sycl::id<2> cell, auto& length) {
    const size_t i = grid.index(cell);
    const double step = progress->residual / progress->curvature;
    vectors.solution[i] += step * vectors.direction[i];
    vectors.residual[i] -= step * image[i];
    length += vectors.residual[i] * vectors.residual[i];
  });
  queue.parallel_for(grid.inside(), [=](sycl::id<2> cell) {
    const size_t i = grid.index(cell);
    vectors.direction[i] = vectors.residual[i] + progress->next_residual / progress->residual * vectors.direction[i];
  });
  queue.single_task([=] {
    progress->residual = progress->next_residual;
    ++progress->iterations;
    progress->goes_on =
        progress->residual > tolerance * tolerance * progress->initial && progress->iterations < most_iterations;
  });
  iteration.end_recording();
  return iteration;
}

/// Starts from a solution of zero, for the right-hand side that `wanted` would give.
Graph record_solver(sycl::queue& queue, Grid grid, const double* wanted, double* solution, Progress* progress,
                    unsigned most_iterations) {
  Graph solver(queue);
  const Vectors vectors{solution, tandem::temporary<double>(solver, grid.cells()),
                        tandem::temporary<double>(solver, grid.cells())};
  const Graph iteration = record_iteration(queue, grid, vectors, progress, most_iterations);

  solver.begin_recording(queue);
  queue.fill(vectors.solution, 0.0, grid.cells());
  queue.fill(vectors.direction, 0.0, grid.cells());
  queue.parallel_for(grid.inside(), sum_into(&progress->initial), [=](sycl::id<2> cell, auto& length) {
    const size_t i = grid.index(cell);
    vectors.direction[i] = vectors.residual[i] = grid.laplacian(wanted, i);
    length += vectors.residual[i] * vectors.residual[i];
  });
  queue.single_task([=] {
    progress->residual = progress->initial;
    progress->iterations = 0;
    progress->goes_on = progress->initial > 0;
  });
  queue.submit([&](sycl::handler& group) { tandem::run_while(group, &progress->goes_on, iteration); });
  solver.end_recording();
  return solver;
}

void solve(const examples::Arguments& arguments) {
  const Grid grid{examples::number(arguments, 0, 256, 1, 1 << 15)};
  const auto most_iterations = static_cast<unsigned>(examples::number(arguments, 1, 100'000, 1, 1'000'000'000));
  sycl::queue queue(examples::rethrow, sycl::property::queue::in_order());

  std::vector<double> wanted(grid.cells());
  for (size_t y = 0; y < grid.size; ++y) {
    for (size_t x = 0; x < grid.size; ++x) {
      wanted[grid.index({y, x})] = std::cos(0.05 * static_cast<double>(x)) + static_cast<double>((x * y) % 7) / 7;
    }
  }
  const auto device_wanted = examples::allocate<double>(queue, grid.cells());
  const auto device_solution = examples::allocate<double>(queue, grid.cells());
  const auto device_progress = examples::allocate<Progress>(queue, 1);
  const auto solver =
      record_solver(queue, grid, device_wanted.get(), device_solution.get(), device_progress.get(), most_iterations)
          .finalize();

  const auto start = std::chrono::steady_clock::now();
  std::vector<double> solution(grid.cells());
  Progress progress{};
  queue.copy(wanted.data(), device_wanted.get(), grid.cells());
  queue.ext_oneapi_graph(solver);
  queue.copy(device_solution.get(), solution.data(), grid.cells());
  queue.copy(device_progress.get(), &progress, 1);
  queue.wait_and_throw();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double residual = std::sqrt(progress.residual / progress.initial);
  if (residual > tolerance) {
    throw std::runtime_error("no convergence in " + std::to_string(progress.iterations) + " iterations");
  }
  double error = 0;
  for (size_t i = 0; i < grid.cells(); ++i) {
    error = std::max(error, std::abs(solution[i] - wanted[i]));
  }
  std::printf("%zu x %zu unknowns, %u iterations\nrelative residual %.1e\nlargest error %.1e\n", grid.size, grid.size,
              progress.iterations, residual, error);
  std::fprintf(stderr, "%.3f s on %s\n", elapsed.count(),
               queue.get_device().get_info<sycl::info::device::name>().c_str());
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run(argc, argv, "conjugate_gradients [SIZE [MOST_ITERATIONS]]", 2, solve);
}

// The heat equation over several nodes: each MPI rank has a strip of rows, and trades its outer ones with its
// neighbours after every step. It prints what heat_equation does, however many ranks there are.
//
//   srun --nodes 2 tandem run heat_equation_mpi
#include <mpi.h>

#include <sycl/sycl.hpp>
#include <vector>

#include "examples/arguments.hpp"
#include "examples/heat.hpp"

namespace {

using examples::Plate;

/// Sends the row `from` to one neighbour, and replaces the row `to` with what the other neighbour sends.
void pass_row(Plate& strip, size_t from, int receiver, size_t to, int sender) {
  const sycl::range<2> row(1, strip.get_range()[1]);
  const int count = static_cast<int>(row.size());
  std::vector<float> values(row.size());
  // A host accessor to one row moves only that row.
  if (receiver != MPI_PROC_NULL) {
    const sycl::host_accessor sent(strip, row, sycl::id<2>(from, 0), sycl::read_only);
    std::copy(sent.begin(), sent.end(), values.begin());
  }
  MPI_Sendrecv_replace(values.data(), count, MPI_FLOAT, receiver, 0, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (sender != MPI_PROC_NULL) {
    const sycl::host_accessor received(strip, row, sycl::id<2>(to, 0), sycl::write_only, sycl::no_init);
    std::copy(values.begin(), values.end(), received.begin());
  }
}

void simulate(const examples::Arguments& arguments) {
  const size_t size = examples::number(arguments, 0, 1024, 3, 1 << 20);
  const size_t steps = examples::number(arguments, 1, 1000, 0, 1'000'000'000);
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (size - 2 < static_cast<size_t>(ranks)) {
    throw std::invalid_argument("the plate has fewer inner rows than there are ranks");
  }
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;

  // A strip has its share of the inner rows, and one more on each side: a neighbour's, or the plate's edge.
  const size_t first_row = (size - 2) * rank / ranks;
  const size_t own_rows = (size - 2) * (rank + 1) / ranks - first_row;
  sycl::queue queue(examples::rethrow);
  Plate current(sycl::range(own_rows + 2, size));
  Plate next(current.get_range());
  examples::heat_top_edge(queue, current, first_row);
  examples::heat_top_edge(queue, next, first_row);
  for (size_t step = 0; step < steps; ++step) {
    examples::diffuse(queue, current, next);
    std::swap(current, next);
    pass_row(current, own_rows, below, 0, above);
    pass_row(current, 1, above, own_rows + 1, below);
  }

  // A strip's last two rows are the next one's first.
  const examples::Totals own = examples::measure(queue, current, own_rows + (rank + 1 == ranks ? 2 : 0), first_row);
  examples::Totals totals;
  MPI_Reduce(&own.heat, &totals.heat, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Reduce(&own.checksum, &totals.checksum, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    examples::print_totals(size, steps, totals);
  }
  MPI_Finalize();
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, "heat_equation_mpi [SIZE [STEPS]]", 2, simulate); }

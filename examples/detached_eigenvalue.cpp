// Leaves the server to find a matrix's largest eigenvalue, by power iteration, and collects the answer in another run.
//
//   detached_eigenvalue submit [SIZE]   prints the job's id, and exits at once
//   detached_eigenvalue collect ID      waits for the job, and prints its result
#include <cmath>
#include <iostream>
#include <numbers>
#include <oneapi/math.hpp>
#include <sycl/ext/tandem/detached.hpp>

#include "examples/arguments.hpp"

namespace {

namespace experimental = sycl::ext::oneapi::experimental;
namespace tandem = sycl::ext::tandem;
namespace blas = oneapi::math::blas::row_major;

struct Search {
  double eigenvalue = 0;
  double length = 0;
  int goes_on = 1;
};

std::string submit(std::int64_t size) {
  // The covariance of a random walk.
  std::vector<double> covariance(size * size);
  for (std::int64_t index = 0; index < size * size; ++index) {
    covariance[index] = static_cast<double>(std::min(index / size, index % size) + 1);
  }

  sycl::queue queue(sycl::property::queue::in_order{});
  auto* matrix = sycl::malloc_device<double>(covariance.size(), queue);
  auto* vector = sycl::malloc_device<double>(size, queue);
  auto* product = sycl::malloc_device<double>(size, queue);
  auto* search = sycl::malloc_shared<Search>(1, queue);
  *search = {};
  queue.fill(vector, 1.0, size);

  experimental::command_graph round(queue);
  round.begin_recording(queue);
  blas::gemv(queue, oneapi::math::transpose::nontrans, size, size, 1.0, matrix, size, vector, 1, 0.0, product, 1);
  blas::nrm2(queue, size, product, 1, &search->length);
  queue.parallel_for(size, [=](size_t i) { vector[i] = product[i] / search->length; });
  queue.single_task([=] {
    search->goes_on = std::fabs(search->length - search->eigenvalue) > 1e-12 * search->length;
    search->eigenvalue = search->length;
  });
  round.end_recording();

  experimental::command_graph graph(queue);
  graph.add([&](sycl::handler& group) { tandem::run_while(group, &search->goes_on, round); });

  const tandem::detached_job job = tandem::job_submission(queue, graph, "eigenvalue")
                                       .input(matrix, covariance.data(), covariance.size())
                                       .output("eigenvalue.npy", &search->eigenvalue, 1)
                                       .output("eigenvector.npy", vector, size)
                                       .submit();
  for (void* memory : std::initializer_list<void*>{matrix, vector, product, search}) {
    sycl::free(memory, queue);
  }
  return job.id();
}

void collect(const std::string& id) {
  const tandem::detached_job job(id);
  const double found = job.result<double>("eigenvalue.npy").at(0);
  const auto size = static_cast<double>(job.result<double>("eigenvector.npy").size());
  std::cout << "found " << found << "; in theory " << 0.25 / std::pow(std::sin(std::numbers::pi / (4 * size + 2)), 2)
            << '\n';
}

void run(const examples::Arguments& arguments) {
  if (!arguments.empty() && arguments[0] == "submit") {
    std::cout << submit(static_cast<std::int64_t>(examples::number(arguments, 1, 1000, 1, 50'000))) << '\n';
  } else if (arguments.size() == 2 && arguments[0] == "collect") {
    collect(arguments[1]);
  } else {
    throw std::invalid_argument("say submit, or collect and a job's id");
  }
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run(argc, argv, "detached_eigenvalue submit [SIZE] | collect ID", 2, run);
}

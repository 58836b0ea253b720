// Submits the jobs of a sample journal: see make-journal.
#include <cstdlib>
#include <sycl/ext/tandem/detached.hpp>

int main() {
  namespace experimental = sycl::ext::oneapi::experimental;
  namespace tandem = sycl::ext::tandem;
  constexpr size_t count = 64;
  constexpr size_t group_size = 32;

  sycl::queue queue{sycl::property::queue::in_order{}};
  auto* words = sycl::malloc_device<unsigned>(count, queue);
  auto* total = sycl::malloc_device<unsigned>(1, queue);
  queue.fill(words, 0U, count);
  queue.fill(total, 0U, 1);

  // Word i gains 3 i + 1. Each group's words are then reversed, and their total is printed.
  experimental::command_graph graph(queue);
  graph.begin_recording(queue);
  queue.parallel_for(
      count, [=](size_t i) { words[i] += static_cast<unsigned>(sycl::fdim(3.0 * static_cast<double>(i), 0.0)) + 1; });
  queue.submit([&](sycl::handler& commands) {
    const sycl::local_accessor<unsigned> reversed(group_size, commands);
    commands.parallel_for(sycl::nd_range<1>(count, group_size), [=](sycl::nd_item<1> item) {
      reversed[group_size - 1 - item.get_local_id(0)] = words[item.get_global_id(0)];
      sycl::group_barrier(item.get_group());
      const unsigned word = words[item.get_global_id(0)] = reversed[item.get_local_id(0)];
      const unsigned sum = sycl::reduce_over_group(item.get_sub_group(), word, sycl::plus<>());
      if (item.get_sub_group().leader()) {
        sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::device>(*total).fetch_add(sum);
      }
    });
  });
  queue.single_task([=] { experimental::printf("total %u\n", *total); });
  graph.end_recording();

  tandem::job_submission submission(queue, graph, "sample");
  submission.output("out", words, count);
  const tandem::detached_job succeeded = submission.submit();
  succeeded.wait();
  // NOLINTNEXTLINE(bugprone-command-processor): a fixed command line.
  if (std::system("tandem node drain") != 0) {
    return 1;
  }
  const tandem::detached_job queued = submission.input(words, succeeded, "out").submit();
  submission.input(words, queued, "out").submit();
  const tandem::detached_job cancelled = submission.submit();
  submission.input(words, cancelled, "out").submit();
  cancelled.cancel();
}

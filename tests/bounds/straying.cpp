// A SYCL program whose kernels leave their arrays. It prints each failure. bounds_test.cpp knows its line numbers.
#include <cstdio>
#include <sycl/sycl.hpp>

class Shifted;
class Summed;
class Counted;
class Followed;

int main() {
  sycl::queue queue([](const sycl::exception_list& failures) {
    for (const std::exception_ptr& failure : failures) {
      try {
        std::rethrow_exception(failure);
      } catch (const sycl::exception& error) {
        std::puts(error.what());
      }
    }
  });

  sycl::buffer<int, 2> grid({4, 10});
  queue.submit([&](sycl::handler& group) {
    const sycl::accessor cells(grid, group, sycl::write_only);
    group.parallel_for<Shifted>(grid.get_range(), [=](sycl::id<2> id) { cells[id[0]][id[1] + 1] = 1; });
  });
  queue.wait_and_throw();

  int* const values = sycl::malloc_device<int>(5000, queue);
  int* const total = sycl::malloc_device<int>(1, queue);
  queue.fill(values, 7, 5000).wait();
  queue.parallel_for<Summed>(sycl::range(5001), sycl::reduction(total, sycl::plus<>()),
                             [=](sycl::id<1> id, auto& sum) { sum += values[id]; });
  queue.wait_and_throw();

  int* const counts = sycl::malloc_device<int>(7, queue);
  queue.single_task<Counted>([=] {
    using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
    Counter(counts[values[0]]).fetch_add(1);
  });
  queue.wait_and_throw();

  int* const spare = sycl::malloc_device<int>(3, queue);
  int** const link = sycl::malloc_device<int*>(1, queue);
  queue.copy(&spare, link, 1).wait();
  queue.parallel_for<Followed>(4, [=](size_t i) { (*link)[i] = 1; });
  queue.wait_and_throw();
}

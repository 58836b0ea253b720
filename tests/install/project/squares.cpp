#include "squares.hpp"

void fill_with_squares(sycl::queue& queue, sycl::buffer<float>& values) {
  queue.submit([&](sycl::handler& group) {
    const sycl::accessor out(values, group, sycl::write_only, sycl::no_init);
    group.parallel_for(values.get_range(), [=](sycl::id<1> i) { out[i] = static_cast<float>(i[0] * i[0] + OFFSET); });
  });
}

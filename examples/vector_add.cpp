#include <iostream>
#include <sycl/sycl.hpp>
#include <vector>

int main() {
  std::vector<float> a(1'000'000, 1.5F), b(a.size(), 2.0F), sum(a.size());
  sycl::queue queue;
  {
    sycl::buffer a_buffer(a), b_buffer(b), sum_buffer(sum);
    queue.submit([&](sycl::handler& group) {
      sycl::accessor x(a_buffer, group, sycl::read_only);
      sycl::accessor y(b_buffer, group, sycl::read_only);
      sycl::accessor z(sum_buffer, group, sycl::write_only, sycl::no_init);
      group.parallel_for(sum.size(), [=](sycl::id<1> i) { z[i] = x[i] + y[i]; });
    });
  }  // The buffers write their results back here.
  std::cout << "1.5 + 2 = " << sum.back() << " on " << queue.get_device().get_info<sycl::info::device::name>() << '\n';
}

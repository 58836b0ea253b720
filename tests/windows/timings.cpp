// Prints how long a round trip takes and how fast bulk data moves. It leaves work for the program's exit to finish.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <sycl/sycl.hpp>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

template <typename Action>
double median_seconds(std::size_t runs, const Action& action) {
  std::vector<double> times(runs);
  for (double& time : times) {
    const auto start = Clock::now();
    action();
    time = std::chrono::duration<double>(Clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

}  // namespace

int main() {
  sycl::queue queue{sycl::property::queue::in_order()};
  std::vector<char> data(std::size_t{128} << 20, 1);
  char* const memory = sycl::malloc_device<char>(data.size(), queue);
  const auto gigabytes = static_cast<double>(data.size()) / 1e9;

  const double trip = median_seconds(1001, [&] { queue.single_task([=] { *memory = 0; }).wait(); });
  const double up = median_seconds(5, [&] { queue.copy(data.data(), memory, data.size()).wait(); });
  const double down = median_seconds(5, [&] { queue.copy(memory, data.data(), data.size()).wait(); });
  std::printf("round trip %.0f us\nupload %.2f GB/s\ndownload %.2f GB/s\n", 1e6 * trip, gigabytes / up,
              gigabytes / down);

  queue.submit([](sycl::handler& group) {
    group.host_task([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      std::puts("the last task ran");
    });
  });
}

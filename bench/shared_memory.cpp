// What shared USM costs beside device USM, on the last device of whichever server the environment selects.
//
// usage: shared_memory [MiB]
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Word = std::uint32_t;

/// The median, in milliseconds, of the runs that follow two for warming up: at least three, for a quarter of a second.
double milliseconds(const std::function<void()>& prepare, const std::function<void()>& run) {
  std::vector<double> times;
  double total = 0;
  for (int round = 0; times.size() < 3 || total < 250; ++round) {
    prepare();
    const Clock::time_point start = Clock::now();
    run();
    if (round >= 2) {
      total += times.emplace_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

class Bench {
 public:
  explicit Bench(std::size_t words) : words_(words) {
    std::printf("%s, %zu MiB\n%-52s %10s %10s\n", queue_.get_device().get_info<sycl::info::device::name>().c_str(),
                words * sizeof(Word) >> 20, "launches and one wait, in ms", "device", "shared");
    queue_.fill(device_, Word{1}, words).wait_and_throw();
    device_launch_ = milliseconds([] {}, [&] { scramble(device_, 1, 1); });
    shared_ = sycl::malloc_shared<Word>(words, queue_);
    std::fill_n(shared_, words, 1);
  }

  void run() {
    print("the allocation is not involved", device_launch_, milliseconds([] {}, [&] { scramble(device_, 1, 1); }));
    compare("one word of it is rewritten", [&](Word* data) { scramble(data, 1, 1); });
    const auto read = [&](Word* data) { read_all(data); };
    compare("all is read; nothing has changed", read);
    compare("all is read; the host changed a word in each MiB", read, [&] { change((1 << 20) / sizeof(Word)); });
    compare("all is read; the host changed all", read, [&] { change(1); });
    compare("all is rewritten", [&](Word* data) { scramble(data, words_, 1); });
    compare("all is read 50 times", [&](Word* data) { read_all(data, 50); });
    compare("all is rewritten 50 times", [&](Word* data) { scramble(data, words_, 50); });
    auto* const small = sycl::malloc_shared<Word>(1024, queue_);
    print("a word of a 4 KiB allocation is rewritten", device_launch_,
          milliseconds([&] { ++*small; }, [&] { scramble(small, 1, 1); }));
  }

 private:
  static Word next(Word word) { return word * 2654435761U + 12345; }
  static void print(const char* name, double device, double shared) {
    std::printf("%-52s %10.3f %10.3f\n", name, device, shared);
  }

  void compare(const char* name, const std::function<void(Word*)>& work, const std::function<void()>& host = [] {}) {
    print(name, milliseconds([] {}, [&] { work(device_); }), milliseconds(host, [&] { work(shared_); }));
  }

  void change(std::size_t stride) {
    for (std::size_t at = 0; at < words_; at += stride) {
      shared_[at] = next(shared_[at]);
    }
  }

  void scramble(Word* data, std::size_t words, int times) {
    for (int time = 0; time < times; ++time) {
      queue_.parallel_for(words, [=](sycl::id<1> i) { data[i] = next(data[i]); });
    }
    queue_.wait_and_throw();
  }

  void read_all(const Word* data, int times = 1) {
    for (int time = 0; time < times; ++time) {
      queue_.parallel_for(words_, sycl::reduction(total_, sycl::plus<>()),
                          [=](sycl::id<1> i, auto& sum) { sum += data[i]; });
    }
    queue_.wait_and_throw();
  }

  sycl::queue queue_{sycl::device::get_devices().back(), sycl::property::queue::in_order()};
  std::size_t words_;
  Word* device_ = sycl::malloc_device<Word>(words_, queue_);
  Word* total_ = sycl::malloc_device<Word>(1, queue_);
  Word* shared_ = nullptr;
  double device_launch_ = 0;
};

}  // namespace

int main(int count, char** arguments) try {
  const std::size_t mebibytes = count > 1 ? std::strtoull(arguments[1], nullptr, 10) : 256;
  Bench((std::max<std::size_t>(mebibytes, 1) << 20) / sizeof(Word)).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}

// Measures the memory bandwidth that plain threads reach, as a yardstick for memory-bound kernels.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "workloads.hpp"

namespace bench {
namespace {

using Line = float __attribute__((vector_size(64)));

constexpr std::size_t array_bytes = 128 * mebi;
constexpr std::size_t lines = array_bytes / sizeof(Line);
constexpr int runs = 41;

Line* new_array() {
  void* memory = std::aligned_alloc(2 * mebi, array_bytes);
  madvise(memory, array_bytes, MADV_HUGEPAGE);
  return static_cast<Line*>(std::memset(memory, 0, array_bytes));
}

void pin(pthread_t thread, std::size_t processor) {
  cpu_set_t only{};
  CPU_SET(processor, &only);
  pthread_setaffinity_np(thread, sizeof only, &only);
}

/// Prints the median rate at which a thread for each processor gets through `arrays` arrays.
void measure(const char* name, int arrays, const std::function<void(std::size_t begin, std::size_t end)>& work) {
  static const std::size_t count = std::thread::hardware_concurrency();
  pin(pthread_self(), 0);
  std::vector<double> times(runs);
  std::ranges::generate(times, [&] {
    return milliseconds_of([&] {
      std::vector<std::jthread> threads;
      for (std::size_t index = count; index-- > 1;) {
        pin(threads.emplace_back(work, lines * index / count, lines * (index + 1) / count).native_handle(), index);
      }
      work(0, lines / count);
    });
  });
  std::ranges::sort(times);
  std::printf("%-7s %6.1f GB/s\n", name, arrays * static_cast<double>(array_bytes) / times[runs / 2] / 1e6);
}

void measure_all() {
  Line* a = new_array();
  const Line* b = new_array();
  const Line* c = new_array();
  measure("dot", 2, [=](std::size_t begin, std::size_t end) {
    Line sum{};
    for (std::size_t line = begin; line < end; ++line) {
      sum += b[line] * c[line];
    }
    a[begin] = sum;
  });
  measure("axpy", 3, [=](std::size_t begin, std::size_t end) {
    for (std::size_t line = begin; line < end; ++line) {
      a[line] += 3.0F * b[line];
    }
  });
  measure("triad", 3, [=](std::size_t begin, std::size_t end) {
    for (std::size_t line = begin; line < end; ++line) {
      __builtin_nontemporal_store(b[line] + (3.0F * c[line]), &a[line]);
    }
  });
}

}  // namespace
}  // namespace bench

int main() { bench::measure_all(); }

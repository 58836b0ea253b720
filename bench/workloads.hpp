#pragma once

#include <chrono>
#include <random>

#include "runtime.hpp"

namespace bench {

inline constexpr std::size_t mebi = 1 << 20;

inline double milliseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// One timed run, and the buffer that is checked after the first.
struct Trial {
  std::function<void()> run;
  std::function<double()> checksum;
  /// The time of a run is divided by this.
  int repeats = 1;
  /// If set, it does the same work, is timed afterwards, and counts if it is faster.
  std::function<void()> other_way = {};
};

/// Makes a workload's buffers and calls, with the same pseudo-random data on every runtime.
class Setup {
 public:
  Setup(Runtime& runtime, std::string file) : runtime(runtime), file_(std::move(file)) {}

  template <typename Element>
  Buffer upload(const std::vector<Element>& data) {
    const Buffer buffer = runtime.allocate(data.size() * sizeof(Element));
    runtime.write(buffer, data.data(), data.size() * sizeof(Element));
    runtime.finish();
    return buffer;
  }

  template <typename Element = float>
  Buffer zeros(std::size_t count) {
    return upload(std::vector<Element>(count));
  }

  /// Real numbers are in [0, 1), and integers below `limit`.
  template <typename Element = float>
  Buffer random(std::size_t count, std::uint32_t limit = 1 << 24) {
    std::vector<Element> data(count);
    for (Element& element : data) {
      element = static_cast<Element>((engine() >> 7) % limit);
      if constexpr (std::is_floating_point_v<Element>) {
        element /= static_cast<Element>(limit);
      }
    }
    return upload(data);
  }

  std::function<void()> kernel(const KernelCall& call) {
    std::function<void()> submit;
    preparing_ms_ += milliseconds_of([&] { submit = runtime.prepare(file_, call); });
    return submit;
  }
  [[nodiscard]] double preparing_ms() const { return preparing_ms_; }

  /// Weighted by position, so that values in the wrong places show.
  template <typename Element = float>
  std::function<double()> sum_of(Buffer buffer, std::size_t count) {
    return [this, buffer, count] {
      std::vector<Element> data(count);
      runtime.read(buffer, data.data(), count * sizeof(Element));
      double sum = 0;
      for (std::size_t index = 0; index < count; ++index) {
        sum += static_cast<double>(data[index]) * static_cast<double>(1 + (index % 7));
      }
      return sum;
    };
  }

  /// The calls in order, checked by the last one's first argument, of `count` elements.
  template <typename Element = float>
  Trial trial(std::size_t count, const std::vector<KernelCall>& calls) {
    std::vector<std::function<void()>> steps;
    steps.reserve(calls.size());
    for (const KernelCall& call : calls) {
      steps.push_back(kernel(call));
    }
    const auto run = [steps] {
      for (const auto& step : steps) {
        step();
      }
    };
    return {run, sum_of<Element>(std::get<Buffer>(calls.back().arguments.front()), count)};
  }

  Runtime& runtime;
  std::minstd_rand engine;

 private:
  std::string file_;
  double preparing_ms_ = 0;
};

struct Workload {
  std::string name;
  Trial (*set_up)(Setup&);
};

/// Workloads whose ratios are averaged together.
struct Suite {
  std::string name;
  /// The OpenCL C source.
  std::string file;
  std::vector<Workload> workloads;
};

/// Kernels of many kinds, in the batches in which they were written.
std::vector<Suite> batches();
std::vector<Suite> pipelines();

std::vector<Suite> suites();

}  // namespace bench

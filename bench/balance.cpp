// Load balancing, through SYCL. docs/benchmarks.md gives the commands.
//
//   balance devices [WORKLOAD...]   times workloads on the CPU, the first GPU and the node device
//   balance stream MEBIBYTES        passes that much data through the first GPU, and times its link
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

constexpr std::size_t mebi = 1 << 20;
using Step = std::function<void()>;

double milliseconds_of(sycl::queue& queue, const Step& step) {
  const auto start = std::chrono::steady_clock::now();
  step();
  queue.wait_and_throw();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// The median, once warm.
double steady_milliseconds(sycl::queue& queue, const Step& step, double warm_up) {
  const auto times_for = [&](double milliseconds) {
    std::vector<double> times;
    while (milliseconds > 0 || times.size() < 3) {
      milliseconds -= times.emplace_back(milliseconds_of(queue, step));
    }
    return times;
  };
  milliseconds_of(queue, step);
  times_for(warm_up);
  std::vector<double> times = times_for(300);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Arrays of numbers in [0, 1), which last as long as it does.
class Arrays {
 public:
  explicit Arrays(sycl::queue& queue) : queue(queue) {}

  float* make(std::size_t count, sycl::usm::alloc kind = sycl::usm::alloc::device) {
    auto* data = sycl::malloc<float>(count, queue, kind);
    owned_.emplace_back(data, [context = queue.get_context()](float* each) { sycl::free(each, context); });
    queue.parallel_for(count, [=](sycl::id<1> i) { data[i] = static_cast<float>(i[0] * 7919 % 1000) / 1000; });
    return data;
  }

  sycl::queue& queue;

 private:
  std::vector<std::shared_ptr<float>> owned_;
};

float normal_distribution(float d) {
  const float k = 1 / (1 + 0.2316419F * sycl::fabs(d));
  const float series = k * (0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.8212560F + k * 1.3302744F))));
  const float tail = 0.39894228F * sycl::exp(-0.5F * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

constexpr std::size_t options = 8 * mebi;

void price(sycl::queue& queue, float* call, const float* u, const float* v) {
  queue.parallel_for(options, [=](sycl::id<1> i) {
    const float spot = 10 + 90 * u[i];
    const float strike = 10 + 90 * v[i];
    const float years = 0.25F + u[i];
    const float spread = 0.3F * sycl::sqrt(years);
    const float d1 = (sycl::log(spot / strike) + 0.065F * years) / spread;
    call[i] = spot * normal_distribution(d1) - strike * sycl::exp(-0.02F * years) * normal_distribution(d1 - spread);
  });
}

Step black_scholes(Arrays& a, sycl::usm::alloc kind) {
  return [&a, call = a.make(options, kind), u = a.make(options, kind), v = a.make(options, kind)] {
    price(a.queue, call, u, v);
  };
}

Step black_scholes_copied(Arrays& a) {
  const auto host = std::make_shared<std::vector<float>>(3 * options, 0.5F);
  return [&a, host, call = a.make(options), u = a.make(options), v = a.make(options)] {
    a.queue.copy(host->data(), u, options);
    a.queue.copy(host->data() + options, v, options);
    price(a.queue, call, u, v);
    a.queue.copy(call, host->data() + 2 * options, options);
  };
}

Step triad(Arrays& a, std::size_t count) {
  return [&a, count, x = a.make(count), y = a.make(count), z = a.make(count)] {
    a.queue.parallel_for(count, [=](sycl::id<1> i) { x[i] = y[i] + 3 * z[i]; });
  };
}

Step mandelbrot(Arrays& a) {
  constexpr std::size_t side = 2048;
  return [&a, steps = a.make(side * side)] {
    a.queue.parallel_for(sycl::range<2>(side, side), [=](sycl::id<2> id) {
      const float real = 3 * static_cast<float>(id[1]) / side - 2;
      const float imaginary = 3 * static_cast<float>(id[0]) / side - 1.5F;
      float x = 0;
      float y = 0;
      int step = 0;
      for (; step < 256 && x * x + y * y < 4; ++step) {
        const float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
      }
      steps[id[0] * side + id[1]] = static_cast<float>(step);
    });
  };
}

Step jacobi(Arrays& a) {
  constexpr std::size_t side = 4096;
  return [&a, even = a.make(side * side), odd = a.make(side * side)] {
    for (int step = 0; step < 20; ++step) {
      const float* from = step % 2 == 0 ? even : odd;
      float* to = step % 2 == 0 ? odd : even;
      a.queue.parallel_for(sycl::range<2>(side - 2, side - 2), [=](sycl::id<2> id) {
        const std::size_t at = (id[0] + 1) * side + id[1] + 1;
        to[at] = 0.25F * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
      });
    }
  };
}

Step sum_of_squares(Arrays& a, std::size_t count, sycl::usm::alloc kind) {
  return [&a, count, x = a.make(count, kind), sum = a.make(1)] {
    a.queue.parallel_for(sycl::range<1>(count), sycl::reduction(sum, sycl::plus<>()),
                         [=](sycl::id<1> i, auto& total) { total += x[i] * x[i]; });
  };
}

struct Workload {
  std::string name;
  Step (*set_up)(Arrays&);
};

const std::vector<Workload> workloads{
    {"black_scholes_host", [](Arrays& a) { return black_scholes(a, sycl::usm::alloc::host); }},
    {"black_scholes_copied", black_scholes_copied},
    {"black_scholes", [](Arrays& a) { return black_scholes(a, sycl::usm::alloc::device); }},
    {"triad", [](Arrays& a) { return triad(a, 32 * mebi); }},
    {"small_triad", [](Arrays& a) { return triad(a, 4096); }},
    {"mandelbrot", mandelbrot},
    {"jacobi", jacobi},
    {"sum_host", [](Arrays& a) { return sum_of_squares(a, 32 * mebi, sycl::usm::alloc::host); }},
};

sycl::queue queue_on(const sycl::device& device) { return sycl::queue(device, sycl::property::queue::in_order()); }

void compare_devices(const std::vector<std::string>& names) {
  std::printf("%-22s %10s %10s %10s %8s\n", "milliseconds", "CPU", "GPU", "node", "speed");
  for (const Workload& workload : workloads) {
    if (!names.empty() && std::ranges::count(names, workload.name) == 0) {
      continue;
    }
    const auto time_on = [&](const sycl::device& device, double warm_up) {
      sycl::queue queue = queue_on(device);
      Arrays arrays(queue);
      return steady_milliseconds(queue, workload.set_up(arrays), warm_up);
    };
    // The node device comes first, so that it learns nothing from the others' runs.
    const double node = time_on(sycl::device(), 1000);
    const double cpu = time_on(sycl::device(sycl::cpu_selector_v), 300);
    const double gpu = time_on(sycl::device(sycl::gpu_selector_v), 300);
    std::printf("%-22s %10.4f %10.4f %10.4f %7.2fx\n", workload.name.c_str(), cpu, gpu, node,
                std::min(cpu, gpu) / node);
    std::fflush(stdout);
  }
}

void stream(std::size_t bytes) {
  const sycl::device gpu(sycl::gpu_selector_v);
  sycl::queue queue = queue_on(gpu);
  const std::size_t count = bytes / sizeof(float);
  const auto report = [&](const char* what, std::size_t floats, const Step& step) {
    const double milliseconds = steady_milliseconds(queue, step, 200);
    std::printf("%-44s %8.1f GB/s\n", what, static_cast<double>(floats * sizeof(float)) / milliseconds / 1e6);
    std::fflush(stdout);
  };
  {
    Arrays arrays(queue);
    const std::size_t part = count / 16;
    const std::vector host{arrays.make(part, sycl::usm::alloc::host), arrays.make(part, sycl::usm::alloc::host)};
    const std::vector device{arrays.make(part), arrays.make(part)};
    sycl::queue other = queue_on(gpu);
    report("the link, up", part, [&] { queue.copy(host[0], device[0], part); });
    report("the link, each way at once", part, [&] {
      queue.copy(host[0], device[0], part);
      other.copy(device[1], host[1], part).wait();
    });
  }
  {
    Arrays arrays(queue);
    report("a sum over one array", count, sum_of_squares(arrays, count, sycl::usm::alloc::device));
  }
  const auto update_all = [&](std::size_t arrays_in_all, const char* what) {
    Arrays arrays(queue);
    std::vector<float*> all(arrays_in_all);
    const std::size_t each = count / arrays_in_all;
    std::ranges::generate(all, [&] { return arrays.make(each); });
    report(what, count, [&] {
      for (float* x : all) {
        queue.parallel_for(each, [=](sycl::id<1> i) { x[i] = 0.5F * x[i] + 1; });
      }
    });
  };
  update_all(1, "an update of one array");
  update_all(32, "updates of 32 arrays in turn");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "devices") {
    compare_devices({words.begin() + 1, words.end()});
  } else if (words.size() == 2 && words[0] == "stream") {
    stream(std::stoul(words[1]) * mebi);
  } else {
    std::fprintf(stderr, "usage: %s devices [WORKLOAD...] | stream MEBIBYTES\n", argv[0]);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// Small programs in the idioms that SYCL's users write, in standard SYCL so that a peer can build them too. Each prints
// its name, its median time in milliseconds and a checksum.
//
// usage: idioms cpu|gpu [KI-ITEMS [NAME...]]
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <numeric>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

using Item = sycl::nd_item<1>;
using Run = std::function<void()>;

/// Owns a program's memory, and sums its result.
class Bench {
 public:
  Bench(const sycl::device& device, std::size_t items)
      : items(items), queue(device, sycl::property::queue::in_order()) {}
  Bench(const Bench&) = delete;
  ~Bench() {
    for (void* memory : allocations_) {
      sycl::free(memory, queue);
    }
  }

  /// Whole numbers below `limit`, the same in every run.
  template <typename T>
  T* input(std::size_t count, unsigned limit) {
    std::vector<T> values(count);
    std::ranges::generate(values,
                          [&] { return static_cast<T>(((seed_ = seed_ * 1664525 + 1013904223) >> 8) % limit); });
    T* const memory = sycl::malloc_device<T>(count, queue);
    queue.copy(values.data(), memory, count).wait();
    allocations_.push_back(memory);
    return memory;
  }

  template <typename T>
  T* output(std::size_t count) {
    T* const memory = input<T>(count, 1);
    checksum = [=, this] {
      std::vector<T> values(count);
      queue.copy(memory, values.data(), count).wait();
      return std::accumulate(values.begin(), values.end(), 0.0,
                             [](double sum, T value) { return sum + static_cast<double>(value); });
    };
    return memory;
  }

  template <typename Kernel>
  Run in_groups(std::size_t count, Kernel kernel) {
    return [=, this] { queue.parallel_for(sycl::nd_range<1>(count, 256), kernel); };
  }

  const std::size_t items;
  sycl::queue queue;
  std::function<double()> checksum;

 private:
  std::uint32_t seed_ = 1;
  std::vector<void*> allocations_;
};

// ------------------------------------------------------------------------------------------------------- Sub-groups

Run sub_group_reduce(Bench& bench) {
  const auto* in = bench.input<float>(bench.items, 16);
  auto* out = bench.output<float>(bench.items / 32);
  return bench.in_groups(bench.items, [=](Item item) [[sycl::reqd_sub_group_size(32)]] {
    const float sum = sycl::reduce_over_group(item.get_sub_group(), in[item.get_global_id(0)], sycl::plus<>());
    if (item.get_sub_group().leader()) {
      out[item.get_global_id(0) / 32] = sum;
    }
  });
}

Run sub_group_scan(Bench& bench) {
  const auto* in = bench.input<int>(bench.items, 16);
  auto* out = bench.output<int>(bench.items);
  return bench.in_groups(bench.items, [=](Item item) [[sycl::reqd_sub_group_size(16)]] {
    const std::size_t i = item.get_global_id(0);
    out[i] = sycl::exclusive_scan_over_group(item.get_sub_group(), in[i], sycl::plus<>());
  });
}

/// A block's sum as CUDA programs write it.
Run shuffle_sum(Bench& bench) {
  const auto* in = bench.input<double>(bench.items, 16);
  auto* out = bench.output<double>(bench.items / 256);
  return [=, &bench] {
    bench.queue.submit([&](sycl::handler& group) {
      const sycl::local_accessor<double> sums(256, group);
      group.parallel_for(sycl::nd_range<1>(bench.items, 256), [=](Item item) {
        const sycl::sub_group warp = item.get_sub_group();
        double sum = in[item.get_global_id(0)];
        for (unsigned offset = warp.get_local_range()[0] / 2; offset > 0; offset /= 2) {
          sum += sycl::shift_group_left(warp, sum, offset);
        }
        if (warp.leader()) {
          sums[warp.get_group_linear_id()] = sum;
        }
        sycl::group_barrier(item.get_group());
        if (item.get_local_id(0) == 0) {
          for (unsigned other = 1; other < warp.get_group_linear_range(); ++other) {
            sum += sums[other];
          }
          out[item.get_group(0)] = sum;
        }
      });
    });
  };
}

/// A sparse matrix times a vector, with a sub-group for each row.
Run sparse_rows(Bench& bench) {
  const std::size_t rows = bench.items / 128;
  const auto* lengths = bench.input<int>(rows, 128);
  const auto* columns = bench.input<int>(bench.items, 4096);
  const auto* values = bench.input<float>(bench.items, 4);
  const auto* x = bench.input<float>(4096, 4);
  auto* y = bench.output<float>(rows);
  return bench.in_groups(rows * 32, [=](Item item) [[sycl::reqd_sub_group_size(32)]] {
    const int row = static_cast<int>(item.get_global_id(0)) / 32;
    const int lane = static_cast<int>(item.get_local_id(0)) % 32;
    float sum = 0;
    for (int at = row * 128 + lane; at < row * 128 + lengths[row]; at += 32) {
      sum += values[at] * x[columns[at]];
    }
    sum = sycl::reduce_over_group(item.get_sub_group(), sum, sycl::plus<>());
    if (lane == 0) {
      y[row] = sum;
    }
  });
}

Run bitonic_shuffles(Bench& bench) {
  const auto* in = bench.input<int>(bench.items, 1000);
  auto* out = bench.output<int>(bench.items);
  return bench.in_groups(bench.items, [=](Item item) [[sycl::reqd_sub_group_size(32)]] {
    const unsigned lane = item.get_sub_group().get_local_linear_id();
    int key = in[item.get_global_id(0)];
    for (unsigned size = 2; size <= 32; size *= 2) {
      for (unsigned distance = size / 2; distance > 0; distance /= 2) {
        const int other = sycl::permute_group_by_xor(item.get_sub_group(), key, distance);
        key = ((lane & size) == 0) == ((lane & distance) == 0) ? sycl::min(key, other) : sycl::max(key, other);
      }
    }
    out[item.get_global_id(0)] = key * static_cast<int>(lane);
  });
}

// ------------------------------------------------------------------------------------------------------ Work-groups

/// A work-group for each row of 1024.
Run softmax(Bench& bench) {
  const auto* in = bench.input<float>(bench.items, 8);
  auto* out = bench.output<float>(bench.items);
  return bench.in_groups(bench.items / 4, [=](Item item) {
    const std::size_t first = item.get_group(0) * 1024;
    const float most = sycl::joint_reduce(item.get_group(), in + first, in + first + 1024, sycl::maximum<>());
    float sum = 0;
    for (std::size_t i = item.get_local_id(0); i < 1024; i += 256) {
      sum += out[first + i] = sycl::exp(in[first + i] - most);
    }
    sum = sycl::reduce_over_group(item.get_group(), sum, sycl::plus<>());
    for (std::size_t i = item.get_local_id(0); i < 1024; i += 256) {
      out[first + i] /= sum;
    }
  });
}

Run group_scan(Bench& bench) {
  const auto* in = bench.input<int>(bench.items, 16);
  auto* out = bench.output<int>(bench.items);
  return bench.in_groups(bench.items, [=](Item item) {
    out[item.get_global_id(0)] =
        sycl::exclusive_scan_over_group(item.get_group(), in[item.get_global_id(0)], sycl::plus<>());
  });
}

Run group_vote(Bench& bench) {
  const auto* in = bench.input<int>(bench.items, 400);
  auto* out = bench.output<int>(bench.items / 256);
  return bench.in_groups(bench.items, [=](Item item) {
    const bool found = sycl::any_of_group(item.get_group(), in[item.get_global_id(0)] == 7);
    if (item.get_group().leader()) {
      out[item.get_group(0)] = found ? 1 : 0;
    }
  });
}

Run hierarchical_blur(Bench& bench) {
  const auto* in = bench.input<float>(bench.items, 16);
  auto* out = bench.output<float>(bench.items);
  return [=, &bench] {
    bench.queue.submit([&](sycl::handler& group) {
      group.parallel_for_work_group(sycl::range(bench.items / 128), sycl::range<1>(128), [=](sycl::group<1> members) {
        std::array<float, 128> tile;
        members.parallel_for_work_item(
            [&](sycl::h_item<1> item) { tile[item.get_local_id(0)] = in[item.get_global_id(0)]; });
        members.parallel_for_work_item([&](sycl::h_item<1> item) {
          const std::size_t i = item.get_local_id(0);
          out[item.get_global_id(0)] = tile[i] + tile[i == 0 ? 0 : i - 1] + tile[i == 127 ? 127 : i + 1];
        });
      });
    });
  };
}

/// As CUDA programs loop: few groups, each work-item a whole grid apart.
Run grid_stride(Bench& bench) {
  const auto* in = bench.input<float>(bench.items, 16);
  auto* out = bench.output<float>(bench.items);
  return bench.in_groups(16384, [=, count = bench.items](Item item) {
    for (std::size_t i = item.get_global_id(0); i < count; i += item.get_global_range(0)) {
      out[i] = 3 * in[i] + 1;
    }
  });
}

// ------------------------------------------------------------------------------------------------------------ Types

Run half_polynomial(Bench& bench) {
  const auto* in = bench.input<sycl::half>(bench.items, 4);
  auto* out = bench.output<sycl::half>(bench.items);
  return [=, &bench] {
    bench.queue.parallel_for(bench.items, [=](sycl::id<1> i) {
      const sycl::half x = in[i];
      out[i] = (x * x + sycl::half(2)) * x - sycl::half(1);
    });
  };
}

Run vector_geometry(Bench& bench) {
  const auto* in = reinterpret_cast<const sycl::float4*>(bench.input<float>(bench.items, 16));
  auto* out = bench.output<float>(bench.items / 8);
  return [=, &bench] {
    bench.queue.parallel_for(bench.items / 8, [=](sycl::id<1> i) {
      const sycl::float4 normal = sycl::normalize(sycl::cross(in[2 * i], in[2 * i + 1]) + 0.5F);
      out[i] = sycl::clamp(sycl::dot(normal, sycl::float4(0.6F, 0.8F, 0, 0)), 0.0F, 1.0F);
    });
  };
}

Run double_maths(Bench& bench) {
  const auto* in = bench.input<double>(bench.items / 4, 1000);
  auto* out = bench.output<double>(bench.items / 4);
  return [=, &bench] {
    bench.queue.parallel_for(bench.items / 4, [=](sycl::id<1> i) {
      const double x = in[i] / 250;
      out[i] = sycl::tanh(x) + sycl::erf(x) + sycl::atan2(x, 1.5) + sycl::log1p(x);
    });
  };
}

// ------------------------------------------------------------------------------------------- Reductions and atomics

Run least_and_greatest(Bench& bench) {
  const auto* in = bench.input<float>(bench.items, 1000000);
  auto* out = bench.output<float>(2);
  return [=, &bench] {
    bench.queue.parallel_for(sycl::range(bench.items), sycl::reduction(out, sycl::minimum<>()),
                             sycl::reduction(out + 1, sycl::maximum<>()), [=](sycl::id<1> i, auto& least, auto& most) {
                               least.combine(in[i]);
                               most.combine(in[i]);
                             });
  };
}

Run group_dot(Bench& bench) {
  const auto* a = bench.input<double>(bench.items, 4);
  const auto* b = bench.input<double>(bench.items, 4);
  auto* out = bench.output<double>(1);
  return [=, &bench] {
    bench.queue.parallel_for(sycl::nd_range<1>(bench.items, 256), sycl::reduction(out, sycl::plus<>()),
                             [=](Item item, auto& sum) { sum += a[item.get_global_id(0)] * b[item.get_global_id(0)]; });
  };
}

Run float_bins(Bench& bench) {
  const auto* in = bench.input<int>(bench.items / 4, 512);
  auto* out = bench.output<float>(512);
  return [=, &bench] {
    bench.queue.parallel_for(bench.items / 4, [=](sycl::id<1> i) {
      sycl::atomic_ref<float, sycl::memory_order::relaxed, sycl::memory_scope::device>(out[in[i]]) += 1.0F;
    });
  };
}

// ------------------------------------------------------------------------------------------------------ The runtime

/// Each step waits for a flag from the device.
Run convergence_loop(Bench& bench) {
  auto* out = bench.output<int>(4096);
  return [=, &bench] {
    for (int step = 0, flag = 0; step < 100; ++step) {
      bench.queue.parallel_for(4096, [=](sycl::id<1> i) { out[i] += flag % 2 + 1; });
      bench.queue.copy(out, &flag, 1).wait();
    }
  };
}

/// Buffers over the host's memory that live for one kernel.
Run scoped_buffers(Bench& bench) {
  const auto host = std::make_shared<std::vector<float>>(2 * bench.items, 1);
  bench.checksum = [=] { return std::accumulate(host->begin(), host->end(), 0.0); };
  return [=, &bench] {
    sycl::buffer in(static_cast<const float*>(host->data()), sycl::range(bench.items));
    sycl::buffer out(host->data() + bench.items, sycl::range(bench.items));
    bench.queue.submit([&](sycl::handler& group) {
      const sycl::accessor from(in, group, sycl::read_only);
      const sycl::accessor to(out, group, sycl::write_only, sycl::no_init);
      group.parallel_for(bench.items, [=](sycl::id<1> i) { to[i] = 2 * from[i]; });
    });
  };
}

Run host_accessors(Bench& bench) {
  sycl::buffer<int> counts(sycl::range<1>(65536));
  std::ranges::fill(sycl::host_accessor(counts), 0);
  bench.checksum = [=]() mutable { return sycl::host_accessor(counts)[5]; };
  return [=, &bench]() mutable {
    for (int step = 0; step < 50; ++step) {
      bench.queue.submit([&](sycl::handler& group) {
        const sycl::accessor all(counts, group);
        group.parallel_for(all.size(), [=](sycl::id<1> i) { ++all[i]; });
      });
      ++sycl::host_accessor(counts)[5];
    }
  };
}

Run host_tasks(Bench& bench) {
  auto* out = bench.output<int>(1024);
  return [=, &bench] {
    for (int step = 0; step < 50; ++step) {
      bench.queue.parallel_for(1024, [=](sycl::id<1> i) { ++out[i]; });
      bench.queue.submit([](sycl::handler& group) { group.host_task([] {}); });
    }
  };
}

/// Memory that is allocated, used once and freed.
Run temporaries(Bench& bench) {
  auto* out = bench.output<float>(bench.items / 8);
  return [=, &bench] {
    auto* const squares = sycl::malloc_device<float>(bench.items / 8, bench.queue);
    bench.queue.fill(squares, 2.0F, bench.items / 8);
    bench.queue.parallel_for(bench.items / 8, [=](sycl::id<1> i) { out[i] = squares[i] * squares[i]; }).wait();
    sycl::free(squares, bench.queue);
  };
}

struct Program {
  const char* name;
  Run (*set_up)(Bench&);
};

#define PROGRAM(name) \
  Program { #name, name }
constexpr std::array programs{PROGRAM(sub_group_reduce), PROGRAM(sub_group_scan),     PROGRAM(shuffle_sum),
                              PROGRAM(sparse_rows),      PROGRAM(bitonic_shuffles),   PROGRAM(softmax),
                              PROGRAM(group_scan),       PROGRAM(group_vote),         PROGRAM(hierarchical_blur),
                              PROGRAM(grid_stride),      PROGRAM(half_polynomial),    PROGRAM(vector_geometry),
                              PROGRAM(double_maths),     PROGRAM(least_and_greatest), PROGRAM(group_dot),
                              PROGRAM(float_bins),       PROGRAM(convergence_loop),   PROGRAM(scoped_buffers),
                              PROGRAM(host_accessors),   PROGRAM(host_tasks),         PROGRAM(temporaries)};

/// The checksum is that of the first run. The median is of at least three runs and 150 ms, after as long a warm-up.
void measure(const Program& program, const sycl::device& device, std::size_t items) {
  Bench bench(device, items);
  const Run run = program.set_up(bench);
  run();
  const double checksum = bench.checksum();
  std::vector<double> times;
  for (int round = 0; round < 2; ++round) {
    times.clear();
    double total = 0;
    while (total < 150 || times.size() < 3) {
      const auto start = std::chrono::steady_clock::now();
      run();
      bench.queue.wait_and_throw();
      total += times.emplace_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::ranges::sort(times);
  std::printf("%s %.4g %.5g\n", program.name, times[times.size() / 2], checksum);
  std::fflush(stdout);
}

}  // namespace

int main(int count, char** arguments) try {
  const bool on_gpu = count > 1 && std::string(arguments[1]) == "gpu";
  const sycl::device device = on_gpu ? sycl::device(sycl::gpu_selector_v) : sycl::device(sycl::cpu_selector_v);
  const std::size_t items = std::stoull(count > 2 ? arguments[2] : "8192") * 1024;
  const std::vector<std::string> wanted(arguments + std::min(count, 3), arguments + count);
  for (const Program& program : programs) {
    if (wanted.empty() || std::ranges::count(wanted, program.name) > 0) {
      measure(program, device, items);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

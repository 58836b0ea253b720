// The kernels of kernels.cl in standard SYCL, line for line.
#include <cfloat>
#include <map>
#include <sycl/sycl.hpp>
#include <utility>

#include "runtime.hpp"

namespace bench {
namespace {

using Line = sycl::range<1>;
using Plane = sycl::range<2>;
using Groups = sycl::nd_range<1>;

void triad(sycl::handler& handler, Line range, float* a, const float* b, const float* c, float s) {
  handler.parallel_for(range, [=](sycl::id<1> i) { a[i] = b[i] + s * c[i]; });
}

float normal_cdf(float d) {
  const float k = 1.0f / (1.0f + 0.2316419f * sycl::fabs(d));
  const float poly =
      k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  const float tail = 0.39894228f * sycl::exp(-0.5f * d * d) * poly;
  return d > 0.0f ? 1.0f - tail : tail;
}

void black_scholes(sycl::handler& handler, Line range, float* call, const float* u, const float* v, float rate,
                   float vol) {
  handler.parallel_for(range, [=](sycl::id<1> i) {
    const float spot = 10.0f + 90.0f * u[i], strike = 10.0f + 90.0f * v[i], years = 0.25f + u[i];
    const float spread = vol * sycl::sqrt(years);
    const float d1 = (sycl::log(spot / strike) + (rate + 0.5f * vol * vol) * years) / spread;
    call[i] = spot * normal_cdf(d1) - strike * sycl::exp(-rate * years) * normal_cdf(d1 - spread);
  });
}

void mandelbrot(sycl::handler& handler, Plane range, int* steps, int width, int limit) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int x = id[1], y = id[0];
    const float cr = -2.0f + 2.5f * x / width, ci = -1.25f + 2.5f * y / width;
    float zr = 0.0f, zi = 0.0f;
    int n = 0;
    while (n < limit && zr * zr + zi * zi < 4.0f) {
      const float t = zr * zr - zi * zi + cr;
      zi = 2.0f * zr * zi + ci;
      zr = t;
      n++;
    }
    steps[y * width + x] = n;
  });
}

void nbody(sycl::handler& handler, Line range, sycl::float4* force, const sycl::float4* body, int n) {
  handler.parallel_for(range, [=](sycl::id<1> i) {
    const sycl::float4 p = body[i];
    sycl::float4 f(0.0f);
    for (int j = 0; j < n; j++) {
      const sycl::float4 q = body[j];
      const float dx = q.x() - p.x(), dy = q.y() - p.y(), dz = q.z() - p.z();
      const float inv = sycl::rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      const float s = q.w() * inv * inv * inv;
      f.x() += s * dx;
      f.y() += s * dy;
      f.z() += s * dz;
    }
    force[i] = f;
  });
}

void matmul_naive(sycl::handler& handler, Plane range, float* c, const float* a, const float* b, int n) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int col = id[1], row = id[0];
    float sum = 0.0f;
    for (int k = 0; k < n; k++) {
      sum += a[row * n + k] * b[k * n + col];
    }
    c[row * n + col] = sum;
  });
}

void matmul_tiled(sycl::handler& handler, sycl::nd_range<2> range, float* c, const float* a, const float* b, int n) {
  const sycl::local_accessor<float, 2> ta(Plane(16, 16), handler), tb(Plane(16, 16), handler);
  handler.parallel_for(range, [=](sycl::nd_item<2> item) {
    const int col = item.get_global_id(1), row = item.get_global_id(0), x = item.get_local_id(1),
              y = item.get_local_id(0);
    float sum = 0.0f;
    for (int t = 0; t < n; t += 16) {
      ta[y][x] = a[row * n + t + x];
      tb[y][x] = b[(t + y) * n + col];
      sycl::group_barrier(item.get_group());
      for (int k = 0; k < 16; k++) {
        sum += ta[y][k] * tb[k][x];
      }
      sycl::group_barrier(item.get_group());
    }
    c[row * n + col] = sum;
  });
}

void reduce_tree(sycl::handler& handler, Groups range, float* partial, const float* in) {
  const sycl::local_accessor<float> sums(Line(256), handler);
  handler.parallel_for(range, [=](sycl::nd_item<1> item) {
    const int l = item.get_local_id(0);
    sums[l] = in[item.get_global_id(0)];
    for (int s = item.get_local_range(0) / 2; s > 0; s /= 2) {
      sycl::group_barrier(item.get_group());
      if (l < s) {
        sums[l] += sums[l + s];
      }
    }
    if (l == 0) {
      partial[item.get_group(0)] = sums[0];
    }
  });
}

void scan_group(sycl::handler& handler, Groups range, float* out, const float* in) {
  const sycl::local_accessor<float> sums(Line(256), handler);
  handler.parallel_for(range, [=](sycl::nd_item<1> item) {
    const int l = item.get_local_id(0);
    sums[l] = in[item.get_global_id(0)];
    for (int s = 1; s < static_cast<int>(item.get_local_range(0)); s *= 2) {
      sycl::group_barrier(item.get_group());
      const float left = l >= s ? sums[l - s] : 0.0f;
      sycl::group_barrier(item.get_group());
      sums[l] += left;
    }
    out[item.get_global_id(0)] = sums[l];
  });
}

template <sycl::memory_scope Scope, sycl::access::address_space Space>
using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, Scope, Space>;

void histogram(sycl::handler& handler, Groups range, int* bins, const float* in) {
  using LocalCounter = Counter<sycl::memory_scope::work_group, sycl::access::address_space::local_space>;
  using GlobalCounter = Counter<sycl::memory_scope::device, sycl::access::address_space::global_space>;
  const sycl::local_accessor<int> counts(Line(256), handler);
  handler.parallel_for(range, [=](sycl::nd_item<1> item) {
    const int l = item.get_local_id(0);
    counts[l] = 0;
    sycl::group_barrier(item.get_group());
    for (int k = 0; k < 64; k++) {
      LocalCounter(counts[static_cast<int>(in[item.get_group(0) * 16384 + k * 256 + l] * 255.0f)]).fetch_add(1);
    }
    sycl::group_barrier(item.get_group());
    GlobalCounter(bins[l]).fetch_add(counts[l]);
  });
}

void convolve(sycl::handler& handler, Plane range, float* out, const float* in, const float* taps, int n, int radius) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int x = id[1], y = id[0];
    float sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++) {
      for (int dx = -radius; dx <= radius; dx++) {
        sum += taps[(dy + radius) * (2 * radius + 1) + dx + radius] *
               in[sycl::clamp(y + dy, 0, n - 1) * n + sycl::clamp(x + dx, 0, n - 1)];
      }
    }
    out[y * n + x] = sum;
  });
}

void nearest_centre(sycl::handler& handler, Line range, int* label, const float* point, const float* centre, int n,
                    int k, int dims) {
  handler.parallel_for(range, [=](sycl::id<1> id) {
    const int i = id[0];
    int best = 0;
    if (i >= n) {
      return;
    }
    float least = FLT_MAX;
    for (int c = 0; c < k; c++) {
      float distance = 0.0f;
      for (int d = 0; d < dims; d++) {
        const float delta = point[d * n + i] - centre[c * dims + d];
        distance += delta * delta;
      }
      if (distance < least) {
        least = distance;
        best = c;
      }
    }
    label[i] = best;
  });
}

void spmv_csr(sycl::handler& handler, Line range, float* y, const int* start, const int* column, const float* value,
              const float* x) {
  handler.parallel_for(range, [=](sycl::id<1> id) {
    const int row = id[0];
    float sum = 0.0f;
    for (int j = start[row]; j < start[row + 1]; j++) {
      sum += value[j] * x[column[j]];
    }
    y[row] = sum;
  });
}

void increment(sycl::handler& handler, Line range, int* counter) {
  handler.parallel_for(range, [=](sycl::id<1> i) { counter[i] += 1; });
}

// The stages of pipelines take pointers or accessors. Only a buffer may be released before its kernels have run.

constexpr auto scale_shift = [](sycl::handler& handler, Line range, auto out, auto in, float scale, float shift) {
  handler.parallel_for(range, [=](sycl::id<1> i) { out[i] = scale * in[i] + shift; });
};

constexpr auto blur_rows = [](sycl::handler& handler, Plane range, auto out, auto in, int n) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int x = id[1], y = id[0];
    out[y * n + x] =
        0.25f * in[y * n + sycl::max(x - 1, 0)] + 0.5f * in[y * n + x] + 0.25f * in[y * n + sycl::min(x + 1, n - 1)];
  });
};

constexpr auto blur_columns = [](sycl::handler& handler, Plane range, auto out, auto in, int n) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int x = id[1], y = id[0];
    out[y * n + x] =
        0.25f * in[sycl::max(y - 1, 0) * n + x] + 0.5f * in[y * n + x] + 0.25f * in[sycl::min(y + 1, n - 1) * n + x];
  });
};

constexpr auto gradient = [](sycl::handler& handler, Plane range, auto out, auto in, int n) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int x = id[1], y = id[0];
    float gx = 0.0f, gy = 0.0f;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
      gx = in[y * n + x + 1] - in[y * n + x - 1];
      gy = in[(y + 1) * n + x] - in[(y - 1) * n + x];
    }
    out[y * n + x] = sycl::sqrt(gx * gx + gy * gy);
  });
};

constexpr auto threshold = [](sycl::handler& handler, Line range, auto out, auto in, float level) {
  handler.parallel_for(range, [=](sycl::id<1> i) { out[i] = in[i] > level ? in[i] : 0.0f; });
};

void scale_shift_in_place(sycl::handler& handler, Line range, float* data, float scale, float shift) {
  handler.parallel_for(range, [=](sycl::id<1> i) { data[i] = scale * data[i] + shift; });
}

void jacobi(sycl::handler& handler, Plane range, float* out, const float* in, int n) {
  handler.parallel_for(range, [=](sycl::id<2> id) {
    const int x = id[1], y = id[0], i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
      out[i] = in[i];
    } else {
      out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
  });
}

template <int Dimensions>
sycl::range<Dimensions> reversed(const std::vector<std::size_t>& sizes) {
  if constexpr (Dimensions == 1) {
    return {sizes[0]};
  } else {
    return {sizes[1], sizes[0]};
  }
}

template <typename Range>
Range range_of(const KernelCall& call) {
  constexpr int dimensions = Range::dimensions;
  if constexpr (std::is_same_v<Range, sycl::range<dimensions>>) {
    return reversed<dimensions>(call.global_size);
  } else {
    return {reversed<dimensions>(call.global_size), reversed<dimensions>(call.group_size)};
  }
}

template <typename Parameter>
Parameter unpack(const Argument& argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return static_cast<Parameter>(std::get<Buffer>(argument).handle);
  } else {
    return std::get<Parameter>(argument);
  }
}

using CommandGroup = std::function<void(sycl::handler&, const KernelCall&)>;

template <typename Range, typename... Parameters>
CommandGroup adapt(void (*kernel)(sycl::handler&, Range, Parameters...)) {
  return [kernel](sycl::handler& handler, const KernelCall& call) {
    auto argument = call.arguments.begin();
    const std::tuple<Parameters...> values{unpack<Parameters>(*argument++)...};
    std::apply([&](auto... value) { kernel(handler, range_of<Range>(call), value...); }, values);
  };
}

using FloatBuffer = sycl::buffer<float>;

template <typename Use, typename... Mode>
void with_floats(sycl::handler& handler, const Argument& argument, Use use, Mode... mode) {
  if (const auto* temporary = std::get_if<const Temporary*>(&argument)) {
    use(sycl::accessor(*static_cast<FloatBuffer*>((*temporary)->handle), handler, mode...));
  } else {
    use(unpack<float*>(argument));
  }
}

template <typename Range, typename... Scalars, typename Stage>
CommandGroup adapt_stage(Stage stage) {
  return [stage](sycl::handler& handler, const KernelCall& call) {
    auto argument = call.arguments.begin() + 2;
    const std::tuple<Scalars...> scalars{unpack<Scalars>(*argument++)...};
    const auto with_output = [&](auto out) {
      const auto with_input = [&](auto in) {
        std::apply([&](auto... scalar) { stage(handler, range_of<Range>(call), out, in, scalar...); }, scalars);
      };
      with_floats(handler, call.arguments[1], with_input, sycl::read_only);
    };
    with_floats(handler, call.arguments[0], with_output, sycl::write_only, sycl::no_init);
  };
}

class SyclRuntime : public Runtime {
 public:
  explicit SyclRuntime(bool on_gpu)
      : queue_(on_gpu ? sycl::device(sycl::gpu_selector_v) : sycl::device(sycl::cpu_selector_v),
               sycl::property::queue::in_order()) {}

  Buffer allocate(std::size_t bytes) override { return {sycl::malloc_device(bytes, queue_)}; }
  void* allocate_temporary(std::size_t bytes) override { return new FloatBuffer(bytes / sizeof(float)); }
  void release_temporary(void* handle) override { delete static_cast<FloatBuffer*>(handle); }
  void write(Buffer buffer, const void* data, std::size_t bytes) override { queue_.memcpy(buffer.handle, data, bytes); }
  void read(Buffer buffer, void* data, std::size_t bytes) override {
    queue_.memcpy(data, buffer.handle, bytes).wait_and_throw();
  }
  void finish() override { queue_.wait_and_throw(); }

  std::function<void()> prepare(const std::string& /*file*/, const KernelCall& call) override {
    static const std::map<std::string, CommandGroup> kernels{
        {"triad", adapt(triad)},
        {"black_scholes", adapt(black_scholes)},
        {"mandelbrot", adapt(mandelbrot)},
        {"nbody", adapt(nbody)},
        {"matmul_naive", adapt(matmul_naive)},
        {"matmul_tiled", adapt(matmul_tiled)},
        {"reduce_tree", adapt(reduce_tree)},
        {"scan_group", adapt(scan_group)},
        {"histogram", adapt(histogram)},
        {"convolve", adapt(convolve)},
        {"nearest_centre", adapt(nearest_centre)},
        {"spmv_csr", adapt(spmv_csr)},
        {"increment", adapt(increment)},
        {"scale_shift", adapt_stage<Line, float, float>(scale_shift)},
        {"blur_rows", adapt_stage<Plane, int>(blur_rows)},
        {"blur_columns", adapt_stage<Plane, int>(blur_columns)},
        {"gradient", adapt_stage<Plane, int>(gradient)},
        {"threshold", adapt_stage<Line, float>(threshold)},
        {"scale_shift_in_place", adapt(scale_shift_in_place)},
        {"jacobi", adapt(jacobi)}};
    const auto found = kernels.find(call.name);
    if (found == kernels.end()) {
      throw NoSuchKernel{};
    }
    return [this, found, call] { queue_.submit([&](sycl::handler& handler) { found->second(handler, call); }); };
  }

 private:
  sycl::queue queue_;
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(bool on_gpu) { return std::make_unique<SyclRuntime>(on_gpu); }

}  // namespace bench

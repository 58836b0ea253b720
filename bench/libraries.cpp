// libraries [cpu|gpu|node] [NAME...]: times library nodes beside the same libraries called directly, and compares their
// results. On the CPU those are BLAS and LAPACK with their own threads, pocketfft and TBB; on a GPU, cuBLAS and cuFFT.
// What a GPU has no library for is set against the CPU's.
#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <execution>
#include <oneapi/math.hpp>
#include <span>
#include <sycl/ext/tandem/algorithms.hpp>
#include <thread>

#include "daemon/devices/libraries/host_blas.hpp"
#include "daemon/devices/libraries/host_fft.hpp"

namespace {

namespace algorithms = sycl::ext::tandem;
namespace blas = oneapi::math::blas;
namespace dft = oneapi::math::dft;
namespace lapack = oneapi::math::lapack;
using tandem::daemon::host_blas;
using tandem::wire::Number;
using Index = std::int64_t;
constexpr auto plain = oneapi::math::transpose::N;

/// The last of them holds the result.
template <typename T>
using Arrays = std::array<T*, 3>;

/// Calls a function of NVIDIA's libraries, which all return 0 or an error.
template <typename... Arguments>
void cuda(const std::string& name, Arguments... arguments) {
  void* entry = dlsym(RTLD_DEFAULT, name.c_str());
  if (const int status = entry != nullptr ? reinterpret_cast<int (*)(Arguments...)>(entry)(arguments...) : -1) {
    throw std::runtime_error(fmt::format("{} gave {}", name, status));
  }
}

/// Null if there are no such libraries or no such GPU.
void* start_cublas() {
  for (const std::string name : {"libcuda.so.1", "libcublas.so", "libcufft.so"}) {
    for (const std::string& file : {name, name + ".13", name + ".12", "/usr/local/cuda/lib64/" + name}) {
      if (dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) {
        break;
      }
    }
  }
  try {
    void* handle = nullptr;
    cuda("cublasCreate_v2", &handle);
    return handle;
  } catch (const std::runtime_error& error) {
    fmt::print("no cuBLAS: {}\n", error.what());
    return nullptr;
  }
}

template <typename T>
struct Case {
  std::string name;
  std::array<Index, 3> sizes;
  std::function<void(Arrays<T>)> node;
  /// Either may be empty.
  std::function<void(Arrays<T>)> on_host;
  std::function<void(Arrays<T>)> on_cuda = {};
  /// Whether each run needs the last array's first content back.
  bool consumes = false;
  std::function<void(Arrays<T>)> adjust = {};
};

template <typename Action>
double milliseconds(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// With a hash of each index, on all processors: the arrays have gigabytes. Reals lie between -1 and 1.
template <typename T>
void fill_at_random(std::span<T> values, std::uint64_t seed) {
  std::for_each(std::execution::par, values.begin(), values.end(), [&](T& value) {
    std::uint64_t bits = (seed << 40) + (&value - values.data()) + 1;
    for (int round = 0; round < 3; ++round) {
      bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
    }
    const auto word = static_cast<std::uint32_t>(bits >> 32);
    value = std::is_integral_v<T> ? T(word) : T(word * 0x1p-31 - 1);
  });
}

class Bench {
 public:
  Bench(const sycl::device& device, std::vector<std::string> names)
      : queue(device, sycl::property::queue::in_order()),
        cublas(device.is_cpu() ? nullptr : start_cublas()),
        large(cublas != nullptr || std::thread::hardware_concurrency() >= 8),
        names_(std::move(names)) {
    fmt::print("{}; BLAS: {}\n{:<28}{:>11}{:>11}{:>8}{:>11}\n", device.get_info<sycl::info::device::name>(),
               host_blas() != nullptr ? host_blas()->name : "none", "", "node ms", "direct ms", "speed", "difference");
  }

  template <typename T>
  void run(const Case<T>& work) {
    const bool uses_cuda = cublas != nullptr && work.on_cuda;
    const auto is_named = [&](const std::string& name) { return work.name.starts_with(name); };
    if ((uses_cuda || work.on_host) && (names_.empty() || std::ranges::any_of(names_, is_named))) {
      try {
        compare(work, uses_cuda);
      } catch (const std::exception& error) {
        fmt::print("{:<28}FAILED: {}\n", work.name, error.what());
        failed = true;
      }
      std::fflush(stdout);
    }
  }

  sycl::queue queue;
  void* const cublas;
  const bool large;
  bool failed = false;

 private:
  /// On huge pages, as Tandem's memory is.
  template <typename T>
  static std::shared_ptr<T> host_array(size_t bytes) {
    constexpr size_t huge_page = size_t{2} << 20;
    void* memory = std::aligned_alloc(huge_page, (bytes / huge_page + 1) * huge_page);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return {static_cast<T*>(memory), std::free};
  }

  template <typename T>
  void compare(const Case<T>& work, bool uses_cuda) {
    std::vector<std::shared_ptr<void>> owned;
    Arrays<T> host{}, on_device{}, direct{};
    for (size_t i = 0; i < host.size(); ++i) {
      host[i] = static_cast<T*>(owned.emplace_back(host_array<T>(work.sizes[i] * sizeof(T))).get());
      fill_at_random(std::span(host[i], work.sizes[i]), i);
    }
    if (work.adjust) {
      work.adjust(host);
    }
    const size_t bytes = work.sizes[2] * sizeof(T);
    const std::vector<T> first_content(host[2], host[2] + work.sizes[2]);
    for (size_t i = 0; i < host.size(); ++i) {
      on_device[i] = sycl::malloc_device<T>(work.sizes[i], queue);
      owned.emplace_back(on_device[i], [this](T* memory) { sycl::free(memory, queue); });
      queue.copy(host[i], on_device[i], work.sizes[i]).wait();
      direct[i] = host[i];
      if (uses_cuda) {
        cuda("cuMemAlloc_v2", &direct[i], work.sizes[i] * sizeof(T));
        owned.emplace_back(direct[i], [](T* memory) { cuda("cuMemFree_v2", memory); });
        cuda("cuMemcpyHtoD_v2", direct[i], host[i], work.sizes[i] * sizeof(T));
      }
    }

    // Each call is waited for. The sides take turns, with a pause for the other's threads to stop spinning.
    double node_time = INFINITY, direct_time = INFINITY, difference = 0;
    for (int round = 0, calls = 1; round < 5; ++round) {
      std::this_thread::sleep_for(std::chrono::milliseconds(120));
      for (int call = 0; call < calls; ++call) {
        if (work.consumes) {
          queue.copy(first_content.data(), on_device[2], first_content.size()).wait();
        }
        node_time = std::min(node_time, milliseconds([&] { work.node(on_device), queue.wait_and_throw(); }));
      }
      for (int call = 0; call < calls; ++call) {
        if (work.consumes) {
          std::ranges::copy(first_content, host[2]);
        }
        direct_time = std::min(direct_time, milliseconds([&] {
                                 uses_cuda ? (work.on_cuda(direct), cuda("cuCtxSynchronize")) : work.on_host(direct);
                               }));
      }
      if (round == 0) {
        if (uses_cuda) {
          cuda("cuMemcpyDtoH_v2", host[2], direct[2], bytes);
        }
        difference = difference_from(on_device[2], std::span(host[2], work.sizes[2]));
      }
      calls = static_cast<int>(std::clamp(100 / std::max(node_time, direct_time), 1.0, work.consumes ? 2.0 : 50.0));
    }
    const bool agrees = difference <= (std::is_integral_v<T> ? 0 : sizeof(T) == 4 ? 2e-3 : 1e-8);
    failed = failed || !agrees;
    fmt::print("{:<28}{:>11.3f}{:>11.3f}{:>7.0f}%{:>11.1e}{}{}\n", work.name, node_time, direct_time,
               100 * direct_time / node_time, difference,
               uses_cuda || queue.get_device().is_cpu() ? "" : "  against the CPU", agrees ? "" : "  WRONG");
  }

  /// The greatest, beside the greatest value.
  template <typename T>
  double difference_from(const T* on_device, std::span<T> expected) {
    std::vector<T> actual(expected.size());
    queue.copy(on_device, actual.data(), actual.size()).wait_and_throw();
    double difference = 0, greatest = 0;
    for (size_t i = 0; i < actual.size() && !std::isnan(difference); ++i) {
      difference = std::max(std::abs(static_cast<double>(actual[i]) - static_cast<double>(expected[i])), difference);
      greatest = std::max(greatest, std::abs(static_cast<double>(expected[i])));
    }
    return difference / greatest;
  }

  std::vector<std::string> names_;
};

template <typename T>
constexpr T one = 1;
template <typename T>
constexpr T zero = 0;

/// Nothing if the machine has no BLAS.
template <typename T, typename Call>
std::function<void(Arrays<T>)> with_blas(Call call) {
  if (host_blas() == nullptr) {
    return {};
  }
  return [call](Arrays<T> x) { call(host_blas()->of(sizeof(T) == 4 ? Number::real32 : Number::real64), x); };
}

template <typename T>
void gemm(Bench& bench, int n, int batch) {
  const Index step = Index{n} * n;
  const std::string letter = sizeof(T) == 4 ? "S" : "D";
  bench.run<T>({fmt::format("gemm {} {}{}", sizeof(T) == 4 ? "float" : "double", n,
                            batch > 1 ? fmt::format(" x {}", batch) : ""),
                {step * batch, step * batch, step * batch},
                [&](Arrays<T> x) {
                  blas::gemm_batch(bench.queue, plain, plain, n, n, n, 1, x[0], n, step, x[1], n, step, 0, x[2], n,
                                   step, batch);
                },
                with_blas<T>([&](const auto& library, Arrays<T> x) {
                  for (Index at = 0; at < step * batch; at += step) {
                    library.gemm('N', 'N', n, n, n, &one<T>, x[0] + at, n, x[1] + at, n, &zero<T>, x[2] + at, n);
                  }
                }),
                [&](Arrays<T> x) {
                  batch == 1 ? cuda("cublas" + letter + "gemm_v2", bench.cublas, 0, 0, n, n, n, &one<T>, x[0], n, x[1],
                                    n, &zero<T>, x[2], n)
                             : cuda("cublas" + letter + "gemmStridedBatched", bench.cublas, 0, 0, n, n, n, &one<T>,
                                    x[0], n, step, x[1], n, step, &zero<T>, x[2], n, step, batch);
                }});
}

void vectors(Bench& bench, int order) {
  using Data = Arrays<double>;
  sycl::queue& queue = bench.queue;
  const int n = order * order;
  for (const int form : {0, 1}) {
    bench.run<double>(
        {fmt::format("gemv double {} {}", "NT"[form], order),
         {n, order, order},
         [&](Data x) {
           blas::gemv(queue, oneapi::math::transpose(form), order, order, 1, x[0], order, x[1], 1, 0, x[2], 1);
         },
         with_blas<double>([&](const auto& library, Data x) {
           library.gemv("NT"[form], order, order, &one<double>, x[0], order, x[1], 1, &zero<double>, x[2], 1);
         }),
         [&](Data x) {
           cuda("cublasDgemv_v2", bench.cublas, form, order, order, &one<double>, x[0], order, x[1], 1, &zero<double>,
                x[2], 1);
         }});
  }
  const auto level_one = [](const char* name, auto... arguments) {
    return reinterpret_cast<double (*)(decltype(arguments)...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
  };
  // Results stay on the GPU, as a node's do.
  const auto cublas_into_device = [&](const char* name, auto... arguments) {
    cuda("cublasSetPointerMode_v2", bench.cublas, 1);
    cuda(name, bench.cublas, arguments...);
    cuda("cublasSetPointerMode_v2", bench.cublas, 0);
  };
  const int* unit = &one<int>;
  bench.run<double>(
      {fmt::format("axpy double {}M", n >> 20),
       {n, 1, n},
       [&](Data x) { blas::axpy(queue, n, 1, x[0], 1, x[2], 1); },
       with_blas<double>([&](auto&, Data x) { level_one("daxpy_", &n, &one<double>, x[0], unit, x[2], unit); }),
       [&](Data x) { cuda("cublasDaxpy_v2", bench.cublas, n, &one<double>, x[0], 1, x[2], 1); }});
  bench.run<double>({fmt::format("dot double {}M", n >> 20),
                     {n, n, 1},
                     [&](Data x) { blas::dot(queue, n, x[0], 1, x[1], 1, x[2]); },
                     with_blas<double>([&](auto&, Data x) { *x[2] = level_one("ddot_", &n, x[0], unit, x[1], unit); }),
                     [&](Data x) { cublas_into_device("cublasDdot_v2", n, x[0], 1, x[1], 1, x[2]); }});
  bench.run<double>({fmt::format("nrm2 double {}M", n >> 20),
                     {n, 1, 1},
                     [&](Data x) { blas::nrm2(queue, n, x[0], 1, x[2]); },
                     with_blas<double>([&](auto&, Data x) { *x[2] = level_one("dnrm2_", &n, x[0], unit); }),
                     [&](Data x) { cublas_into_device("cublasDnrm2_v2", n, x[0], 1, x[2]); }});
}

void factorisations(Bench& bench, int n) {
  using Data = Arrays<double>;
  const auto strengthen_diagonal = [&](Data x) {
    for (Index i = 0; i < n; ++i) {
      x[2][i * n + i] = n;
    }
  };
  const std::array<Index, 3> sizes{1, n, Index{n} * n};
  int info = 0;
  bench.run<double>(
      {fmt::format("getrf double {}", n), sizes,
       [&](Data x) { lapack::getrf(bench.queue, n, n, x[2], n, reinterpret_cast<Index*>(x[1]), x[0], 1); },
       with_blas<double>([&](const auto& library, Data x) { library.getrf(n, n, x[2], n, x[1], &info); }), nullptr,
       true});
  bench.run<double>({fmt::format("potrf double {}", n), sizes,
                     [&](Data x) { lapack::potrf(bench.queue, oneapi::math::uplo::L, n, x[2], n, x[0], 1); },
                     with_blas<double>([&](const auto& library, Data x) { library.potrf('L', n, x[2], n, &info); }),
                     nullptr, true, strengthen_diagonal});
}

/// Complex, in single precision and out of place.
void transform(Bench& bench, int rank, int length, int batch) {
  const auto points = static_cast<Index>(std::pow(length, rank));
  dft::descriptor<dft::precision::SINGLE, dft::domain::COMPLEX> plan(std::vector<Index>(rank, length));
  plan.set_value(dft::config_param::PLACEMENT, dft::config_value::NOT_INPLACE);
  plan.set_value(dft::config_param::NUMBER_OF_TRANSFORMS, batch);
  plan.set_value(dft::config_param::FWD_DISTANCE, points);
  plan.set_value(dft::config_param::BWD_DISTANCE, points);
  plan.commit(bench.queue);

  const auto on_host = [&](Arrays<float> x) {
    tandem::daemon::AxisTransform pass;
    pass.shape.assign(rank + 1, length);
    pass.shape[0] = batch;
    for (Index step = points * 8; step >= 8; step /= length) {
      pass.input_steps.push_back(step);
    }
    pass.output_steps = pass.input_steps;
    pass.input = reinterpret_cast<std::uintptr_t>(x[0]);
    pass.output = reinterpret_cast<std::uintptr_t>(x[2]);
    for (pass.axis = rank; pass.axis > 0; --pass.axis, pass.input = pass.output) {
      transform(pass, std::thread::hardware_concurrency());
    }
  };
  std::optional<int> cufft_plan;
  const auto on_cuda = [&](Arrays<float> x) {
    if (std::array lengths{length, length, length}; !cufft_plan) {
      constexpr int complex_to_complex = 0x29;
      int* const packed = nullptr;
      cuda("cufftPlanMany", &cufft_plan.emplace(), rank, lengths.data(), packed, 1, 0, packed, 1, 0, complex_to_complex,
           batch);
    }
    cuda("cufftExecC2C", *cufft_plan, x[0], x[2], -1);
  };
  bench.run<float>({fmt::format("fft {}-D {} x {}", rank, length, batch),
                    {2 * points * batch, 1, 2 * points * batch},
                    [&](Arrays<float> x) { dft::compute_forward(plan, x[0], x[2]); },
                    on_host,
                    on_cuda});
  if (cufft_plan) {
    cuda("cufftDestroy", *cufft_plan);
  }
}

template <typename T>
void scan_and_reduce(Bench& bench, const char* type, Index n) {
  constexpr auto parallel = std::execution::par_unseq;
  bench.run<T>({fmt::format("reduce {} {}M", type, n >> 20),
                {n, 1, 1},
                [&](Arrays<T> x) { algorithms::reduce(bench.queue, x[0], n, x[2]); },
                [&](Arrays<T> x) { *x[2] = std::reduce(parallel, x[0], x[0] + n); }});
  bench.run<T>({fmt::format("scan {} {}M", type, n >> 20),
                {n, 1, n},
                [&](Arrays<T> x) { algorithms::inclusive_scan(bench.queue, x[0], n, x[2]); },
                [&](Arrays<T> x) { std::inclusive_scan(parallel, x[0], x[0] + n, x[2]); }});
}

template <typename T>
void sort(Bench& bench, const char* type, Index n) {
  bench.run<T>({fmt::format("sort {} {}M", type, n >> 20),
                {1, 1, n},
                [&](Arrays<T> x) { algorithms::sort(bench.queue, x[2], n); },
                [&](Arrays<T> x) { std::sort(std::execution::par_unseq, x[2], x[2] + n); },
                nullptr,
                true});
}

}  // namespace

int main(int count, char** words) {
  tandem::daemon::configure_host_blas(true);
  const std::string kind = count > 1 ? words[1] : "cpu";
  Bench bench(kind == "cpu"   ? sycl::device(sycl::cpu_selector_v)
              : kind == "gpu" ? sycl::device(sycl::gpu_selector_v)
                              : sycl::device(),
              {words + std::min(count, 2), words + count});
  const int scale = bench.cublas != nullptr ? 4 : bench.large ? 2 : 1;
  gemm<float>(bench, 2048 * scale, 1);
  gemm<double>(bench, 2048 * scale, 1);
  gemm<float>(bench, 64 * scale, 2048);
  vectors(bench, 6144 * std::min(scale, 3));
  factorisations(bench, bench.large ? 6144 : 4096);
  transform(bench, 1, 4096, 2048 * scale * scale);
  transform(bench, 2, 2048 * scale, scale > 1 ? 2 : 1);
  transform(bench, 3, 128 * scale, scale > 1 ? 1 : 4);
  scan_and_reduce<unsigned>(bench, "uint", Index{64 << 20} * std::min(scale, 2));
  scan_and_reduce<double>(bench, "double", Index{32 << 20} * std::min(scale, 2));
  sort<unsigned>(bench, "uint", Index{4 << 20} * scale);
  sort<double>(bench, "double", Index{4 << 20} * scale);
  return bench.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

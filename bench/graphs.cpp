// What recorded graphs cost and gain, beside the same commands queued one by one.
//
// usage: graphs [DEVICE [FRAME_MIB]], with a device's number as `tandem devices` lists it.
#include <array>
#include <chrono>
#include <cstdio>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"

namespace {

namespace tandem = sycl::ext::tandem;
using Graph = sycl::ext::oneapi::experimental::command_graph<>;
using Clock = std::chrono::steady_clock;

/// The median time of `work` in seconds, after it has run for long enough to be compiled and tuned.
template <typename Work>
double seconds_for(sycl::queue& queue, const Work& work) {
  const auto once = [&] {
    const auto start = Clock::now();
    work();
    queue.wait_and_throw();
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  once();
  for (double warmed = 0; warmed < 0.3;) {
    warmed += once();
  }
  std::array<double, 5> times{};
  std::ranges::generate(times, once);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

template <typename Work>
void repeat(size_t times, const Work& work) {
  for (size_t done = 0; done < times; ++done) {
    work();
  }
}

template <typename Submit>
Graph record(sycl::queue& queue, const Submit& submit) {
  Graph graph(queue);
  graph.begin_recording(queue);
  submit();
  graph.end_recording();
  return graph;
}

void compare(const std::string& what, const char* unit, double queued, double recorded) {
  std::printf("%-44s %10.2f %10.2f  %s\n", what.c_str(), queued, recorded, unit);
}

void tiny_kernels(sycl::queue& queue) {
  const auto memory = examples::allocate<int>(queue, 1);
  int* const counter = memory.get();
  const auto count_down = [&] { queue.single_task([=] { --*counter; }); };
  constexpr size_t kernels = 20'000;
  const double queued = seconds_for(queue, [&] { repeat(kernels, count_down); });
  for (const size_t nodes : {10, 1000, 20'000}) {
    const auto graph = record(queue, [&] { repeat(nodes, count_down); }).finalize();
    const double replayed =
        seconds_for(queue, [&] { repeat(kernels / nodes, [&] { queue.ext_oneapi_graph(graph); }); });
    compare("tiny kernels, in graphs of " + std::to_string(nodes), "us each", queued / kernels * 1e6,
            replayed / kernels * 1e6);
  }

  constexpr int rounds = 2000;
  const double by_client = seconds_for(queue, [&] {
    queue.fill(counter, rounds, 1);
    for (int left = rounds; left != 0; queue.copy(counter, &left, 1).wait()) {
      count_down();
    }
  });
  const Graph body = record(queue, count_down);
  const auto loop = record(queue, [&] {
                      queue.fill(counter, rounds, 1);
                      queue.submit([&](sycl::handler& group) { tandem::run_while(group, counter, body); });
                    }).finalize();
  compare("a loop that tests a value on the device", "us a round", by_client / rounds * 1e6,
          seconds_for(queue, [&] { queue.ext_oneapi_graph(loop); }) / rounds * 1e6);
}

void large_kernels(sycl::queue& queue) {
  constexpr size_t count = size_t{1} << 23;
  constexpr size_t stages = 8;
  const auto data = examples::allocate<float>(queue, count);
  queue.fill(data.get(), 1.0F, count);
  const auto submit_stages = [&](const std::vector<float*>& between) {
    for (size_t stage = 0; stage < stages; ++stage) {
      const float* const from = stage == 0 ? data.get() : between[stage - 1];
      float* const to = stage == stages - 1 ? data.get() : between[stage];
      queue.parallel_for(count, [=](size_t i) { to[i] = from[i] * 0.5F + 1; });
    }
  };

  std::vector<std::shared_ptr<float>> owners;
  std::vector<float*> kept;
  std::vector<float*> temporaries;
  Graph graph(queue);
  repeat(stages - 1, [&] {
    kept.push_back(owners.emplace_back(examples::allocate<float>(queue, count)).get());
    temporaries.push_back(tandem::temporary<float>(graph, count));
  });
  graph.begin_recording(queue);
  submit_stages(temporaries);
  graph.end_recording();
  const auto executable = graph.finalize();
  compare("8 stages of 32 MiB, through temporaries", "ms", seconds_for(queue, [&] { submit_stages(kept); }) * 1e3,
          seconds_for(queue, [&] { queue.ext_oneapi_graph(executable); }) * 1e3);
}

/// Frames are uploaded, pass two kernels, and are downloaded. Each stage is also timed alone.
class Pipeline {
 public:
  Pipeline(sycl::queue& queue, size_t count, float* host) : queue_(queue), count_(count), host_(host) {}

  static constexpr size_t depth = 4;

  /// Seconds for each frame.
  double time(bool uploads, int work, bool downloads, size_t in_flight = depth) {
    Graph graph(queue_);
    auto* const in = tandem::temporary<float>(graph, count_);
    auto* const between = tandem::temporary<float>(graph, count_);
    auto* const out = tandem::temporary<float>(graph, count_);
    graph.begin_recording(queue_);
    if (!uploads) {
      queue_.fill(in, 1.0F, count_);
    }
    stage(between, in, work);
    stage(out, between, work);
    graph.end_recording();

    // Without a download, one value still leaves, so that the kernels' results are needed.
    tandem::frame_stream stream(queue_, graph, {{in, uploads ? count_ : 0}}, {{out, downloads ? count_ : 1}},
                                in_flight);
    constexpr size_t frames = 48;
    const auto push_all = [&] {
      for (size_t frame = 0; frame < frames; ++frame) {
        stream.push({host_ + frame % depth * count_}, {host_ + (depth + frame % depth) * count_});
      }
    };
    return seconds_for(queue_, push_all) / frames;
  }

 private:
  void stage(float* to, const float* from, int work) {
    queue_.parallel_for(count_, [=](size_t i) {
      float value = from[i];
      for (int step = 0; step < work; ++step) {
        value = value * 0.999F + 0.5F;
      }
      to[i] = value;
    });
  }

  sycl::queue& queue_;
  size_t count_;
  float* host_;
};

void stream_from(sycl::queue& queue, const char* memory, size_t count, float* host) {
  std::fill_n(host, 2 * Pipeline::depth * count, 1.0F);
  Pipeline pipeline(queue, count, host);
  const int work = queue.get_device().is_cpu() ? 8 : 512;
  const std::array alone{pipeline.time(true, 0, false), pipeline.time(false, work, false),
                         pipeline.time(false, 0, true)};
  const double serial = pipeline.time(true, work, true, 1);
  const double streamed = pipeline.time(true, work, true);
  std::printf("%-16s %8.3f %8.3f %8.3f %10.3f %9.3f %10.0f%%\n", memory, alone[0] * 1e3, alone[1] * 1e3, alone[2] * 1e3,
              serial * 1e3, streamed * 1e3, 100 * std::ranges::max(alone) / streamed);
}

void measure(const examples::Arguments& arguments) {
  const std::vector devices = sycl::device::get_devices();
  sycl::queue queue(devices[examples::number(arguments, 0, 0, 0, devices.size() - 1)], examples::rethrow,
                    sycl::property::queue::in_order());
  const size_t frame_mib = examples::number(arguments, 1, 8, 1, 1024);
  std::printf("%-44s %10s %10s\n", queue.get_device().get_info<sycl::info::device::name>().substr(0, 44).c_str(),
              "queued", "recorded");
  tiny_kernels(queue);
  large_kernels(queue);

  const size_t count = (frame_mib << 20) / sizeof(float);
  std::printf("\nms for each frame of %zu MiB\n%-16s %8s %8s %8s %10s %9s %11s\n", frame_mib, "frames in", "upload",
              "kernels", "download", "one by one", "streamed", "of slowest");
  std::vector<float> ordinary(2 * Pipeline::depth * count);
  stream_from(queue, "ordinary memory", count, ordinary.data());
  if (queue.get_device().has(sycl::aspect::usm_host_allocations)) {
    stream_from(queue, "host USM", count,
                examples::allocate<float>(queue, ordinary.size(), sycl::usm::alloc::host).get());
  }
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, "graphs [DEVICE [FRAME_MIB]]", 2, measure); }

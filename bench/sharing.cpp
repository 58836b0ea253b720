// How fairly a daemon shares a device, judged by the work that its clients get done. See docs/benchmarks.md.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <numeric>
#include <thread>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/server.hpp"
#include "tests/harness/daemon.hpp"
#include "tests/harness/process_tree.hpp"

namespace tandem {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr const char* source = R"(
  kernel void churn(global float* out, ulong steps) {
    float x = get_global_id(0) * 1e-7f;
    for (uint step = 0; step < (uint)steps; ++step) { x = 3.7f * x * (1 - x); }
    out[get_global_id(0)] = x;
  }
)";

constexpr const char* config = R"(
  [users.triple]
  weight = 3
  [groups.lab]
  [users.professor]
  group = "lab"
)";

constexpr Seconds launch_time = 5ms;
constexpr int launches_per_wait = 4;
constexpr Seconds warm_up_time = 700ms;

/// A job that launches one kernel again and again.
class Worker {
 public:
  Worker(const client::Server& server, bool on_gpu) : job_(server, "sharing") {
    const auto& devices = job_.node().devices();
    const auto device =
        std::ranges::find(devices, on_gpu ? v1::DEVICE_KIND_GPU : v1::DEVICE_KIND_CPU, &v1::Device::kind);
    if (device == devices.end()) {
      throw std::runtime_error("the daemon has no GPU");
    }
    full_range_ = std::uint64_t{device->compute_units()} << 15;
    queue_ = job_.make_queue({.device = device->index(), .in_order = true});
    v1::ProgramSource program;
    program.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
    program.set_content(source);
    kernel_ = job_.kernel(job_.build(program), "churn");
    memory_ = job_.allocate(full_range_ * sizeof(float), v1::MEMORY_KIND_DEVICE);
    run(1, full_range_, 1);
  }

  [[nodiscard]] std::uint64_t full_range() const { return full_range_; }

  Seconds run(int launches, std::uint64_t range, std::uint64_t steps) {
    const Clock::time_point start = Clock::now();
    const std::array arguments{reinterpret_cast<std::uint64_t>(memory_), steps};
    client::EventPtr last;
    for (int launch = 0; launch < launches; ++launch) {
      last = job_.launch(
          {.queue = queue_.get()},
          {.kernel = kernel_.get(), .arguments = std::as_bytes(std::span(arguments)), .global_size = {range, 1, 1}});
    }
    job_.wait(*last);
    if (last->failure()) {
      throw client::Error(*last->failure());
    }
    return Clock::now() - start;
  }

  /// Keeps the device busy from now on, and counts the launches.
  void saturate(std::uint64_t steps, std::atomic<std::uint64_t>& launches) {
    thread_ = std::jthread([this, steps, &launches](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        run(launches_per_wait, full_range_, steps);
        launches += launches_per_wait;
      }
    });
  }
  void stop() { thread_.request_stop(); }

 private:
  client::Job job_;
  std::uint64_t full_range_ = 0;
  std::shared_ptr<client::Queue> queue_;
  std::shared_ptr<client::Kernel> kernel_;
  void* memory_ = nullptr;
  std::jthread thread_;
};

class Bench {
 public:
  Bench(bool on_gpu, Seconds duration) : on_gpu_(on_gpu), duration_(duration) {
    Worker worker(user("lone"), on_gpu_);
    while (worker.run(launches_per_wait, worker.full_range(), steps_) < launches_per_wait * launch_time / 1.5 ||
           worker.run(launches_per_wait, worker.full_range(), steps_) < launches_per_wait * launch_time / 1.5) {
      steps_ *= 2;
    }
  }

  struct Contender {
    std::string user;
    int jobs;
  };

  /// Launches a second, for each.
  std::vector<double> contend(const std::vector<Contender>& contenders) {
    std::vector<std::atomic<std::uint64_t>> launches(contenders.size());
    std::list<std::pair<Worker, std::size_t>> workers;
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      const client::Server server = user(contenders[index].user);
      for (int job = 0; job < contenders[index].jobs; ++job) {
        workers.emplace_back(std::piecewise_construct, std::tie(server, on_gpu_), std::tuple(index));
      }
    }
    for (auto& [worker, index] : workers) {
      worker.saturate(steps_, launches[index]);
    }
    std::this_thread::sleep_for(warm_up_time);
    const Clock::time_point start = Clock::now();
    std::ranges::fill(launches, 0);
    std::this_thread::sleep_for(duration_);
    std::vector<double> rates;
    std::ranges::transform(launches, std::back_inserter(rates), [&](const auto& count) {
      return static_cast<double>(count) / Seconds(Clock::now() - start).count();
    });
    for (auto& [worker, index] : workers) {
      worker.stop();
    }
    return rates;
  }

  void shares() {
    const double alone = contend({{"lone", 1}}).at(0);
    fmt::print("alone: {:.0f} launches/s\n{:<42}{:>8}{:>8}{:>18}\n", alone, "first user's share", "due", "got",
               "total, of alone");
    const auto report = [&](const char* name, double due, const std::vector<Contender>& contenders) {
      const std::vector<double> rates = contend(contenders);
      const double total = std::reduce(rates.begin(), rates.end());
      fmt::print("{:<42}{:>7.1f}%{:>7.1f}%{:>17.0f}%\n", name, 100 * due, 100 * rates[0] / total, 100 * total / alone);
      std::fflush(stdout);
    };
    report("1:1, one job against one", 0.5, {{"first", 1}, {"second", 1}});
    report("1:1, one job against four", 0.5, {{"first", 1}, {"second", 4}});
    report("3:1, one job against four", 0.75, {{"triple", 1}, {"second", 4}});
    report("3:1, four jobs against one", 0.75, {{"triple", 4}, {"second", 1}});
    report("a group of one against a group of three", 0.5,
           {{"professor", 1}, {"first", 1}, {"second", 1}, {"lone", 1}});
  }

  void latency() {
    std::atomic<std::uint64_t> launches = 0;
    Worker local({.socket = daemon_.folder() / "tandemd.sock"}, on_gpu_);
    Worker remote(user("first"), on_gpu_);
    Worker hog(user("second"), on_gpu_);
    hog.saturate(steps_, launches);
    for (const auto& [name, worker] : {std::pair("local", &local), std::pair("over TLS", &remote)}) {
      worker->run(1, 64, 1);
      std::vector<double> times;
      for (const auto end = Clock::now() + duration_; Clock::now() < end; std::this_thread::sleep_for(5ms)) {
        times.push_back(1e3 * worker->run(1, 64, 1).count());
      }
      std::ranges::sort(times);
      fmt::print("short launch beside a saturating user, {}: median {:.2f} ms, 99th percentile {:.2f} ms, of {}\n",
                 name, times[times.size() / 2], times[times.size() * 99 / 100], times.size());
    }
  }

  void idleness() {
    std::list<Worker> workers;
    for (int job = 0; job < 6; ++job) {
      workers.emplace_back(client::Server{.socket = daemon_.folder() / "tandemd.sock"}, on_gpu_);
    }
    std::this_thread::sleep_for(1s);
    const Seconds before = daemon_time();
    std::this_thread::sleep_for(duration_);
    fmt::print("daemon and workers with 6 idle jobs: {:.4f}% of one processor\n",
               100 * ((daemon_time() - before) / duration_));
  }

 private:
  client::Server user(const std::string& name) { return {.profile = client::read_profile(daemon_.make_profile(name))}; }

  [[nodiscard]] Seconds daemon_time() const {
    std::vector<pid_t> processes = test::descendants(daemon_.id());
    processes.push_back(daemon_.id());
    Seconds total{};
    for (const pid_t process : processes) {
      timespec time{};
      if (clockid_t clock = 0; clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &time) == 0) {
        total += std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
      }
    }
    return total;
  }

  const test::Daemon daemon_{{.config = config, .tls = true}};
  const bool on_gpu_;
  const Seconds duration_;
  std::uint64_t steps_ = 16;
};

}  // namespace
}  // namespace tandem

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() < 3 || (words[0] != "cpu" && words[0] != "gpu")) {
    throw std::runtime_error("usage: sharing cpu|gpu SECONDS shares|latency|idleness...");
  }
  using tandem::Bench;
  const std::map<std::string, void (Bench::*)()> parts{
      {"shares", &Bench::shares}, {"latency", &Bench::latency}, {"idleness", &Bench::idleness}};
  Bench bench(words[0] == "gpu", tandem::Seconds(std::stod(words[1])));
  for (const std::string& part : std::span(words).subspan(2)) {
    if (!parts.contains(part)) {
      throw std::runtime_error(part + " is none of shares, latency and idleness");
    }
    std::invoke(parts.at(part), bench);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "sharing: {}\n", error.what());
  return 1;
}

// Times Tandem over TLS beside PoCL-Remote and a bare gRPC stream, and then over a distant and a narrow link.
// `./dev bench-wire` runs it, in a network namespace of its own: it reshapes the loopback device, and PoCL's server
// listens on every address.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "bench/workloads.hpp"
#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/job.hpp"
#include "client/cpp/core/profile.hpp"
#include "tests/harness/daemon.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

using namespace std::chrono_literals;
using Command = std::vector<std::string>;

constexpr int rounds = 3;

std::string output_of(const Command& command, const Environment& environment = {}) {
  const Outcome outcome = run(command, environment);
  if (outcome.status != 0) {
    throw std::runtime_error(fmt::format("{} failed: {}", command.front(), outcome.errors));
  }
  return outcome.output;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double median_ms(const std::function<void()>& action) {
  std::vector<double> times(11);
  std::ranges::generate(times, [&] { return bench::milliseconds_of(action); });
  return median(times);
}

void compare(const Daemon& daemon, const std::filesystem::path& pocl) {
  const std::string certificate = daemon.folder() / "bare.pem";
  const std::string key = daemon.folder() / "bare.key";
  output_of({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj",
             "/CN=bare", "-out", certificate, "-keyout", key});
  const Process bare({built("bench/bare_stream"), "serve", "127.0.0.1:7001", certificate, key});
  const std::string pocl_vendors = pocl / "etc/OpenCL/vendors";
  int pocl_port = 7100;
  Environment remote = daemon.remote_environment();
  remote["OCL_ICD_VENDORS"] = built("etc/OpenCL/vendors");

  fmt::print("{:<12} {:>12} {:>12} {:>12} {:>12}   (ms)\n", "", "PoCL-Remote", "bare stream", "OpenCL", "SYCL");
  for (const std::string workload : {"tiny_kernel", "round_trip", "echo"}) {
    const Command opencl{built("bench/opencl_worker"), "cpu", workload};
    std::array<std::vector<double>, 4> times;
    for (int round = 0; round < rounds; ++round) {
      {
        // It also takes the next port.
        pocl_port += 2;
        const Process server({pocl / "bin/pocld", "-a", "127.0.0.1", "-p", std::to_string(pocl_port)},
                             {{"OCL_ICD_VENDORS", pocl_vendors}, {"POCL_DEVICES", "cpu"}});
        std::this_thread::sleep_for(700ms);
        times[0].push_back(
            std::stod(output_of(opencl, {{"OCL_ICD_VENDORS", pocl_vendors},
                                         {"POCL_DEVICES", "remote"},
                                         {"POCL_REMOTE0_PARAMETERS", fmt::format("127.0.0.1:{}/0", pocl_port)},
                                         {"LD_PRELOAD", built("lib/libslow_threads.so")}})));
      }
      times[1].push_back(workload == "tiny_kernel" ? NAN
                                                   : std::stod(output_of({built("bench/bare_stream"), workload,
                                                                          "127.0.0.1:7001", certificate})));
      times[2].push_back(std::stod(output_of(opencl, remote)));
      times[3].push_back(std::stod(output_of({built("bench/sycl_worker"), "cpu", workload}, remote)));
    }
    fmt::print("{:<12} {:>12.4g} {:>12.4g} {:>12.4g} {:>12.4g}\n", workload, median(times[0]), median(times[1]),
               median(times[2]), median(times[3]));
    std::fflush(stdout);
  }
}

void time_distant_link(const Daemon& daemon) {
  Forwarder link(daemon.tls_address());
  link.delay(5ms);
  const client::Server server{.profile = client::read_profile(daemon.make_profile("distant", link.address()))};
  client::Connection connection(server);
  client::Job job(server, "distant");
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_content("kernel void increment(global int* x) { x[get_global_id(0)] += 1; }");
  const auto kernel = job.kernel(job.build(source), "increment");
  const auto queue = job.make_queue({.in_order = true});
  std::array<int, 64> host{};
  void* const counters = job.allocate(sizeof host, v1::MEMORY_KIND_BUFFER);

  fmt::print("\nWith 5 ms of delay each way (ms)\n");
  fmt::print("  a call that does nothing           {:8.2f}\n", median_ms([&] { connection.describe(); }));
  fmt::print("  1,000 dependent launches and a read {:7.2f}\n", median_ms([&] {
               for (int launch = 0; launch < 1000; ++launch) {
                 job.launch({.queue = queue.get()}, {.kernel = kernel.get(),
                                                     .arguments = std::as_bytes(std::span(&counters, 1)),
                                                     .global_size = {host.size(), 1, 1}});
               }
               job.wait(*job.copy({.queue = queue.get()}, {host.data(), counters, sizeof host}));
             }));
  fmt::print("  100 allocations and releases       {:8.2f}\n", median_ms([&] {
               for (int count = 0; count < 100; ++count) {
                 job.release(job.allocate(bench::mebi, v1::MEMORY_KIND_DEVICE));
               }
             }));
}

void time_narrow_link(const Daemon& daemon) {
  output_of({"ip", "link", "set", "lo", "mtu", "1500"});
  output_of({"tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", "20mbit", "burst", "16k", "latency", "50ms"});
  const client::Server server{.profile = client::read_profile(daemon.make_profile("narrow"))};
  const Environment environment = {{"TANDEM_SERVER", std::nullopt},
                                   {"TANDEM_PROFILE", daemon.folder() / "narrow.profile"}};
  const auto status = [&] { output_of({built("bin/tandem"), "jobs"}, environment); };
  fmt::print("\nAt 20 Mbit/s, with a queue of 50 ms (ms)\n");
  fmt::print("  tandem jobs                        {:8.2f}\n", median_ms(status));

  client::Job job(server, "narrow");
  const auto queue = job.make_queue({});
  const std::vector<char> data(256 * bench::mebi);
  const client::EventPtr upload =
      job.copy({}, {job.allocate(data.size(), v1::MEMORY_KIND_DEVICE), data.data(), data.size()});
  std::this_thread::sleep_for(2s);
  fmt::print("  tandem jobs, during an upload      {:8.2f}\n", median_ms(status));
  fmt::print("  the uploading job's round trip     {:8.2f}\n",
             median_ms([&] { job.wait(*job.marker({.queue = queue.get()})); }));
  fmt::print("  tandem cancel, until the job knows {:8.2f}\n", bench::milliseconds_of([&] {
               output_of({built("bin/tandem"), "cancel", std::to_string(job.id())}, environment);
               job.wait(*upload);
             }));
}

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) try {
  using namespace tandem::test;
  if (argc != 2 || !output_of({"ip", "-o", "link", "show", "up"}).empty()) {
    throw std::runtime_error("usage: unshare --net wire POCL-PREFIX");
  }
  output_of({"ip", "link", "set", "lo", "up"});
  const Daemon daemon({.tls = true});
  compare(daemon, argv[1]);
  time_distant_link(daemon);
  time_narrow_link(daemon);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

#include "workloads.hpp"

namespace bench {
namespace {

Trial spmv_csr(Setup& s) {
  std::vector<int> starts{0};
  std::vector<int> columns;
  for (std::size_t row = 0; row < mebi; ++row) {
    for (std::size_t left = 4 + (s.engine() % 25); left > 0; --left) {
      columns.push_back(static_cast<int>((row + (s.engine() % 4096)) % mebi));
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  return s.trial(mebi,
                 {{"spmv_csr",
                   {mebi},
                   {},
                   {s.zeros(mebi), s.upload(starts), s.upload(columns), s.random(columns.size()), s.random(mebi)}}});
}

Suite single_kernels() {
  constexpr std::size_t large = 16 * mebi;
  // clang-format off
  return {"kernels", "kernels.cl", {
    {"triad", [](Setup& s) { return s.trial(32 * mebi,
      {{"triad", {32 * mebi}, {}, {s.zeros(32 * mebi), s.random(32 * mebi), s.random(32 * mebi), 3.0F}}}); }},
    {"black_scholes", [](Setup& s) { return s.trial(8 * mebi,
      {{"black_scholes", {8 * mebi}, {}, {s.zeros(8 * mebi), s.random(8 * mebi), s.random(8 * mebi), 0.02F, 0.3F}}}); }},
    {"mandelbrot", [](Setup& s) { return s.trial<int>(4 * mebi,
      {{"mandelbrot", {2048, 2048}, {}, {s.zeros(4 * mebi), 2048, 256}}}); }},
    {"nbody", [](Setup& s) { return s.trial(1000,
      {{"nbody", {8192}, {}, {s.zeros(32768), s.random(32768), 8192}}}); }},
    {"matmul_naive", [](Setup& s) { return s.trial(mebi,
      {{"matmul_naive", {1024, 1024}, {}, {s.zeros(mebi), s.random(mebi), s.random(mebi), 1024}}}); }},
    {"matmul_tiled", [](Setup& s) { return s.trial(mebi,
      {{"matmul_tiled", {1024, 1024}, {16, 16}, {s.zeros(mebi), s.random(mebi), s.random(mebi), 1024}}}); }},
    {"reduce_tree", [](Setup& s) { return s.trial(65536,
      {{"reduce_tree", {large}, {256}, {s.zeros(65536), s.random(large)}}}); }},
    {"scan_group", [](Setup& s) { return s.trial(large,
      {{"scan_group", {large}, {256}, {s.zeros(large), s.random(large)}}}); }},
    {"histogram", [](Setup& s) { return s.trial<int>(256,
      {{"histogram", {large / 64}, {256}, {s.zeros(256), s.random(large)}}}); }},
    {"convolve", [](Setup& s) { return s.trial(4 * mebi,
      {{"convolve", {2048, 2048}, {}, {s.zeros(4 * mebi), s.random(4 * mebi), s.random(49), 2048, 3}}}); }},
    {"nearest_centre", [](Setup& s) { return s.trial<int>(mebi,
      {{"nearest_centre", {mebi}, {}, {s.zeros(mebi), s.random(large), s.random(512), 1 << 20, 32, 16}}}); }},
    {"spmv_csr", spmv_csr}}};
  // clang-format on
}

/// Launches on `items` counters, each followed by a read of all of them if `reading`.
Trial increments(Setup& s, std::size_t items, int repeats, bool reading) {
  const Buffer counters = s.zeros<int>(items);
  const auto run = [=, &s, launch = s.kernel({"increment", {items}, {}, {counters}})] {
    std::vector<int> host(items);
    for (int turn = 0; turn < repeats; ++turn) {
      launch();
      if (reading) {
        s.runtime.read(counters, host.data(), items * sizeof(int));
      }
    }
  };
  return {run, s.sum_of<int>(counters, items), repeats};
}

Trial echo(Setup& s) {
  constexpr std::size_t bytes = 256 * mebi;
  const Buffer buffer = s.zeros<char>(bytes);
  const auto host = std::make_shared<std::vector<int>>(bytes / sizeof(int), 1);
  const auto run = [=, &s, launch = s.kernel({"increment", {64}, {}, {buffer}})] {
    s.runtime.write(buffer, host->data(), bytes);
    launch();
    s.runtime.read(buffer, host->data(), bytes);
  };
  return {run, s.sum_of<int>(buffer, 128)};
}

}  // namespace

std::vector<Suite> suites() {
  std::vector<Suite> all{single_kernels(),

                         {"overheads",
                          "pipelines.cl",
                          {{"tiny_kernel", [](Setup& s) { return increments(s, 64, 1000, false); }},
                           {"small_kernel", [](Setup& s) { return increments(s, 10000, 1000, false); }},
                           {"round_trip", [](Setup& s) { return increments(s, 64, 100, true); }},
                           {"echo", echo}}}};
  for (const std::vector<Suite>& more : {pipelines(), batches()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

}  // namespace bench

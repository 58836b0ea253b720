// Prints how load balancing does on the simulated node, and what planning costs on this machine.
#include <chrono>
#include <cstdio>

#include "scheduler/simulator/scenarios.hpp"

namespace {

using namespace tandem::scheduler;

void print(const char* yardstick, const std::vector<Comparison>& comparisons) {
  std::printf("\n%-44s %10s %16s %6s\n", "milliseconds", "Tandem", yardstick, "ratio");
  for (const Comparison& each : comparisons) {
    std::printf("%-44s %10.2f %16.2f %6.3f\n", each.name.c_str(), each.time / 1e6, each.yardstick / 1e6, each.ratio());
  }
}

/// It includes ordering the commands, and the simulator's own work.
void print_planning_costs() {
  std::printf("\n%10s %28s\n", "commands", "microseconds for each");
  for (std::size_t commands = 1000; commands <= 1'000'000; commands *= 10) {
    Simulator simulator(large_node());
    RandomCommands source(simulator, 256, 1, true);
    const auto run = [&](std::size_t count) {
      for (; count > 0; --count) {
        simulator.submit(source.next());
      }
      simulator.finish();
    };
    // Until all GPUs are open, there is less to plan.
    run(10'000);
    const auto start = std::chrono::steady_clock::now();
    run(commands);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    std::printf("%10zu %28.1f\n", commands, time.count() / static_cast<double>(commands));
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "planning") {
    print_planning_costs();
    return 0;
  }
  if (argc > 1) {
    std::fprintf(stderr, "usage: %s [planning]\n", argv[0]);
    return 2;
  }
  print("lower bound", divisible_work());
  print("link", oversized_work());
  for (const bool divisible : {true, false}) {
    std::vector<Comparison> graphs;
    for (const std::size_t tiles : {6, 12, 18, 24}) {
      graphs.push_back(cholesky(tiles, divisible));
    }
    for (unsigned seed = 1; seed <= 5; ++seed) {
      graphs.push_back(random_graph(500, seed, divisible));
    }
    print(divisible ? "HEFT" : "HEFT (no splits)", graphs);
  }
}

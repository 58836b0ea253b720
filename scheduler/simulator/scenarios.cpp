#include "scheduler/simulator/scenarios.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "scheduler/simulator/heft.hpp"

namespace tandem::scheduler {
namespace {

constexpr double microsecond = 1e3;
constexpr double millisecond = 1e6;
constexpr std::uint64_t mebi = 1 << 20;
constexpr std::uint64_t gibi = 1 << 30;
constexpr std::size_t node_devices = 9;

/// Each device is between 0.7 and 1.4 times as slow at it as usual.
SimulatedKernel uneven_kernel(double instructions, std::mt19937& random) {
  SimulatedKernel kernel{instructions};
  for (std::size_t device = 0; device < node_devices; ++device) {
    kernel.slowness.push_back(0.7 + 0.007 * static_cast<double>(random() % 101));
  }
  return kernel;
}

Command launch(const SimulatedKernel& kernel, std::uint64_t slabs, double work_items, std::vector<Sweep> sweeps,
               bool divisible = true) {
  return {.kernel = &kernel,
          .stages = {{.slabs = slabs, .work_items = work_items, .weight = work_items, .sweeps = std::move(sweeps)}},
          .divisible = divisible};
}

/// The mean time of a pass, after six simulated seconds of them: enough to open every GPU.
double warm_time(Simulator& simulator, const std::vector<Command>& pass, int passes = 30) {
  const auto run_pass = [&] {
    for (const Command& command : pass) {
      simulator.submit(command);
    }
    return simulator.finish();
  };
  double time = 0;
  for (int count = 0; time < 6000 * millisecond || count < 2; ++count) {
    time += run_pass();
  }
  time = 0;
  for (int count = 0; count < passes; ++count) {
    time += run_pass();
  }
  return time / passes;
}

/// If every device worked all the time at its own pace, or at its link's where bytes must cross that.
double lower_bound(Simulator& simulator, const SimulatedKernel& kernel, double work_items,
                   std::uint64_t link_bytes = 0) {
  double rate = 0;
  for (std::uint32_t device = 0; device < node_devices; ++device) {
    const DeviceModel& truth = simulator.truth(DeviceId{device});
    const double running = true_run_time(truth, DeviceId{device}, kernel, work_items) - truth.launch_time;
    rate += 1 / std::max(running, device == 0 ? 0 : static_cast<double>(link_bytes) / truth.link_bytes_per_nanosecond);
  }
  return 1 / rate;
}

Comparison against_heft(std::string name, Simulator& simulator, std::span<const Range> arrays,
                        const std::vector<Command>& commands) {
  std::vector<Command> pass(arrays.size());
  std::ranges::transform(arrays, pass.begin(), upload);
  pass.insert(pass.end(), commands.begin(), commands.end());
  return {std::move(name), warm_time(simulator, pass, 4), heft_time(large_node(), commands)};
}

}  // namespace

std::vector<SimulatedDevice> large_node() {
  const DeviceModel cpu{.instructions_per_nanosecond = 3000,
                        .work_items_at_once = 2048,
                        .launch_time = 2 * microsecond,
                        .compile_time = 50 * millisecond};
  const auto gpu = [](double speed, double link, std::uint64_t memory) {
    return DeviceModel{.memory_bytes = memory,
                       .instructions_per_nanosecond = speed,
                       .work_items_at_once = 30'000,
                       .launch_time = 15 * microsecond,
                       .open_time = 400 * millisecond,
                       .compile_time = 80 * millisecond,
                       .link_bytes_per_nanosecond = link,
                       .link_latency = 15 * microsecond};
  };
  std::vector<SimulatedDevice> devices{{cpu, cpu}};
  for (const DeviceModel& truth : {gpu(30'000, 50, 128 * gibi), gpu(30'000, 50, 128 * gibi), gpu(22'000, 25, 64 * gibi),
                                   gpu(18'000, 25, 64 * gibi), gpu(12'000, 25, 32 * gibi), gpu(10'000, 12, 32 * gibi),
                                   gpu(6'000, 25, 16 * gibi), gpu(3'000, 12, 16 * gibi)}) {
    devices.push_back({truth, gpu(16'000, 20, truth.memory_bytes)});
  }
  return devices;
}

Sweep reading(Range range, std::uint64_t slabs, std::uint64_t halo) {
  const auto begin = static_cast<std::int64_t>(range.begin);
  const auto step = static_cast<std::int64_t>(range.size() / slabs);
  const auto margin = step * static_cast<std::int64_t>(halo);
  return {.reads = true, .begin = begin - margin, .end = begin + step + margin, .step = step, .hull = range};
}

Sweep writing(Range range, std::uint64_t slabs) {
  Sweep sweep = reading(range, slabs);
  sweep.reads = false;
  sweep.write = Write::must;
  return sweep;
}

Sweep reading_all(Range range) {
  Sweep sweep = reading(range, 1);
  sweep.step = 0;
  return sweep;
}

Command upload(Range range) { return {.stages = {{.sweeps = {writing(range, 1)}}}}; }
Command download(Range range) { return {.stages = {{.sweeps = {reading(range, 1)}}}}; }

std::vector<Comparison> divisible_work() {
  constexpr std::uint64_t rows = 32768;
  constexpr std::uint64_t bytes = 4 * gibi;
  constexpr double items = gibi;
  std::mt19937 random(1);
  std::vector<Comparison> comparisons;
  const auto compare = [&](const char* name, double instructions, const auto& scenario) {
    const SimulatedKernel kernel = uneven_kernel(instructions, random);
    Simulator simulator(large_node());
    const std::array arrays{simulator.allocate(bytes), simulator.allocate(bytes)};
    std::ranges::for_each(arrays, [&](Range array) { simulator.submit(upload(array)); });
    const auto step = [&](std::size_t to, std::uint64_t halo) {
      return launch(kernel, rows, items, {reading(arrays.at(1 - to), rows, halo), writing(arrays.at(to), rows)});
    };
    const auto [time, bound] = scenario(simulator, kernel, arrays, step);
    comparisons.push_back({name, time, bound});
  };

  compare("a map, repeated", 2000, [&](Simulator& simulator, const auto& kernel, const auto&, const auto& step) {
    return std::pair(warm_time(simulator, {step(1, 0)}), lower_bound(simulator, kernel, items));
  });
  compare("a stencil, step by step", 1000,
          [&](Simulator& simulator, const auto& kernel, const auto&, const auto& step) {
            return std::pair(warm_time(simulator, {step(1, 1), step(0, 1)}), lower_bound(simulator, kernel, 2 * items));
          });
  compare("a chain of 20 stencil steps", 200,
          [&](Simulator& simulator, const auto& kernel, const auto&, const auto& step) {
            Command chain{&kernel, {}};
            for (std::size_t index = 0; index < 20; ++index) {
              chain.stages.push_back(step(index % 2, 1).stages.front());
            }
            return std::pair(warm_time(simulator, {chain}), lower_bound(simulator, kernel, 20 * items));
          });
  compare("a reduction", 1000, [&](Simulator& simulator, const auto& kernel, const auto& arrays, const auto&) {
    const Range partials = simulator.allocate(8 * rows);
    const Range total = simulator.allocate(8);
    Command sum = launch(kernel, rows, items, {reading(arrays[0], rows), writing(partials, rows)});
    sum.stages.push_back({.work_items = 256, .sweeps = {reading_all(partials), writing(total, 1)}});
    return std::pair(warm_time(simulator, {sum, download(total)}), lower_bound(simulator, kernel, items));
  });
  compare("a map from and to the host", 2000,
          [&](Simulator& simulator, const auto& kernel, const auto& arrays, const auto& step) {
            return std::pair(warm_time(simulator, {upload(arrays[0]), step(1, 0), download(arrays[1])}),
                             lower_bound(simulator, kernel, items, bytes));
          });
  compare("a map, once a GPU has slowed to a third", 2000,
          [&](Simulator& simulator, const auto& kernel, const auto&, const auto& step) {
            warm_time(simulator, {step(1, 0)});
            simulator.truth(DeviceId{1}).instructions_per_nanosecond /= 3;
            return std::pair(warm_time(simulator, {step(1, 0)}), lower_bound(simulator, kernel, items));
          });
  return comparisons;
}

std::vector<Comparison> oversized_work() {
  constexpr DeviceId gpu{1};
  constexpr std::uint64_t cap = gibi;
  constexpr std::uint64_t rows = 4096;
  const SimulatedKernel kernel{20};
  std::vector<Comparison> comparisons;
  for (const std::uint64_t arrays : {1, 32}) {
    Simulator simulator(large_node());
    simulator.set_permit(gpu, {.memory_bytes = cap, .most_memory_bytes = cap});
    std::vector<Command> pass;
    // Each command waits for the one before, as in a queue.
    const Range order = simulator.allocate(rows);
    for (std::uint64_t index = 0; index < arrays; ++index) {
      const Range array = simulator.allocate(4 * cap / arrays);
      simulator.submit(upload(array));
      const double items = static_cast<double>(array.size()) / sizeof(float);
      pass.push_back(launch(kernel, rows, items, {reading(array, rows), writing(array, rows), writing(order, rows)}));
      pass.back().device = gpu;
    }
    comparisons.push_back({arrays == 1 ? "an update of one array" : "updates of 32 arrays in turn",
                           warm_time(simulator, pass), true_link_time(simulator.truth(gpu), 4 * cap)});
  }
  return comparisons;
}

Comparison cholesky(std::size_t tiles_per_side, bool divisible) {
  constexpr std::uint64_t side = 4096;
  constexpr double items = side * side;
  std::mt19937 random(1);
  const SimulatedKernel multiply = uneven_kernel(2 * side, random);
  const SimulatedKernel square = uneven_kernel(side, random);
  const SimulatedKernel solve = uneven_kernel(side, random);
  // It has little parallelism, so GPUs are poor at it.
  SimulatedKernel factorise{side / 3.0, std::vector<double>(node_devices, 4)};
  factorise.slowness[0] = 1;

  Simulator simulator(large_node());
  std::vector<Range> tiles(tiles_per_side * (tiles_per_side + 1) / 2);
  std::ranges::generate(tiles, [&] { return simulator.allocate(side * side * sizeof(double)); });
  const auto tile = [&](std::size_t row, std::size_t column) { return tiles[row * (row + 1) / 2 + column]; };
  std::vector<Command> commands;
  const auto update = [&](const SimulatedKernel& kernel, Range target, std::vector<Sweep> inputs) {
    inputs.insert(inputs.end(), {reading(target, side), writing(target, side)});
    commands.push_back(launch(kernel, side, items, std::move(inputs), divisible && &kernel != &factorise));
  };
  for (std::size_t step = 0; step < tiles_per_side; ++step) {
    update(factorise, tile(step, step), {});
    for (std::size_t row = step + 1; row < tiles_per_side; ++row) {
      update(solve, tile(row, step), {reading_all(tile(step, step))});
    }
    for (std::size_t row = step + 1; row < tiles_per_side; ++row) {
      update(square, tile(row, row), {reading_all(tile(row, step))});
      for (std::size_t column = step + 1; column < row; ++column) {
        update(multiply, tile(row, column), {reading(tile(row, step), side), reading_all(tile(column, step))});
      }
    }
  }
  return against_heft("Cholesky, " + std::to_string(tiles_per_side) + " tiles a side", simulator, tiles, commands);
}

Comparison random_graph(std::size_t commands, unsigned seed, bool divisible) {
  Simulator simulator(large_node());
  RandomCommands source(simulator, commands, seed, divisible);
  std::vector<Command> graph(commands);
  std::ranges::generate(graph, [&] { return source.next(); });
  return against_heft("a random graph, seed " + std::to_string(seed), simulator, source.arrays(), graph);
}

RandomCommands::RandomCommands(Simulator& simulator, std::size_t arrays, unsigned seed, bool divisible)
    : random_(seed), divisible_(divisible), arrays_(arrays) {
  for (int kind = 0; kind < 8; ++kind) {
    kernels_.push_back(uneven_kernel(2000 << kind / 2, random_));
  }
  std::ranges::generate(arrays_, [&] { return simulator.allocate((8 << random_() % 4) * mebi); });
}

Command RandomCommands::next() {
  constexpr std::uint64_t rows = 1024;
  constexpr std::size_t lately = 48;
  const auto array = [&](std::size_t back) { return arrays_[(written_ + arrays_.size() - back) % arrays_.size()]; };
  std::set<std::size_t> inputs;
  for (std::size_t count = 1 + random_() % 3; count > 0; --count) {
    inputs.insert(1 + random_() % lately);
  }
  std::vector<Sweep> sweeps{writing(array(0), rows)};
  for (const std::size_t back : inputs) {
    sweeps.push_back(random_() % 4 == 0 ? reading_all(array(back)) : reading(array(back), rows));
  }
  ++written_;
  const std::size_t kind = random_() % kernels_.size();
  // A quarter of the kernels can never be split.
  return launch(kernels_[kind], rows, 16 * mebi, std::move(sweeps), divisible_ && kind % 4 != 1);
}

}  // namespace tandem::scheduler

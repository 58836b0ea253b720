#include "scheduler/simulator/simulator.hpp"

#include <algorithm>
#include <stdexcept>

namespace tandem::scheduler {
namespace {

std::vector<DeviceModel> first_guesses(const std::vector<SimulatedDevice>& devices) {
  std::vector<DeviceModel> guesses(devices.size());
  std::ranges::transform(devices, guesses.begin(), &SimulatedDevice::first_guess);
  return guesses;
}

}  // namespace

double true_run_time(const DeviceModel& truth, DeviceId device, const SimulatedKernel& kernel, double work_items) {
  const double slowness = number(device) < kernel.slowness.size() ? kernel.slowness[number(device)] : 1;
  return truth.launch_time + std::max(work_items, truth.work_items_at_once) * kernel.instructions * slowness /
                                 truth.instructions_per_nanosecond;
}

double true_link_time(const DeviceModel& truth, std::uint64_t bytes) {
  return truth.link_latency + static_cast<double>(bytes) / truth.link_bytes_per_nanosecond;
}

Simulator::Simulator(std::vector<SimulatedDevice> devices)
    : devices_(std::move(devices)),
      states_(devices_.size()),
      urgency_(dependencies_,
               [this](NodeId node) {
                 const Pending& pending = pending_.at(node);
                 return pending.command.kernel != nullptr ? pending.work_items * pending.command.kernel->instructions
                                                          : 0;
               }),
      coordinator_(*this, first_guesses(devices_)) {}

Range Simulator::allocate(std::uint64_t bytes) {
  const Range range{next_address_, next_address_ + bytes};
  next_address_ = whole_pages({range.begin, range.end + 1}).end + whole_pages({}).size();
  allocations_.add({.range = range});
  return range;
}

void Simulator::submit(Command command) {
  if (now_ == finished_ && pending_.empty()) {
    for (DeviceState& state : states_) {
      state.counters = {.opened = state.counters.opened};
    }
  }
  run_until_unfinished(most_unfinished - 1);
  const NodeId node{++nodes_};
  Pending& pending = pending_.emplace(node, Pending{std::move(command)}).first->second;
  for (const TaskStage& stage : pending.command.stages) {
    pending.work_items += stage.work_items;
    for (const Sweep& sweep : stage.sweeps) {
      const Range range = sweep.of(0, stage.slabs);
      const auto overwrote_it = [&](const Use& use) { return use.write == Write::must && use.range.contains(range); };
      const bool is_first_stage = &stage == pending.command.stages.data();
      if (is_first_stage || std::ranges::none_of(pending.footprint, overwrote_it)) {
        pending.footprint.push_back({range, sweep.reads, sweep.write});
      }
      pending.allocations.push_back(allocations_.touching(range));
    }
  }
  std::ranges::sort(pending.allocations, {}, [](const Allocation* each) { return each->range.begin; });
  pending.allocations.erase(std::unique(pending.allocations.begin(), pending.allocations.end()),
                            pending.allocations.end());
  dependencies_.add(node, {}, {}, pending.footprint);
  dependencies_.let_go(node);
}

double Simulator::finish() {
  run_until_unfinished(0);
  return now_ - std::exchange(finished_, now_);
}

void Simulator::run_until_unfinished(std::size_t count) {
  while (pending_.size() > count) {
    if (coordinator_.advance()) {
      continue;
    }
    if (const auto ready = dependencies_.next_ready()) {
      start(ready->node);
    } else if (!events_.empty()) {
      const auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    } else {
      throw std::logic_error("the simulated commands are stuck");
    }
  }
}

void Simulator::start(NodeId node) {
  const Pending& pending = pending_.at(node);
  const Command& command = pending.command;
  Task task{.node = node, .footprint = pending.footprint, .allocations = pending.allocations, .device = cpu_device};
  if (command.kernel != nullptr) {
    KernelState& state = state_of(*command.kernel);
    task.device = command.device;
    task.divisible = command.divisible;
    task.speeds = &state.speeds;
    task.launches = command.stages.size();
    task.work_items = pending.work_items;
    task.compiled = state.compiled;
  }
  coordinator_.start(task);
}

Simulator::KernelState& Simulator::state_of(const SimulatedKernel& kernel) {
  const auto [found, added] = kernels_.try_emplace(&kernel);
  if (added) {
    found->second.speeds = coordinator_.forecast().guess(kernel.instructions);
  }
  return found->second;
}

/// Starts compiling, unless that has been done.
double Simulator::code_ready(const SimulatedKernel& kernel, DeviceId device) {
  return state_of(kernel).code_ready.try_emplace(device, now_ + truth(device).compile_time).first->second;
}

void Simulator::open(DeviceId device) {
  states_[number(device)].counters.opened = true;
  opener_free_ = std::max(opener_free_, now_) + truth(device).open_time;
  events_.emplace(opener_free_, [this, device] { coordinator_.opened(device, true); });
}

void Simulator::warm(NodeId node, DeviceId device) {
  const SimulatedKernel& kernel = *pending_.at(node).command.kernel;
  state_of(kernel).compiled |= code_ready(kernel, device) <= now_ ? bit_of(device) : 0;
}

void Simulator::settle(Task& task, DeviceSet devices) {
  if (const SimulatedKernel* kernel = pending_.at(task.node).command.kernel) {
    state_of(*kernel).compiled |= devices;
  }
}

void Simulator::run(const Part& part) {
  const Command& command = pending_.at(part.node).command;
  DeviceState& state = states_[number(part.device)];
  double started = now_;
  double time = 0;
  if (command.kernel != nullptr) {
    started = std::max({now_, state.free, code_ready(*command.kernel, part.device)});
    const std::size_t first = part.tile != nullptr ? part.tile->first_stage : 0;
    const std::size_t count = part.tile != nullptr ? part.tile->slabs.size() : command.stages.size();
    for (std::size_t index = 0; index < count; ++index) {
      const TaskStage& stage = command.stages[first + index];
      const std::uint64_t slabs = part.tile != nullptr ? part.tile->slabs[index].size() : stage.slabs;
      const double items = stage.work_items * static_cast<double>(slabs) / static_cast<double>(stage.slabs);
      time += slabs == 0 ? 0 : true_run_time(truth(part.device), part.device, *command.kernel, items);
      state.counters.work_items += items;
    }
    state.free = started + time;
    state.counters.longest_part = std::max(state.counters.longest_part, time);
  }
  events_.emplace(started + time, [this, id = part.id, started] { coordinator_.ran(id, Result::done, started, now_); });
}

void Simulator::move(const Move& move) {
  DeviceState& state = states_[number(move.device)];
  (move.to_device ? state.counters.bytes_in : state.counters.bytes_out) += move.range.size();
  double& free = move.to_device ? state.up_free : state.down_free;
  const double started = std::max(now_, free);
  free = started + true_link_time(truth(move.device), move.range.size());
  events_.emplace(free, [this, move, started] { coordinator_.moved(move, true, started, now_); });
}

void Simulator::ended(NodeId node, DeviceId /*device*/, Trouble trouble) {
  if (trouble != Trouble::none) {
    throw std::runtime_error("a simulated command failed");
  }
  dependencies_.end(node, no_node);
  pending_.erase(node);
}

}  // namespace tandem::scheduler

#include "daemon/executor/runner.hpp"

#include <fmt/core.h>

#include "daemon/executor/balancing/stages.hpp"
#include "daemon/executor/kernel_report.hpp"
#include "daemon/executor/strays.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Range;
using scheduler::Result;

std::size_t allocation_index(const Node& node, std::uint64_t address) {
  return scheduler::Task{.allocations = node.allocations}.allocation_index(address);
}

bool is_shared(const Node& node, std::size_t allocation) {
  return node.allocations[allocation]->kind == scheduler::AllocationKind::shared_usm;
}

/// The first launch from `launch` on in which the part has anything to run, or `end`.
std::size_t skip_empty(const scheduler::Tile* tile, std::size_t launch, std::size_t end) {
  while (tile != nullptr && launch < end && tile->slabs[launch - tile->first_stage].empty()) {
    ++launch;
  }
  return launch;
}

std::size_t end_of_launches(Node& node, const scheduler::Tile* tile) {
  return tile != nullptr ? tile->first_stage + tile->slabs.size() : node.launches().size();
}

std::string describe(Node& node, const scheduler::Tile& tile) {
  const Launches launches = node.launches();
  const std::size_t end = end_of_launches(node, &tile);
  const std::size_t first = skip_empty(&tile, tile.first_stage, end);
  const Range slabs = tile.slabs[first - tile.first_stage];
  if (launches.empty()) {
    return fmt::format("elements {} to {}", slabs.begin, slabs.end - 1);
  }
  const Launch& launch = launches[first];
  const std::string text =
      fmt::format("{} {} to {} along {}", launch.call.kernel->facts().observes_groups() ? "groups" : "work-items",
                  slabs.begin, slabs.end - 1, "xyz"[launch.slab_dimension]);
  return launches.size() == 1 ? text : fmt::format("launches {} to {}, from {}", first + 1, end, text);
}

}  // namespace

Runner::Runner(Nodes& nodes, Fleet& fleet, HostMemory& host_memory, Monitor& monitor, Replies& replies,
               Uploads& uploads, Downloads& downloads, StatusPage& status)
    : nodes_(nodes),
      fleet_(fleet),
      host_memory_(host_memory),
      monitor_(monitor),
      replies_(replies),
      uploads_(uploads),
      downloads_(downloads),
      status_(status) {
  for (std::uint32_t device = 0; device < fleet.size(); ++device) {
    running_.emplace_back(status, fleet.client_index(scheduler::DeviceId{device}));
  }
}

void Runner::attach(const scheduler::Allocation& allocation) {
  if (!host_memory_.is_attached(allocation)) {
    host_memory_.attach(allocation, *fleet_.pool().team());
  }
}

void Runner::run(Node& node, const scheduler::Part& part) {
  if (spare_.empty()) {
    spare_.push_back(&operations_.emplace_back());
  }
  Operation& operation = *spare_.back();
  spare_.pop_back();
  operation.node = &node;
  operation.part = part;
  operation.started = 0;
  operation.end = part.tile != nullptr ? part.tile->first_stage : 0;

  // Only mapping memory throws, before anything has begun.
  try {
    for (const scheduler::Allocation* allocation : node.allocations) {
      attach(*allocation);
    }
    if (!node.launches().empty()) {
      return run_launches(operation);
    }
    std::visit(
        [&](auto& work) {
          if constexpr (requires { this->run(operation, work); }) {
            run(operation, work);
          } else {
            completed_.push_back(&operation);
          }
        },
        node.work);
  } catch (const std::runtime_error& error) {
    completion(operation)({v1::ERROR_CODE_OUT_OF_MEMORY, error.what()});
  }
}

Completion Runner::completion(Operation& operation) {
  return [this, &operation](Outcome outcome) {
    monitor_.enter([&] {
      operation.outcome = std::move(outcome);
      completed_.push_back(&operation);
    });
  };
}

std::optional<Runner::Ran> Runner::next_ran() {
  while (const auto completed = scheduler::take_first(completed_)) {
    Operation& operation = **completed;
    if (operation.ticket != 0 && !launches_ran(operation)) {
      run_launches(operation);
      continue;
    }
    Node& node = *operation.node;
    Outcome outcome = std::exchange(operation.outcome, {});
    const bool begun = operation.started != 0 || outcome.succeeded() || outcome.error == v1::ERROR_CODE_DEVICE;
    outcome.started = operation.started != 0 ? operation.started : outcome.started;
    if (auto* chain = std::get_if<ChainWork>(&node.work)) {
      chain->begun = chain->begun || begun;
    }
    if (outcome.ended != 0) {
      node.started = node.started == 0 ? outcome.started : std::min(node.started, outcome.started);
      node.ended = std::max(node.ended, outcome.ended);
    }
    const scheduler::Part& part = operation.part;
    if (node.story && outcome.ended != 0) {
      node.story->spans.push_back({Story::Span::Kind::run, part.device, outcome.started, outcome.ended,
                                   part.tile != nullptr ? describe(node, *part.tile) : std::string()});
    }
    spare_.push_back(&operation);
    const Result result = outcome.succeeded() ? Result::done : begun ? Result::failed : Result::refused;
    return Ran{&node, part, result, std::move(outcome)};
  }
  return std::nullopt;
}

DeviceAddress Runner::locate(const Operation& operation, std::size_t allocation, std::uint64_t address) {
  const scheduler::Part& part = operation.part;
  if (part.device == cpu_device) {
    return address;
  }
  const scheduler::Allocation& holder = *operation.node->allocations[allocation];
  return is_shared(*operation.node, allocation) ? fleet_.view(part.device, holder) + (address - holder.range.begin)
                                                : address + part.displacements[allocation];
}

// --------------------------------------------------------------------------------------------------------- Launches

void Runner::run_launches(Operation& operation) {
  Node& node = *operation.node;
  const scheduler::Tile* tile = operation.part.tile;
  const Launches launches = node.launches();
  Device& device = *fleet_.device(operation.part.device);
  const std::size_t end = end_of_launches(node, tile);
  const std::size_t first = skip_empty(tile, operation.end, end);
  const auto show = [&](std::size_t count, std::size_t until) {
    operation.first = first;
    operation.end = until;
    operation.ticket = running_[number(operation.part.device)].add(launches[first].kernel->display_name, count);
  };

  // Of several launches, only a reduction's two may print.
  const std::size_t second = skip_empty(tile, first + 1, end);
  const bool checked = launches[first].call.kernel->facts().checked();
  if (second == end || device.chain_runner() == nullptr || checked || launches[first].prints() ||
      launches[second].prints()) {
    KernelLaunch call = call_for(operation, first);
    show(1, second);
    Completion done =
        checked ? check_launch(launches[first].kernel, call, completion(operation)) : completion(operation);
    return launches[first].prints() ? launch_printing(operation, std::move(call), std::move(done))
                                    : device.launch(std::move(call), std::move(done));
  }
  Chain chain;
  chain.explained = node.story != nullptr && tile == nullptr;
  chain.launches.reserve(end - first);
  for (std::size_t launch = first; launch < end; launch = skip_empty(tile, launch + 1, end)) {
    chain.launches.push_back(call_for(operation, launch));
  }
  if (const auto* work = std::get_if<ChainWork>(&node.work)) {
    chain.temporaries = tile != nullptr ? tile->temporaries : work->temporaries;
  }
  show(chain.launches.size(), end);
  device.chain_runner()->launch_chain(std::move(chain), completion(operation));
}

KernelLaunch Runner::call_for(const Operation& operation, std::size_t launch_index) {
  Node& node = *operation.node;
  const scheduler::Part& part = operation.part;
  Launch& launch = node.launches()[launch_index];
  // The CPU is the last resort, so a lone kernel need not stay intact for another device.
  std::string arguments = std::move(launch.call.arguments);
  KernelLaunch call = launch.call;
  if (part.device != cpu_device || part.tile != nullptr || !std::holds_alternative<KernelWork>(node.work)) {
    launch.call.arguments = arguments;
  }
  call.arguments = std::move(arguments);

  call.mappings = node.host_mappings();
  for (std::size_t index = 0; index < call.mappings.size() && part.device != cpu_device; ++index) {
    call.mappings[index].device_address = locate(operation, index, call.mappings[index].address);
  }
  if (part.tile != nullptr) {
    call.box = box_of(launch, part.tile->slabs[launch_index - part.tile->first_stage]);
  }
  call.timed = node.timed;
  if (reporting_kernels_) {
    call.report = [this, &kernel = *launch.kernel, device = part.device](const kernels::Specialisation& built_in,
                                                                         const std::string& report) {
      monitor_.enter([&] { replies_.send(kernel_report(kernel, fleet_.info(device), built_in, report)); });
    };
  }
  return call;
}

void Runner::launch_printing(Operation& operation, KernelLaunch call, Completion done) {
  Device& device = *fleet_.device(operation.part.device);
  try {
    operation.printout = std::make_unique<Printout>(call, device.own_memory());
  } catch (const std::runtime_error& error) {
    return done({v1::ERROR_CODE_OUT_OF_MEMORY, fmt::format("no buffer for printf: {}", error.what())});
  }
  device.launch(std::move(call), [this, &operation, done = std::move(done)](Outcome outcome) {
    monitor_.enter([&] { operation.printout->fetch(std::move(outcome), done); });
  });
}

bool Runner::launches_ran(Operation& operation) {
  Node& node = *operation.node;
  const Outcome& outcome = operation.outcome;
  running_[number(operation.part.device)].remove(std::exchange(operation.ticket, 0), outcome);
  const std::unique_ptr<Printout> printout = std::move(operation.printout);
  if (!outcome.succeeded()) {
    return true;
  }
  if (printout) {
    const Printout::Printed printed = printout->printed();
    replies_.printed(node.id, printed.text);
    if (!printed.failure.empty()) {
      // The kernel has run, and the device is not at fault.
      operation.started = operation.started != 0 ? operation.started : outcome.started;
      operation.outcome.error = v1::ERROR_CODE_INVALID_ARGUMENT;
      operation.outcome.message = printed.failure;
      return true;
    }
  }
  if (auto* kernel = std::get_if<KernelWork>(&node.work)) {
    kernel->combining = kernel->combine != nullptr && operation.part.tile == nullptr;
  } else if (std::vector<double>& shares = std::get<ChainWork>(node.work).shares; operation.part.tile == nullptr) {
    if (operation.end - operation.first == 1) {
      shares.push_back(static_cast<double>(outcome.ended - outcome.started));
    } else {
      shares = outcome.shares;
    }
    pass_on_remarks(std::get<ChainWork>(node.work), outcome.remarks);
  }
  operation.started = operation.started != 0 ? operation.started : outcome.started;
  return operation.end == end_of_launches(node, operation.part.tile);
}

void Runner::pass_on_remarks(const ChainWork& chain, const std::vector<std::string>& remarks) {
  for (std::size_t launch = 0; launch < remarks.size(); ++launch) {
    for (const scheduler::NodeId origin : chain.origins[launch]) {
      if (Story* story = nodes_.at(origin).story.get(); story != nullptr && !remarks[launch].empty()) {
        story->remarks.push_back(remarks[launch]);
      }
    }
  }
}

// ------------------------------------------------------------------------------------------------------------ Bytes

void Runner::run(Operation& operation, CopyWork& work) {
  if (!work.source.contiguous() || !work.destination.contiguous()) {
    const auto copy_part = [&work](std::size_t begin, std::size_t end) {
      work.destination.visit(begin, end,
                             [&](std::uint64_t offset, std::span<std::byte> row) { work.source.read(offset, row); });
    };
    return fleet_.cpu().copy_in_parts(work.source.bytes(), copy_part, completion(operation));
  }
  const Node& node = *operation.node;
  const Range bytes = operation.part.tile != nullptr ? operation.part.tile->slabs[0] : Range{0, work.source.bytes()};
  const std::uint64_t to = work.destination.address + bytes.begin;
  const std::uint64_t from = work.source.address + bytes.begin;
  const std::size_t destination = allocation_index(node, to);
  const std::size_t source = allocation_index(node, from);
  Device& device = *fleet_.device(operation.part.device);
  DeviceMemory* memory = device.own_memory();
  if (memory == nullptr || is_shared(node, source) == is_shared(node, destination)) {
    device.copy(locate(operation, destination, to), locate(operation, source, from), bytes.size(),
                completion(operation));
  } else if (is_shared(node, source)) {
    fleet_.note_transfer(operation.part.device, *node.allocations[source], bytes.size());
    memory->upload(locate(operation, destination, to), reinterpret_cast<void*>(from), bytes.size(),
                   completion(operation));
  } else {
    fleet_.note_transfer(operation.part.device, *node.allocations[destination], bytes.size());
    memory->download(reinterpret_cast<void*>(to), locate(operation, source, from), bytes.size(), completion(operation));
  }
}

void Runner::run(Operation& operation, FillWork& work) {
  Range range = work.range;
  if (const scheduler::Tile* tile = operation.part.tile) {
    range = {range.begin + tile->slabs[0].begin * work.pattern.size(),
             range.begin + tile->slabs[0].end * work.pattern.size()};
  }
  fleet_.device(operation.part.device)
      ->fill(locate(operation, allocation_index(*operation.node, range.begin), range.begin), range.size(), work.pattern,
             completion(operation));
}

void Runner::run(Operation& operation, HostWork& work) {
  work.step();
  completed_.push_back(&operation);
}

void Runner::run(Operation& operation, UploadWork& work) {
  status_.bytes_uploaded.fetch_add(work.destination.bytes(), std::memory_order_relaxed);
  if (std::exchange(work.owed, false)) {
    return uploads_.accept(operation.node->id, work.destination, completion(operation));
  }
  work.destination.write(0, std::as_bytes(std::span(work.data)));
  completed_.push_back(&operation);
}

void Runner::run(Operation& operation, DownloadWork& work) {
  const scheduler::NodeId node = operation.node->id;
  status_.bytes_downloaded.fetch_add(work.source.bytes(), std::memory_order_relaxed);
  if (work.source.bytes() <= wire::max_inline_bytes) {
    replies_.downloaded(node, work.source);
  } else if (replies_.opened(node); !downloads_.send_at_once(node, work.source)) {
    return downloads_.send(node, work.source, completion(operation));
  }
  completed_.push_back(&operation);
}

}  // namespace tandem::daemon

#include "daemon/executor/dispatcher.hpp"

#include <fmt/core.h>

#include "daemon/executor/kernel_report.hpp"
#include "daemon/executor/printout.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {

using scheduler::DeviceId;

Dispatcher::Dispatcher(Nodes& nodes, scheduler::Allocations& allocations, Fleet& fleet, Monitor& monitor,
                       Replies& replies, wire::Lanes& lanes, StatusPage& status)
    : nodes_(nodes),
      allocations_(allocations),
      fleet_(fleet),
      monitor_(monitor),
      replies_(replies),
      status_(status),
      coherence_(fleet.size()),
      placer_(fleet.models()),
      downloads_(lanes.downloads()),
      uploads_(lanes.uploads(), [this](scheduler::NodeId id) { monitor_.enter([&] { upload_arriving(id); }); }) {
  for (std::uint32_t device = 0; device < fleet.size(); ++device) {
    running_.emplace_back(status, fleet.client_index(DeviceId{device}));
  }
}

void Dispatcher::announce(Node& node) {
  if (auto* upload = std::get_if<UploadWork>(&node.work); upload != nullptr && upload->mode == v1::UPLOAD_MODE_EAGER) {
    upload->owed = true;
    uploads_.expect(node.id, upload->destination.bytes());
  }
  uploads_.note_latest_node(node.id);
}

void Dispatcher::prepare(const Node& node, KernelWork& work) {
  if (node.failure || node.requested_device.value_or(cpu_device) != cpu_device) {
    return;
  }
  for (Launch* launch : {&work.launch, work.combine.get()}) {
    // The arguments of a kernel that prints are not complete until it is launched.
    if (launch != nullptr && !launch->empty() && !std::exchange(launch->kernel->prepared, true) &&
        launch->call.kernel->facts().print_calls().empty()) {
      launch->call.mappings = mappings(node);
      fleet_.cpu().prepare(launch->call);
    }
  }
}

// An upload claims its bytes only once they head the lane. Any sooner, it could block a kernel that the upload ahead of
// it in the lane is waiting for.
void Dispatcher::start(Node& node) {
  if (node.failure) {
    return end(node);
  }
  auto* upload = std::get_if<UploadWork>(&node.work);
  if (upload == nullptr || upload->mode == v1::UPLOAD_MODE_INLINE || upload->arriving) {
    return place(node);
  }
  upload->has_turn = true;
  if (!std::exchange(upload->owed, true)) {
    uploads_.expect(node.id, upload->destination.bytes());
    replies_.opened(node.id);
  }
}

void Dispatcher::upload_arriving(scheduler::NodeId id) {
  if (const auto found = nodes_.find(id); found != nodes_.end()) {
    auto& upload = std::get<UploadWork>(found->second.work);
    upload.arriving = true;
    if (upload.has_turn) {
      place(found->second);
    }
  }
}

bool Dispatcher::advance() {
  if (const auto report = scheduler::take_first(reports_)) {
    ran(*report);
  } else if (const auto transfer = coherence_.next_transfer()) {
    start_transfer(*transfer);
  } else if (const auto ready = coherence_.next_supplied()) {
    supplied(nodes_.at(ready->node), ready->intact);
  } else if (const auto parked = coherence_.next_to_retry()) {
    claim(nodes_.at(*parked));
  } else if (const auto unblocked = fleet_.next_unblocked()) {
    move_in(nodes_.at(*unblocked));
  } else {
    return false;
  }
  return true;
}

void Dispatcher::release(const scheduler::Allocation& allocation) {
  fleet_.release_mirrors(allocation);
  coherence_.forget(allocation.range);
}

Node* Dispatcher::next_ended() { return scheduler::take_first(ended_).value_or(nullptr); }

// ---------------------------------------------------------------------------------------------------------- Placing

void Dispatcher::place(Node& node) {
  if (!has_choices()) {
    return run(node);
  }
  node.device = choose_device(node);
  if (const Launches launches = node.launches(); !launches.empty()) {
    node.estimated_time = 0;
    for (std::size_t index = node.launches_run; index < launches.size(); ++index) {
      *node.estimated_time +=
          placer_.enqueue(node.device, launches[index].kernel->costs, work_items(launches[index].call));
    }
  }
  if (fleet_.open(node.device, node.id)) {
    move_in(node);
  }
}

DeviceId Dispatcher::choose_device(Node& node) {
  if (const Launches launches = node.launches(); !launches.empty()) {
    if (node.requested_device) {
      return *node.requested_device;
    }
    Launch& launch = launches[node.launches_run];
    return placer_.choose(launch.kernel->costs, work_items(launch.call), node.footprint, coherence_,
                          failed_devices_ | node.devices_too_small | launch.kernel->refused_by);
  }
  if (const auto* fill = std::get_if<FillWork>(&node.work)) {
    return choose_for_bytes(node, fill->range.begin);
  }
  const auto* copy = std::get_if<CopyWork>(&node.work);
  return copy != nullptr && copy->source.contiguous() && copy->destination.contiguous()
             ? choose_for_bytes(node, copy->source.address)
             : cpu_device;
}

// Copies and fills follow their data, which the next kernel is likely to want in the same place.
DeviceId Dispatcher::choose_for_bytes(const Node& node, std::uint64_t address) const {
  const DeviceId device = node.requested_device.value_or(owner_of(coherence_.home(address)));
  const bool unfit = ((failed_devices_ | node.devices_too_small) & bit_of(device)) != 0;
  return unfit || std::ranges::any_of(node.footprint, &scheduler::Use::in_place) ? cpu_device : device;
}

void Dispatcher::move_in(Node& node) {
  if (fleet_.device(node.device) == nullptr) {
    return turn_away(node, v1::ERROR_CODE_DEVICE, fleet_.why_not_open(node.device), failed_devices_);
  }
  try {
    for (const scheduler::Allocation* allocation : node.allocations) {
      fleet_.mirror(node.device, *allocation);
    }
  } catch (const OutOfDeviceMemory& error) {
    return turn_away(node, v1::ERROR_CODE_OUT_OF_MEMORY, error.what(), node.devices_too_small);
  } catch (const std::runtime_error& error) {
    return turn_away(node, v1::ERROR_CODE_DEVICE, error.what(), node.devices_too_small);
  }
  claim(node);
}

void Dispatcher::move_out(Node& node) {
  if (const auto estimate = std::exchange(node.estimated_time, std::nullopt)) {
    placer_.dequeue(node.device, *estimate);
  }
  if (std::exchange(node.has_claim, false)) {
    coherence_.end_claim(node.footprint, memory_of(node.device));
  }
}

/// For a node that its device could not begin. It goes elsewhere, unless it is a kernel that asked for that device.
void Dispatcher::turn_away(Node& node, v1::ErrorCode code, const std::string& message, std::uint64_t& excluded) {
  if (node.device == cpu_device || (node.requested_device && !node.launches().empty())) {
    node.fail(code, fmt::format("{} (on device {})", message, fleet_.client_index(node.device)));
    return end(node);
  }
  excluded |= bit_of(node.device);
  move_out(node);
  place(node);
}

void Dispatcher::claim(Node& node) {
  node.has_claim = coherence_.try_claim(node.id, node.footprint, memory_of(node.device));
}

void Dispatcher::start_transfer(const scheduler::Transfer& transfer) {
  const bool to_host = transfer.to == scheduler::host_memory;
  const DeviceId device = owner_of(to_host ? transfer.from : transfer.to);
  const DeviceAddress remote = fleet_.locate(device, *allocations_.touching(transfer.range), transfer.range.begin);
  void* local = reinterpret_cast<void*>(transfer.range.begin);
  Completion done = [this, transfer, device](const Outcome& outcome) {
    monitor_.enter([&] {
      const bool succeeded = outcome.error == v1::ERROR_CODE_UNSPECIFIED;
      if (succeeded) {
        placer_.learn_transfer(device, transfer.range.size(), static_cast<double>(outcome.ended - outcome.started));
      } else {
        failed_devices_ |= bit_of(device);
        transfer_failure_ = fmt::format("{} (on device {})", outcome.message, fleet_.client_index(device));
      }
      coherence_.transfer_ended(transfer.id, succeeded);
    });
  };
  DeviceMemory& memory = *fleet_.device(device)->own_memory();
  if (to_host) {
    memory.download(local, remote, transfer.range.size(), std::move(done));
  } else {
    memory.upload(remote, local, transfer.range.size(), std::move(done));
  }
}

void Dispatcher::supplied(Node& node, bool intact) {
  if (intact) {
    return run(node);
  }
  node.fail(v1::ERROR_CODE_DEVICE, "its data could not be moved: " + transfer_failure_);
  end(node);
}

// ---------------------------------------------------------------------------------------------------------- Running

void Dispatcher::run(Node& node) {
  if (!node.launches().empty()) {
    return run_launches(node);
  }
  std::visit(
      [&](auto& work) {
        if constexpr (requires { this->run(node, work); }) {
          run(node, work);
        } else {
          end(node);
        }
      },
      node.work);
}

void Dispatcher::run_launches(Node& node) {
  const Launches launches = node.launches();
  Device& device = *fleet_.device(node.device);
  const auto prints = [&](std::size_t index) { return !launches[index].call.kernel->facts().print_calls().empty(); };
  const bool as_chain =
      launches.size() > node.launches_run + 1 && device.chain_runner() != nullptr && !prints(0) && !prints(1);
  const std::size_t count = as_chain ? launches.size() - node.launches_run : 1;
  const std::uint64_t ticket =
      running_[number(node.device)].add(launches[node.launches_run].kernel->display_name, count);
  Completion done = [this, &node, ticket, count](Outcome outcome) {
    monitor_.enter([&] { reports_.push_back({&node, std::move(outcome), ticket, count}); });
  };
  if (as_chain) {
    Chain chain;
    for (std::size_t index = node.launches_run; index < launches.size(); ++index) {
      chain.launches.push_back(call_for(node, launches[index]));
    }
    if (const auto* work = std::get_if<ChainWork>(&node.work)) {
      chain.temporaries = work->temporaries;
    }
    device.chain_runner()->launch_chain(std::move(chain), std::move(done));
  } else if (prints(node.launches_run)) {
    launch_printing(node, call_for(node, launches[node.launches_run]), std::move(done));
  } else {
    device.launch(call_for(node, launches[node.launches_run]), std::move(done));
  }
}

KernelLaunch Dispatcher::call_for(const Node& node, Launch& launch) {
  KernelLaunch call = launch.call;
  call.mappings = mappings(node);
  call.timed = node.timed;
  if (reporting_kernels_) {
    call.report = [this, &kernel = *launch.kernel, device = node.device](const kernels::Specialisation& built_in,
                                                                         const std::string& report) {
      monitor_.enter([&] { replies_.send(kernel_report(kernel, fleet_.info(device), built_in, report)); });
    };
  }
  return call;
}

void Dispatcher::launch_printing(Node& node, KernelLaunch call, Completion done) {
  Device& device = *fleet_.device(node.device);
  std::shared_ptr<Printout> printout;
  try {
    printout = std::make_shared<Printout>(call, device.own_memory());
  } catch (const std::runtime_error& error) {
    return done({v1::ERROR_CODE_OUT_OF_MEMORY, fmt::format("no buffer for printf: {}", error.what())});
  }
  device.launch(std::move(call), [this, id = node.id, printout, done = std::move(done)](Outcome launched) mutable {
    monitor_.enter([&] {
      Printout& buffer = *printout;
      buffer.fetch(std::move(launched), [this, id, printout = std::move(printout), done](Outcome outcome) mutable {
        monitor_.enter([&] {
          if (outcome.error == v1::ERROR_CODE_UNSPECIFIED) {
            replies_.printed(id, printout->text());
          }
          printout.reset();
          done(std::move(outcome));
        });
      });
    });
  });
}

void Dispatcher::run(Node& node, CopyWork& work) {
  if (work.source.contiguous() && work.destination.contiguous()) {
    fleet_.device(node.device)
        ->copy(locate(node, work.destination.address), locate(node, work.source.address), work.source.bytes(),
               completion(node));
    return;
  }
  const auto copy_part = [&work](std::size_t begin, std::size_t end) {
    work.destination.visit(begin, end,
                           [&](std::uint64_t offset, std::span<std::byte> row) { work.source.read(offset, row); });
  };
  fleet_.cpu().copy_in_parts(work.source.bytes(), copy_part, completion(node));
}

void Dispatcher::run(Node& node, UploadWork& work) {
  status_.bytes_uploaded.fetch_add(work.destination.bytes(), std::memory_order_relaxed);
  placer_.note_client_traffic(work.destination.bytes());
  if (std::exchange(work.owed, false)) {
    uploads_.accept(node.id, work.destination, completion(node));
    return;
  }
  work.destination.write(0, std::as_bytes(std::span(work.data)));
  end(node);
}

void Dispatcher::run(Node& node, DownloadWork& work) {
  status_.bytes_downloaded.fetch_add(work.source.bytes(), std::memory_order_relaxed);
  placer_.note_client_traffic(work.source.bytes());
  if (work.source.bytes() > wire::max_inline_bytes) {
    replies_.opened(node.id);
    downloads_.send(node.id, work.source, completion(node));
    return;
  }
  replies_.downloaded(node.id, work.source);
  end(node);
}

void Dispatcher::run(Node& node, FillWork& work) {
  fleet_.device(node.device)
      ->fill(locate(node, work.range.begin), work.range.size(), std::move(work.pattern), completion(node));
}

std::vector<Mapping> Dispatcher::mappings(const Node& node) const {
  std::vector<Mapping> mappings;
  mappings.reserve(node.allocations.size());
  for (const scheduler::Allocation* allocation : node.allocations) {
    const scheduler::Range range = allocation->range;
    mappings.push_back({range.begin, range.size(), fleet_.locate(node.device, *allocation, range.begin)});
  }
  return mappings;
}

DeviceAddress Dispatcher::locate(const Node& node, std::uint64_t address) const {
  return fleet_.locate(node.device, *allocations_.find(address, node.id), address);
}

Completion Dispatcher::completion(Node& node) {
  return [this, &node](Outcome outcome) { monitor_.enter([&] { reports_.push_back({&node, std::move(outcome)}); }); };
}

void Dispatcher::ran(const Report& report) {
  Node& node = *report.node;
  const Outcome& outcome = report.outcome;
  node.started = node.started == 0 ? outcome.started : node.started;
  node.ended = outcome.ended;
  if (outcome.error == v1::ERROR_CODE_DEVICE && node.device != cpu_device) {
    failed_devices_ |= bit_of(node.device);
  }
  if (report.launches > 0) {
    return launches_ran(report);
  }
  if (outcome.error != v1::ERROR_CODE_UNSPECIFIED) {
    node.fail(outcome.error, outcome.message);
  }
  end(node);
}

void Dispatcher::launches_ran(const Report& report) {
  Node& node = *report.node;
  const Outcome& outcome = report.outcome;
  const Launches launches = node.launches();
  running_[number(node.device)].remove(report.ticket, outcome);
  Launch& first = launches[node.launches_run];
  if (auto* chain = std::get_if<ChainWork>(&node.work)) {
    chain->begun |= outcome.error == v1::ERROR_CODE_UNSPECIFIED || outcome.error == v1::ERROR_CODE_DEVICE;
  }
  if (outcome.error == v1::ERROR_CODE_UNSPECIFIED) {
    const auto time = static_cast<double>(outcome.ended - outcome.started);
    if (has_choices() && report.launches == 1) {
      placer_.learn_run(node.device, first.kernel->costs, work_items(first.call), time);
    }
    if (auto* chain = std::get_if<ChainWork>(&node.work); chain != nullptr && report.launches == 1) {
      chain->shares.push_back(time);
    } else if (chain != nullptr && node.launches_run == 0) {
      chain->shares = outcome.shares;
    } else if (chain != nullptr) {
      chain->shares.clear();
    } else {
      auto& kernel = std::get<KernelWork>(node.work);
      kernel.combining = kernel.combine != nullptr;
    }
    node.launches_run += report.launches;
    if (node.launches_run < launches.size()) {
      return run_launches(node);
    }
  } else if (outcome.error != v1::ERROR_CODE_DEVICE && node.device != cpu_device) {
    // These launches have not begun. What earlier ones wrote must travel to the next device.
    for (scheduler::Use& use : node.footprint) {
      use.reads = use.reads || node.launches_run > 0;
    }
    return turn_away(node, outcome.error, outcome.message, first.kernel->refused_by);
  } else {
    node.fail(outcome.error, outcome.message);
  }
  end(node);
}

void Dispatcher::end(Node& node) {
  if (auto* upload = std::get_if<UploadWork>(&node.work); upload != nullptr && std::exchange(upload->owed, false)) {
    uploads_.discard(node.id);
  }
  move_out(node);
  ended_.push_back(&node);
}

}  // namespace tandem::daemon

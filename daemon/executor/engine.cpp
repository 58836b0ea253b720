#include "daemon/executor/engine.hpp"

#include "daemon/executor/bind.hpp"
#include "daemon/executor/broken_stream.hpp"
#include "support/clock.hpp"
#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

using scheduler::no_node;
using scheduler::NodeId;
using scheduler::Reach;

constexpr std::uint64_t most_nodes_in_window = 128;

scheduler::AllocationKind allocation_kind(v1::MemoryKind kind) {
  switch (kind) {
    case v1::MEMORY_KIND_BUFFER:
      return scheduler::AllocationKind::buffer;
    case v1::MEMORY_KIND_DEVICE:
      return scheduler::AllocationKind::device_usm;
    case v1::MEMORY_KIND_SHARED:
      return scheduler::AllocationKind::shared_usm;
    case v1::MEMORY_KIND_MIRRORED:
      return scheduler::AllocationKind::mirrored_usm;
    default:
      broken_stream("an allocation has the unknown kind {}", int{kind});
  }
}

std::size_t weight_of(const v1::GraphNode& message) {
  constexpr std::size_t scheduler_bytes = 256;
  constexpr std::size_t bytes_per_entry = 64;
  return sizeof(Node) + scheduler_bytes +
         bytes_per_entry * (message.accesses_size() + message.after_size() + message.behind_size()) +
         message.kernel().launch().arguments().size() + message.kernel().reductions().combine().arguments().size() +
         message.copy().data().size() + message.fill().pattern().size();
}

bool is_checked(const Launch& launch) { return launch.call.kernel && launch.call.kernel->facts().checked(); }

/// 0 unless the kernel has been timed.
std::int64_t likely_nanoseconds(const KernelWork& work) {
  constexpr double longest = 1e12;
  const Launch& launch = work.launch;
  const bool is_known = launch.call.kernel && launch.kernel->time_per_item;
  return is_known
             ? static_cast<std::int64_t>(std::min(*launch.kernel->time_per_item * work_items(launch.call), longest))
             : 0;
}

/// Whether the client is held up until the node has had its turn.
bool is_urgent(const Node& node) {
  const auto* upload = std::get_if<UploadWork>(&node.work);
  return std::holds_alternative<GateWork>(node.work) || (upload != nullptr && upload->mode != v1::UPLOAD_MODE_INLINE);
}

}  // namespace

Engine::Engine(const ExecutorSetup& setup, wire::Lanes& lanes, support::Descriptor shared_heap, StatusPage& status,
               support::Descriptor compiler_socket)
    : lanes_(lanes),
      status_(status),
      monitor_([this] { follow_up(); }),
      compiler_(std::move(compiler_socket), status),
      replies_(lanes.replies()),
      programs_(compiler_, monitor_, replies_),
      host_memory_({setup.job().address_base(), setup.job().address_base() + setup.job().address_bytes()},
                   std::move(shared_heap), setup.job().grant().memory_bytes()),
      fleet_(setup, compiler_, monitor_),
      dispatcher_(nodes_, dependencies_, allocations_, fleet_, host_memory_, monitor_, replies_, lanes, status) {
  pool().give_way_when([&lanes] { return lanes.replies().reader_wants_this_processor(); });
}

bool Engine::take(v1::Command& command) {
  bool window_open = false;
  monitor_.enter([&] {
    carry_out(command);
    window_open = nodes_released_ < nodes_read_;
  });
  return window_open;
}

void Engine::close_window() {
  monitor_.enter([&] { release_window(); });
}

void Engine::flush_replies() {
  monitor_.enter([&] { replies_.flush(); });
}

void Engine::set_grant(const Grant& grant) {
  monitor_.enter([&] {
    dispatcher_.set_grant(grant);
    host_memory_.set_limit(grant.memory_bytes());
  });
}

// --------------------------------------------------------------------------------------------------------- Commands

void Engine::carry_out(v1::Command& command) {
  ++commands_read_;
  switch (command.command_case()) {
    case v1::Command::kNode:
      return add_node(*command.mutable_node());
    case v1::Command::kAllocate:
      return allocate(command.allocate());
    case v1::Command::kBuildProgram:
      return programs_.build(*command.mutable_build_program());
    case v1::Command::kDefineKernel:
      return programs_.define(command.define_kernel());
    case v1::Command::kReleaseProgram:
      return programs_.release(command.release_program().program());
    case v1::Command::kCloseGate:
      return close_gate(command.close_gate());
    case v1::Command::kFlush:
      outflow_.flushed(commands_read_);
      return release_window();
    case v1::Command::kReportKernels:
      return dispatcher_.report_kernels();
    case v1::Command::kCheckAccesses:
      return compiler_.check_accesses();
    case v1::Command::kTrace:
      if (!tracer_) {
        tracer_.emplace(fleet_, compiler_, monitor_, replies_);
      }
      return;
    case v1::Command::kDefineGraph:
      return replayer_.define(*command.mutable_define_graph());
    case v1::Command::kReleaseGraph:
      return replayer_.release(command.release_graph().graph());
    case v1::Command::kCancelLoops:
      return replayer_.cancel_loops(command.cancel_loops().graph());
    case v1::Command::kClientChanges:
      return intake_.take(command.client_changes());
    case v1::Command::COMMAND_NOT_SET:
      broken_stream("a command is of no kind that this server knows");
  }
}

void Engine::allocate(const v1::Allocate& command) {
  const std::uint64_t address = command.range().address();
  const std::uint64_t bytes = command.range().bytes();
  const scheduler::Range own = host_memory_.addresses();
  if (address % wire::page_bytes != 0 || address < own.begin || address >= own.end || bytes > own.end - address) {
    broken_stream("the allocation of {} bytes at {:#x} does not start at a page, or leaves the job's addresses", bytes,
                  address);
  }
  scheduler::Allocation allocation{.range = {address, address + bytes},
                                   .kind = allocation_kind(command.kind()),
                                   .first_node = NodeId{nodes_read_ + 1}};
  const scheduler::Range pages = pages_of(allocation.range);
  if (const auto* other =
          allocations_.touching({pages.begin - wire::page_bytes + 1, pages.end + wire::page_bytes - 1})) {
    broken_stream("no unused page separates the allocation at {:#x} from that at {:#x}", address, other->range.begin);
  }
  allocation.backed = host_memory_.map(allocation, *pool().team());
  allocations_.add(allocation);
  if (allocation.kind == scheduler::AllocationKind::mirrored_usm && allocation.backed) {
    mirrors_.add(*allocations_.touching(allocation.range), commands_read_);
    intake_.allocated(allocation.range);
    outflow_.prepare();
  }
  status_.memory_bytes = host_memory_.allocated_bytes();
}

void Engine::add_node(v1::GraphNode& message) {
  if (message.id() != nodes_read_ + 1) {
    broken_stream("node {} came where node {} was due", message.id(), nodes_read_ + 1);
  }
  const NodeId id{++nodes_read_};
  Node& node = nodes_[id];
  node.id = id;
  node.position = commands_read_;
  node.timed = message.timed();
  node.submitted = node.timed ? support::monotonic_nanoseconds() : 0;
  node.weight = weight_of(message);
  decode(message, scope_, node, ordering_);
  if (message.has_replay()) {
    replayer_.add(node, message.replay(), ordering_);
  } else {
    dependencies_.add(id, ordering_.after, ordering_.behind, ordering_.declared);
  }
  weight_ += node.weight;
  if (weight_ > greatest_weight) {
    broken_stream("{} unfinished nodes take more than the {} MiB allowed", nodes_.size(), greatest_weight >> 20);
  }
  dispatcher_.announce(node);

  if (auto* kernel = std::get_if<KernelWork>(&node.work)) {
    await_analysis(node, *kernel);
    window_work_.store(window_work_.load(std::memory_order_relaxed) + likely_nanoseconds(*kernel),
                       std::memory_order_relaxed);
  } else if (const auto* release = std::get_if<ReleaseWork>(&node.work)) {
    dependencies_.hold(id);
    allocations_.request_release(*release->allocation, id);
  } else if (std::holds_alternative<GateWork>(node.work)) {
    ++unclosed_gates_;
  }
  if (tracer_) {
    tracer_->admitted(node, ordering_.after, ordering_.behind);
  }
  if (is_urgent(node) || nodes_read_ - nodes_released_ == most_nodes_in_window) {
    release_window();
  }
}

void Engine::await_analysis(Node& node, KernelWork& work) {
  for (const Launch* launch : {&work.launch, work.combine.get()}) {
    if (launch != nullptr && launch->kernel && !launch->kernel->analysed) {
      ++work.awaited_kernels;
      programs_.await(launch->kernel, node.id);
    }
  }
  if (work.awaited_kernels == 0) {
    return bind_kernels(node, work);
  }
  dependencies_.hold(node.id);
  allocations_.reach(node.id, Reach::everything);
}

void Engine::kernel_analysed(Node& node) {
  if (node.replay != no_node) {
    replayer_.kernel_analysed(node);
  } else if (auto& work = std::get<KernelWork>(node.work); --work.awaited_kernels == 0) {
    bind_kernels(node, work);
    if (tracer_) {
      tracer_->bound(node);
    }
    allocations_.stop_reaching(node.id, Reach::everything);
    dependencies_.let_go(node.id);
  }
  chainer_.kernel_analysed();
}

void Engine::bind_kernels(Node& node, KernelWork& work) {
  bind(node, work, allocations_, fleet_.info(node.requested_device));
  dispatcher_.prepare(node, work);
  if (work.reaches_anywhere()) {
    allocations_.reach(node.id, Reach::all_usm);
  }
}

void Engine::close_gate(const v1::CloseGate& command) {
  intake_.gate_closed();
  const auto found = nodes_.find(NodeId{command.node()});
  if (found == nodes_.end() && command.node() != 0 && command.node() <= nodes_read_) {
    // The gate may have failed while this command was on its way.
    return;
  }
  auto* gate = found == nodes_.end() ? nullptr : std::get_if<GateWork>(&found->second.work);
  if (gate == nullptr || gate->closed) {
    broken_stream("node {} is closed, but is no open gate", command.node());
  }
  gate->closed = true;
  gate->failure = command.failure();
  --unclosed_gates_;
  if (gate->opened) {
    pass_gate(found->second, *gate);
  }
}

void Engine::release_window() {
  window_work_.store(0, std::memory_order_relaxed);
  while (nodes_released_ < nodes_read_) {
    dependencies_.let_go(NodeId{++nodes_released_});
  }
}

// ------------------------------------------------------------------------------------------------------------ Turns

void Engine::follow_up() {
  while (advance()) {
  }
  replayer_.leaving();
  const bool awaits_commands = unclosed_gates_ > 0 || intake_.awaits_client();
  congested_.store((weight_ > comfortable_weight && !awaits_commands) || intake_.is_swamped(),
                   std::memory_order_relaxed);
  if (const bool crowded = pool().saturated(); std::exchange(crowded_, crowded) != crowded) {
    lanes_.commands().set_crowded(crowded);
    lanes_.replies().set_crowded(crowded);
  }
  if (!pool().has_kept_task()) {
    replies_.flush();
  }
}

bool Engine::advance() {
  if (Node* ended = chainer_.next_ended()) {
    if (ended->id == Intake::errand) {
      intake_.errand_ended(*ended);
    } else if (ended->id == Outflow::errand) {
      outflow_.errand_ended(*ended);
    } else {
      finish(*ended);
    }
  } else if (dispatcher_.advance() || intake_.advance()) {
    return true;
  } else if (const auto informed = programs_.next_informed()) {
    kernel_analysed(nodes_.at(*informed));
  } else if (const auto release = allocations_.next_releasable()) {
    dependencies_.let_go(*release);
  } else if (const auto ready = dependencies_.next_ready()) {
    take_turn(nodes_.at(ready->node), ready->failed_cause);
  } else {
    return outflow_.advance();
  }
  return true;
}

void Engine::take_turn(Node& node, NodeId failed_cause) {
  if (const auto* freeing = std::get_if<ReleaseWork>(&node.work)) {
    release(*freeing->allocation);
    return finish(node);
  }
  // Listing all USM costs time for each allocation, so it is skipped where nothing would depend on it.
  auto* kernel = std::get_if<KernelWork>(&node.work);
  if (kernel != nullptr && kernel->reaches_anywhere() &&
      (fleet_.size() > 1 || !poison_.empty() || !mirrors_.empty() || is_checked(kernel->launch))) {
    add_all_usm(node, *kernel, allocations_);
  }
  check_poison(node, failed_cause);

  if (auto* gate = std::get_if<GateWork>(&node.work); gate != nullptr && !node.failure) {
    gate->opened = true;
    node.started = support::monotonic_nanoseconds();
    replies_.opened(node.id);
    if (gate->closed) {
      pass_gate(node, *gate);
    }
  } else if (std::holds_alternative<MarkerWork>(node.work)) {
    finish(node);
  } else if (intake_.admit(node)) {
    chainer_.start(node);
  }
}

void Engine::check_poison(Node& node, NodeId failed_cause) {
  if (failed_cause != no_node) {
    node.fail(v1::ERROR_CODE_POISONED, fmt::format("it depends on node {}, which failed", number(failed_cause)),
              failed_cause);
  } else if (const NodeId cause = poison_.cause_read_by(node.footprint); cause != no_node) {
    node.fail(v1::ERROR_CODE_POISONED, fmt::format("it reads data that the failure of node {} spoiled", number(cause)),
              cause);
  }
}

void Engine::pass_gate(Node& node, GateWork& gate) {
  if (!gate.failure.empty()) {
    node.fail(v1::ERROR_CODE_HOST, gate.failure);
  }
  finish(node);
}

void Engine::release(scheduler::Allocation& allocation) {
  dispatcher_.release(allocation);
  poison_.clean(pages_of(allocation.range));
  if (allocation.kind == scheduler::AllocationKind::mirrored_usm) {
    intake_.released(allocation.range);
    outflow_.released(allocation.range);
    mirrors_.remove(allocation);
  }
  if (allocation.backed) {
    host_memory_.unmap(allocation);
  }
  allocations_.remove(allocation);
  status_.memory_bytes = host_memory_.allocated_bytes();
}

void Engine::finish(Node& node) {
  if (tracer_) {
    tracer_->ended(node);
  }
  const NodeId id = node.id;
  const NodeId failed_cause = node.failure ? node.failure->cause : no_node;
  auto* kernel = std::get_if<KernelWork>(&node.work);
  if (kernel != nullptr && kernel->writes_anywhere && node.failure) {
    add_all_usm(node, *kernel, allocations_);
  }
  poison_.node_ended(node.footprint, failed_cause);
  outflow_.ended(node);
  if (node.replay != no_node) {
    replayer_.ended(node);
  }
  if (id < scheduler::first_step) {
    reply(node);
  }

  forget(node.last_use_of);
  if (kernel != nullptr) {
    forget(kernel->partials);
    if (kernel->reaches_anywhere()) {
      allocations_.stop_reaching(id, Reach::all_usm);
    }
  } else if (const auto* gate = std::get_if<GateWork>(&node.work); gate != nullptr && !gate->closed) {
    --unclosed_gates_;
  }
  for (scheduler::Allocation* allocation : node.allocations) {
    allocations_.stop_using(*allocation);
  }
  dependencies_.end(id, failed_cause);
  weight_ -= node.weight;
  nodes_.erase(id);
}

void Engine::forget(const std::vector<scheduler::Range>& dead) {
  for (const scheduler::Range range : dead) {
    dispatcher_.forget(range);
    poison_.clean(range);
  }
}

void Engine::reply(const Node& node) {
  if (node.failure) {
    v1::Reply reply;
    v1::Failed& failed = *reply.mutable_failed();
    failed.set_node(number(node.id));
    failed.set_code(node.failure->code);
    failed.set_message(node.failure->message);
    failed.set_cause(node.failure->code == v1::ERROR_CODE_POISONED ? number(node.failure->cause) : 0);
    ++status_.nodes_failed;
    return replies_.send(reply);
  }
  if (node.timed) {
    v1::Timing timing;
    timing.set_node(number(node.id));
    timing.set_submitted(node.submitted);
    timing.set_ended(node.ended != 0 ? node.ended : support::monotonic_nanoseconds());
    timing.set_started(node.started != 0 ? node.started : timing.ended());
    timing.set_device(fleet_.client_index(node.device));
    replies_.timing(timing);
  }
  replies_.completed(node.id);
}

}  // namespace tandem::daemon

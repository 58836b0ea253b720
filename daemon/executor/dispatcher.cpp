#include "daemon/executor/dispatcher.hpp"

#include "daemon/executor/balancing/balancer.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {

Dispatcher::Dispatcher(Nodes& nodes, const scheduler::Dependencies& dependencies, scheduler::Allocations& allocations,
                       Fleet& fleet, HostMemory& host_memory, Monitor& monitor, Replies& replies, wire::Lanes& lanes,
                       StatusPage& status)
    : nodes_(nodes),
      fleet_(fleet),
      monitor_(monitor),
      replies_(replies),
      downloads_(lanes.downloads()),
      uploads_(lanes.uploads(), [this](scheduler::NodeId id) { monitor_.enter([&] { upload_arriving(id); }); }),
      fuser_(fleet.compiler(), monitor, allocations, fleet.eager_plans()),
      runner_(nodes, fleet, host_memory, monitor, replies, uploads_, downloads_, status) {
  if (fleet.size() > 1) {
    balancer_ = std::make_unique<Balancer>(nodes, dependencies, allocations, fleet, monitor, fuser_, runner_, status);
  }
}

Dispatcher::~Dispatcher() = default;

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
    if (launch != nullptr && !launch->empty() && !std::exchange(launch->kernel->prepared, true) && !launch->prints()) {
      launch->call.mappings = node.host_mappings();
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

void Dispatcher::place(Node& node) {
  if (balancer_) {
    return balancer_->start(node);
  }
  if (std::holds_alternative<ChainWork>(node.work)) {
    fuser_.fuse(node, std::array<Device*, 1>{&fleet_.cpu()});
  }
  runner_.run(node, {.node = node.id, .device = cpu_device});
}

bool Dispatcher::advance() {
  const std::optional<Runner::Ran> ran = runner_.next_ran();
  if (!balancer_) {
    if (ran && ran->result != scheduler::Result::done) {
      ran->node->fail(ran->outcome.error, ran->outcome.message);
    }
    if (ran) {
      end(*ran->node);
    }
    return ran.has_value();
  }
  if (ran) {
    balancer_->ran(*ran);
  } else if (Node* ended = balancer_->next_ended()) {
    end(*ended);
  } else {
    return balancer_->advance();
  }
  return true;
}

Node* Dispatcher::next_ended() { return scheduler::take_first(ended_).value_or(nullptr); }

void Dispatcher::forget(scheduler::Range range) {
  if (balancer_) {
    balancer_->forget(range);
  }
}

void Dispatcher::release(const scheduler::Allocation& allocation) {
  if (balancer_) {
    balancer_->release(allocation);
  }
}

void Dispatcher::set_grant(const Grant& grant) {
  fleet_.set_processors(grant);
  if (balancer_) {
    balancer_->set_grant(grant);
  }
}

void Dispatcher::end(Node& node) {
  if (auto* upload = std::get_if<UploadWork>(&node.work); upload != nullptr && std::exchange(upload->owed, false)) {
    uploads_.discard(node.id);
  }
  ended_.push_back(&node);
}

}  // namespace tandem::daemon

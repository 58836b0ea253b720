#include "client/cpp/core/job.hpp"

#include <openssl/crypto.h>

#include <cstring>

#include "client/cpp/core/describe.hpp"
#include "client/cpp/core/graph.hpp"
#include "client/cpp/core/kernel.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/program_source.hpp"
#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/session.hpp"

namespace tandem::client {
namespace {

/// The session of Job::shared, which is never destroyed.
std::atomic<Session*> process_session = nullptr;

Duty plan_upload(v1::Copy& message, const Region& source, v1::UploadMode mode) {
  message.set_upload_mode(mode);
  if (mode != v1::UPLOAD_MODE_INLINE) {
    return UploadDuty{.transfer = std::make_shared<Transfer>(source), .on_request = mode == v1::UPLOAD_MODE_ON_REQUEST};
  }
  message.mutable_data()->resize(source.bytes());
  source.gather(0, std::as_writable_bytes(std::span(*message.mutable_data())));
  return {};
}

/// The message of what the task throws, if anything.
std::string failure_of(const std::function<void()>& task) {
  try {
    task();
    return {};
  } catch (const std::exception& error) {
    return *error.what() != '\0' ? error.what() : "a host task threw an exception with no message";
  } catch (...) {
    return "a host task threw an exception that is no std::exception";
  }
}

}  // namespace

Job::Job(const Server& server, const std::string& name, Purpose purpose)
    : session_(std::make_shared<Session>(server, name, purpose)) {}

Job::~Job() {
  if (session_->ledger().inherited()) {
    // Its threads do not exist in this process, so it cannot be taken apart: forget the reference instead.
    std::construct_at(&session_);
  } else {
    session_->close();
  }
}

std::shared_ptr<Job> Job::shared() {
  static const auto* const job = [] {
    // The session closes after the handlers of atexit have run, and may then still be in a TLS handshake.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    const auto* opened = new std::shared_ptr(std::make_shared<Job>(choose_server(), platform::program_name()));
    process_session = (*opened)->session_.get();
    platform::in_forked_children([] { process_session.load()->disown(); });
    // Host tasks and copies may use static objects, so they finish before the older ones are destroyed.
    platform::at_exit([] { process_session.load()->settle(); }, [] { process_session.load()->close(); });
    return opened;
  }();
  return *job;
}

std::uint64_t Job::id() const { return session_->grant().job(); }

const v1::NodeInfo& Job::node() const { return session_->grant().node(); }

std::uint64_t Job::memory_credit() const { return session_->grant().memory_credit(); }

bool Job::shares_memory() const { return session_->shares_memory(); }

void* Job::allocate(std::size_t bytes, v1::MemoryKind kind, std::size_t alignment) {
  Ledger& ledger = session_->ledger();
  if (ledger.inherited()) {
    throw Error(*ledger.inherited_event()->failure());
  }
  if (kind == v1::MEMORY_KIND_SHARED && !shares_memory()) {
    refuse(v1::ERROR_CODE_UNSUPPORTED, "memory that is shared in place needs a server on this machine");
  }
  bytes = std::max<std::size_t>(bytes, 1);
  void* address = nullptr;
  const auto attempt = [&] { return (address = session_->addresses().allocate(bytes, kind, alignment)) != nullptr; };
  if (!attempt()) {
    flush();
    if (!ledger.wait_for_releases(attempt)) {
      refuse(v1::ERROR_CODE_OUT_OF_MEMORY,
             "cannot allocate {} bytes: the memory that was freed is still in use behind a host task or accessor",
             bytes);
    }
  }
  std::shared_ptr<wire::Twin> twin;
  try {
    if (kind == v1::MEMORY_KIND_MIRRORED) {
      twin = std::make_shared<wire::Twin>(reinterpret_cast<std::uintptr_t>(address), bytes);
    }
  } catch (const std::bad_alloc&) {
    session_->addresses().reclaim(session_->addresses().retire(address));
    refuse(v1::ERROR_CODE_OUT_OF_MEMORY, "cannot allocate {} bytes: this machine has no memory for their twin", bytes);
  }
  v1::Command command;
  describe(*command.mutable_allocate()->mutable_range(), address, bytes);
  command.mutable_allocate()->set_kind(kind);
  session_->send(command);
  if (twin) {
    session_->mirrors().add(address, bytes, std::move(twin));
  }
  return address;
}

EventPtr Job::release(void* address) {
  return session_->submit({}, [&](v1::GraphNode& node) {
    node.mutable_release()->set_address(reinterpret_cast<std::uintptr_t>(address));
    return ReleaseDuty{session_->addresses().retire(address)};
  });
}

std::optional<Allocation> Job::find_allocation(const void* address) const {
  const AddressSpace& addresses = session_->addresses();
  return session_->ledger().inherited() ? addresses.find_unlocked(address) : addresses.find(address);
}

std::vector<Allocation> Job::allocations() const { return session_->addresses().list(); }

std::span<const std::byte> Job::addresses() const {
  return {reinterpret_cast<const std::byte*>(session_->addresses().base()), session_->addresses().size()};
}

std::shared_ptr<Program> Job::build(v1::ProgramSource source) {
  return std::make_shared<Program>(session_, std::move(source));
}

std::shared_ptr<Program> Job::build_with_files(v1::ProgramSource source) {
  for (;;) {
    std::shared_ptr<Program> program = build(source);
    if (!add_included_files(source, program->built())) {
      return program;
    }
  }
}

std::shared_ptr<Kernel> Job::kernel(const std::shared_ptr<Program>& program, const std::string& name) {
  return std::make_shared<Kernel>(program, name);
}

KernelOrigin Job::origin_of(std::uint64_t kernel) const { return session_->origin_of(kernel); }

std::shared_ptr<Queue> Job::make_queue(QueueOptions options) {
  if (options.device >= static_cast<std::uint32_t>(node().devices_size())) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "there is no device {}: the server has {}", options.device,
           node().devices_size());
  }
  return std::make_shared<Queue>(options);
}

EventPtr Job::launch(const Placement& placement, const Launch& launch, const Reductions* reductions) {
  return session_->submit(placement, [&](v1::GraphNode& graph_node) {
    v1::Kernel& kernel = *graph_node.mutable_kernel();
    describe(kernel, launch, reductions, node().devices(static_cast<int>(graph_node.device())), session_->addresses());
    const ComputeUnits units = placement.queue != nullptr ? placement.queue->options().units : ComputeUnits();
    kernel.set_first_unit(units.first);
    kernel.set_unit_count(units.count);
    return Duty();
  });
}

EventPtr Job::copy(const Placement& placement, const Copy& copy) {
  if (copy.row_bytes == 0 || copy.rows == 0 || copy.slices == 0) {
    return marker(placement);
  }
  const Region source = Region::source_of(copy);
  const Region destination = Region::destination_of(copy);
  const AddressSpace& addresses = session_->addresses();
  if (!addresses.contains(source.start) && !addresses.contains(destination.start)) {
    return host_task(placement, [source, destination] {
      for (std::size_t row = 0; row < source.rows * source.slices; ++row) {
        std::memmove(destination.row(row), source.row(row), source.row_bytes);
      }
    });
  }
  return session_->submit(placement, [&](v1::GraphNode& node) -> Duty {
    v1::Copy& message = *node.mutable_copy();
    describe(message, destination, source, addresses);
    if (message.destination().address() == 0) {
      return DownloadDuty{std::make_shared<Transfer>(destination)};
    }
    const bool from_job = message.source().address() != 0;
    return from_job ? Duty() : plan_upload(message, source, session_->ledger().upload_mode(source));
  });
}

EventPtr Job::fill(const Placement& placement, void* address, std::size_t bytes, std::span<const std::byte> pattern) {
  if (bytes == 0) {
    check_pattern(bytes, pattern.size());
    return marker(placement);
  }
  return session_->submit(placement, [&](v1::GraphNode& node) {
    describe(*node.mutable_fill(), address, bytes, pattern, session_->addresses());
    return Duty();
  });
}

EventPtr Job::marker(const Placement& placement, const EventPtr& timed_from) {
  return session_->submit(placement, [&](v1::GraphNode& node) {
    node.mutable_marker();
    return timed_from ? TimingDuty{timed_from} : Duty();
  });
}

EventPtr Job::replay(const Placement& placement, const Graph& graph, std::uint32_t slot) {
  return session_->submit(placement, [&](v1::GraphNode& node) {
    node.mutable_replay()->set_graph(graph.id());
    node.mutable_replay()->set_slot(slot);
    return Duty();
  });
}

EventPtr Job::host_task(const Placement& placement, std::function<void()> task) {
  // Held here as well, so that a refusal does not destroy the application's objects under the session's lock.
  const auto held = std::make_shared<std::function<void()>>(std::move(task));
  return session_->submit(placement, [&](v1::GraphNode& node) {
    node.mutable_gate();
    return GateDuty{
        .task = [session = session_, held](std::uint64_t gate) { session->close_gate(gate, failure_of(*held)); }};
  });
}

Gate Job::gate(const Placement& placement) {
  auto opened = std::make_shared<Event>(session_->ledger(), 0);
  EventPtr closed = session_->submit(placement, [&](v1::GraphNode& node) {
    node.mutable_gate();
    return GateDuty{.opened = opened};
  });
  return {.opened = std::move(opened), .closed = std::move(closed)};
}

void Job::close_gate(const Gate& gate, const std::string& failure) {
  session_->close_gate(gate.closed->node(), failure);
}

void Job::flush() { session_->flush(); }

void Job::wait(const Event& event) {
  if (!Ledger::has_ended(event)) {
    flush();
    session_->ledger().wait(event);
  }
}

void Job::wait(Queue& queue) {
  if (!session_->ledger().inherited()) {
    flush();
    session_->ledger().wait(queue);
  }
}

void Job::when_ended(const EventPtr& event, std::function<void()> callback) {
  session_->ledger().when_ended(*event, std::move(callback));
}

std::vector<EventPtr> Job::take_failures(Queue& queue) {
  return session_->ledger().inherited() ? std::vector<EventPtr>() : session_->ledger().take_failures(queue);
}

}  // namespace tandem::client

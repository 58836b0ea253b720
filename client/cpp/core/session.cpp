#include "client/cpp/core/session.hpp"

#include "client/cpp/core/describe.hpp"
#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/text.hpp"

namespace tandem::client {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_name_bytes = 64;
constexpr std::size_t max_failure_bytes = 4096;

std::string new_secret() {
  std::string secret(32, '\0');
  platform::fill_randomly(secret);
  return secret;
}

}  // namespace

Session::Session(const Server& server, const std::string& name, Purpose purpose)
    : connection_(server),
      transport_(open(name, purpose)),
      ledger_(transport_->lanes(), addresses_, trace_.get(), &mirrors_) {
  flush_command_.mutable_flush();
  transport_->start([this](const std::string& reason) { ledger_.end(reason); });
  if (is_switched_on("TANDEM_REPORT")) {
    v1::Command command;
    command.mutable_report_kernels();
    send(command);
  }
  if (trace_) {
    v1::Command command;
    command.mutable_trace();
    send(command);
  }
  if (checks_accesses()) {
    v1::Command command;
    command.mutable_check_accesses();
    send(command);
  }
}

std::unique_ptr<Transport> Session::open(const std::string& name, Purpose purpose) {
  v1::OpenJobRequest request;
  request.set_revision(v1::REVISION_CURRENT);
  request.set_name(as_utf8(name.substr(0, max_name_bytes)));
  request.set_address_base(addresses_.base());
  request.set_address_bytes(addresses_.size());
  request.set_secret(new_secret());
  request.set_builds_only(purpose == Purpose::build);
  grant_ = connection_.open_job(request);
  addresses_.set_credit(grant_.memory_credit());

  v1::LaneKey key;
  key.set_job(grant_.job());
  key.set_secret(request.secret());
  const Server& server = connection_.server();
  try {
    if (!server.profile && !grant_.handover_socket().empty()) {
      if (auto local = take_handover(server, grant_.handover_socket(), key)) {
        addresses_.map_heap(local->heap());
        return local;
      }
    }
    return attach_lanes(connection_, key, std::chrono::seconds(grant_.lease_seconds()));
  } catch (const std::runtime_error& error) {
    refuse(v1::ERROR_CODE_CONNECTION, "cannot attach to the job on {}: {}", server.description(), error.what());
  }
}

v1::GraphNode& Session::place_node(const Placement& placement) {
  v1::GraphNode& node = *node_command_.mutable_node();
  const QueueOptions options = placement.queue != nullptr ? placement.queue->options() : QueueOptions();
  node.set_device(options.device);
  node.set_timed(options.timed && placement.may_be_timed);
  node.clear_accesses();
  for (const Access& access : placement.accesses) {
    if (access.bytes > 0) {
      addresses_.check_inside(access.address, access.bytes, "an accessor");
      describe(*node.add_accesses(), access);
    }
  }
  return node;
}

EventPtr Session::send_node(const Placement& placement, Duty duty) {
  EventPtr event = ledger_.enter(*node_command_.mutable_node(), placement, std::move(duty));
  write(node_command_);
  unflushed_.store(true, std::memory_order_relaxed);
  return event;
}

void Session::write(const v1::Command& command) {
  wire::Ring& lane = transport_->lanes().commands();
  ++commands_sent_;
  try {
    // The executor may itself be waiting for room for its replies.
    if (lane.writable(lane.capacity() / 8, 0ns).empty()) {
      while (lane.writable(lane.capacity() / 2, 1ms).empty() && !lane.closed()) {
        ledger_.poll();
      }
    }
    // If the lane is closed, the job's end is on its way and will fail what was entered.
    lane.write_message(command);
  } catch (const std::runtime_error& error) {
    ledger_.end(error.what());
  }
}

void Session::send(const v1::Command& command) {
  if (!ledger_.inherited()) {
    const std::scoped_lock lock(send_mutex_);
    write(command);
  }
}

std::uint64_t Session::define_kernel(std::uint64_t program, const KernelOrigin& origin,
                                     std::map<std::string, std::uint64_t>& known) {
  if (ledger_.inherited()) {
    return 0;
  }
  const std::scoped_lock lock(send_mutex_);
  std::uint64_t& id = known[origin.name];
  if (id == 0) {
    id = new_id();
    v1::Command command;
    v1::DefineKernel& definition = *command.mutable_define_kernel();
    definition.set_kernel(id);
    definition.set_program(program);
    definition.set_name(as_utf8(origin.name));
    write(command);
    origins_.emplace(id, origin);
  }
  return id;
}

void Session::release_program(std::uint64_t program, const std::map<std::string, std::uint64_t>& known) {
  if (ledger_.inherited()) {
    return;
  }
  v1::Command command;
  command.mutable_release_program()->set_program(program);
  const std::scoped_lock lock(send_mutex_);
  write(command);
  for (const auto& [name, kernel] : known) {
    origins_.erase(kernel);
  }
}

KernelOrigin Session::origin_of(std::uint64_t kernel) {
  const std::scoped_lock lock(send_mutex_);
  const auto found = origins_.find(kernel);
  if (found == origins_.end()) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "a kernel's program has been released");
  }
  return found->second;
}

void Session::close_gate(std::uint64_t node, const std::string& failure) {
  if (ledger_.inherited()) {
    return;
  }
  v1::Command command;
  command.mutable_close_gate()->set_node(node);
  command.mutable_close_gate()->set_failure(as_utf8(failure.substr(0, max_failure_bytes)));
  if (ledger_.close_gate(node)) {
    send(command);
    mirrors_.volunteer();
  }
}

void Session::flush() {
  if (unflushed_.load(std::memory_order_relaxed) && !ledger_.inherited()) {
    mirrors_.volunteer();
    const std::scoped_lock lock(send_mutex_);
    unflushed_.store(false, std::memory_order_relaxed);
    write(flush_command_);
  }
}

void Session::settle() {
  if (!ledger_.inherited() && !TaskPool::inside_task() && ledger_.held_gates().empty()) {
    flush();
    ledger_.wait_for_all();
  }
}

void Session::close() {
  if (ledger_.inherited()) {
    return;
  }
  std::call_once(closed_, [this] {
    for (const std::uint64_t node : ledger_.held_gates()) {
      close_gate(node, "the job was closed while this gate was open");
    }
    settle();
    ledger_.end("the client closed it");
    transport_->close();
    ledger_.join();
    mirrors_.join();
  });
}

}  // namespace tandem::client

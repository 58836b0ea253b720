#include "client/cpp/core/graph.hpp"

#include "client/cpp/core/describe.hpp"
#include "client/cpp/core/refuse.hpp"
#include "client/cpp/core/session.hpp"
#include "wire/limits.hpp"

namespace tandem::client {

v1::GraphNode Recorder::marker() const {
  v1::GraphNode node;
  node.set_device(device_);
  node.mutable_marker();
  return node;
}

v1::GraphNode Recorder::launch(const Launch& launch, const Reductions* reductions) const {
  v1::GraphNode node = marker();
  describe(*node.mutable_kernel(), launch, reductions, session_.grant().node().devices(static_cast<int>(device_)),
           session_.addresses());
  return node;
}

std::optional<v1::GraphNode> Recorder::copy(const Copy& copy) const {
  v1::GraphNode node = marker();
  describe(*node.mutable_copy(), Region::destination_of(copy), Region::source_of(copy), session_.addresses());
  if (node.copy().source().address() == 0 || node.copy().destination().address() == 0) {
    return std::nullopt;
  }
  return node;
}

v1::GraphNode Recorder::fill(void* address, std::size_t bytes, std::span<const std::byte> pattern) const {
  v1::GraphNode node = marker();
  describe(*node.mutable_fill(), address, bytes, pattern, session_.addresses());
  return node;
}

v1::Range Recorder::value(const void* address, std::size_t bytes, const char* what) const {
  session_.addresses().check_inside(address, bytes, what);
  v1::Range range;
  describe(range, address, bytes);
  return range;
}

Graph::Graph(const Job& job) : session_(job.session_), id_(session_->new_id()) {}

Graph::~Graph() {
  if (is_defined_) {
    v1::Command command;
    command.mutable_release_graph()->set_graph(id_);
    session_->send(command);
  }
}

void Graph::define(v1::Graph content, std::span<const std::vector<Allocation>> slots) {
  v1::Command command;
  v1::DefineGraph& definition = *command.mutable_define_graph();
  definition.set_graph(id_);
  *definition.mutable_content() = std::move(content);
  for (const std::vector<Allocation>& allocations : slots) {
    v1::Slot& slot = *definition.add_slots();
    for (const Allocation& allocation : allocations) {
      describe(*slot.add_allocations(), allocation.address, allocation.bytes);
    }
  }
  if (const std::size_t bytes = command.ByteSizeLong(); bytes > wire::max_message_bytes) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "a graph of {} bytes exceeds the limit of {}", bytes,
           wire::max_message_bytes);
  }
  session_->send(command);
  is_defined_ = true;
}

void Graph::cancel_loops() {
  if (is_defined_) {
    v1::Command command;
    command.mutable_cancel_loops()->set_graph(id_);
    session_->send(command);
  }
}

}  // namespace tandem::client

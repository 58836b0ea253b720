#include <fmt/core.h>

#include <algorithm>
#include <sycl/ext/tandem/frame_stream.hpp>

#include "client/cpp/sycl/graph/executable.hpp"
#include "wire/graph_limits.hpp"

namespace sycl {
namespace detail {

using ext::tandem::frame_port;

namespace {

std::uint64_t count_uses(const std::vector<Requirement>& needs) {
  std::uint64_t uses = 0;
  for (const Requirement& need : needs) {
    uses += need.buffer->uses;
  }
  return uses;
}

}  // namespace

/// Frames take the slots in turn. A frame is its uploads, a replay in its slot, its downloads, and a marker that joins
/// those behind the previous frame's. Thread-safe.
///
/// If replays declared the graph's buffers, whole frames would take turns. So only the marker does, which holds up
/// later commands; and a frame's opening marker, if other commands have used them since the last frame.
class StreamState {
 public:
  StreamState(queue target, std::shared_ptr<ExecutableState> graph, const std::vector<frame_port>& inputs,
              const std::vector<frame_port>& outputs, size_t depth);
  ~StreamState();

  std::optional<event> push(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
                            Events after, bool may_wait);
  [[nodiscard]] size_t depth() const { return slots_.size(); }
  [[nodiscard]] size_t in_flight() const;
  void wait() const;
  void cancel_loops() { on_server_.cancel_loops(); }

 private:
  struct Port {
    /// Which of a slot's allocations it lies in.
    size_t allocation;
    size_t offset;
    size_t bytes;
  };
  struct Slot {
    [[nodiscard]] std::byte* address(const Port& port) const {
      return static_cast<std::byte*>(memory[port.allocation]->allocation.address) + port.offset;
    }

    OwnedMemories memory;
    client::EventPtr latest_frame = nullptr;
  };

  [[nodiscard]] std::vector<Port> locate(const std::vector<frame_port>& ports) const;
  void add_slot();
  void check_frame(const std::vector<const void*>& sources, const std::vector<void*>& destinations) const;
  client::EventPtr submit(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
                          const std::vector<client::EventPtr>& after);

  const queue target_;
  const std::shared_ptr<ExecutableState> graph_;
  std::vector<Slot> slots_;
  const std::vector<Port> inputs_;
  const std::vector<Port> outputs_;
  std::vector<BufferNeed> buffers_;
  client::Graph on_server_{job()};

  mutable std::mutex mutex_;
  size_t next_slot_ = 0;
  client::EventPtr latest_frame_;
  /// The latest opening marker that declared the buffers, and their uses up to the latest frame.
  client::EventPtr buffers_ready_;
  std::uint64_t buffer_uses_ = 0;
};

StreamState::StreamState(queue target, std::shared_ptr<ExecutableState> graph, const std::vector<frame_port>& inputs,
                         const std::vector<frame_port>& outputs, size_t depth)
    : target_(std::move(target)),
      graph_(std::move(graph)),
      slots_{Slot{graph_->memory()}},
      inputs_(locate(inputs)),
      outputs_(locate(outputs)) {
  namespace wire = ::tandem::wire;
  graph_->check_same_scope(target_);
  if (depth < 1 || depth > wire::max_slots) {
    throw exception(errc::invalid,
                    fmt::format("a stream has 1 to {} frames in flight, not {}", wire::max_slots, depth));
  }
  if (const size_t nodes = graph_->bulk().nodes; nodes > wire::max_streamed_nodes) {
    throw exception(errc::invalid,
                    fmt::format("a stream's graph has at most {} nodes, not {}", wire::max_streamed_nodes, nodes));
  }
  std::vector<const OwnedMemory*> results;
  results.reserve(outputs_.size());
  for (const Port& port : outputs_) {
    results.push_back(slots_.front().memory[port.allocation].get());
  }
  Part part = graph_->as_one_part("a stream's graph", results);
  buffers_ = std::move(part.buffers);

  while (slots_.size() < depth) {
    add_slot();
  }
  std::vector<std::vector<client::Allocation>> allocations;
  for (const Slot& slot : slots_) {
    std::ranges::transform(slot.memory, std::back_inserter(allocations.emplace_back()), &OwnedMemory::allocation);
  }
  on_server_.define(std::move(std::get<v1::Graph>(part.work)), allocations);
}

StreamState::~StreamState() {
  if (latest_frame_) {
    job().wait(*latest_frame_);
  }
}

std::vector<StreamState::Port> StreamState::locate(const std::vector<frame_port>& ports) const {
  const OwnedMemories& memory = slots_.front().memory;
  std::vector<Port> located;
  for (const frame_port& port : ports) {
    const auto holder =
        std::ranges::find_if(memory, [&](const auto& each) { return each->holds(port.address, port.bytes); });
    if (holder == memory.end()) {
      throw exception(errc::invalid,
                      fmt::format("the port of {} bytes at {} does not lie in one allocation that the graph owns",
                                  port.bytes, port.address));
    }
    const auto offset = static_cast<std::byte*>(port.address) - static_cast<std::byte*>((*holder)->allocation.address);
    located.push_back({static_cast<size_t>(holder - memory.begin()), static_cast<size_t>(offset), port.bytes});
  }
  return located;
}

void StreamState::add_slot() {
  Slot slot;
  for (const auto& model : slots_.front().memory) {
    client::Allocation allocation = model->allocation;
    allocation.address = job().allocate(allocation.bytes, allocation.kind);
    slot.memory.push_back(std::make_shared<OwnedMemory>(allocation, false));
  }
  slots_.push_back(std::move(slot));
}

void StreamState::check_frame(const std::vector<const void*>& sources, const std::vector<void*>& destinations) const {
  if (sources.size() != inputs_.size() || destinations.size() != outputs_.size()) {
    throw exception(errc::invalid, fmt::format("the stream has {} inputs and {} outputs, but the frame has {} and {}",
                                               inputs_.size(), outputs_.size(), sources.size(), destinations.size()));
  }
  if (target_.ext_oneapi_get_state() == ext::oneapi::experimental::queue_state::recording) {
    fail(errc::invalid, "a frame cannot be pushed while the stream's queue records");
  }
  // Writing the copies down checks them, so that a frame is sent whole or not at all.
  const client::Recorder recorder(job(), target_.get_device().index());
  const auto check = [&](void* destination, const void* source, size_t bytes) {
    static_cast<void>(bytes > 0 && recorder.copy({destination, source, bytes}));
  };
  for (size_t index = 0; index < inputs_.size(); ++index) {
    check(slots_.front().address(inputs_[index]), sources[index], inputs_[index].bytes);
  }
  for (size_t index = 0; index < outputs_.size(); ++index) {
    check(destinations[index], slots_.front().address(outputs_[index]), outputs_[index].bytes);
  }
}

std::optional<event> StreamState::push(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
                                       Events after, bool may_wait) {
  check_frame(sources, destinations);
  std::vector<client::EventPtr> earlier;
  for (const event& each : after) {
    if (each.is_recorded()) {
      fail(errc::invalid, "a frame cannot depend on a recorded event");
    }
    earlier.push_back(std::static_pointer_cast<client::Event>(each.state()));
  }

  std::unique_lock lock(mutex_);
  for (client::EventPtr oldest; (oldest = slots_[next_slot_].latest_frame) && !oldest->ended();) {
    if (!may_wait) {
      return std::nullopt;
    }
    lock.unlock();
    job().wait(*oldest);
    lock.lock();
  }
  slots_[next_slot_].latest_frame = latest_frame_ = submit(sources, destinations, earlier);
  next_slot_ = (next_slot_ + 1) % slots_.size();
  job().flush();
  return event(Internal{}, latest_frame_, target_.state());
}

client::EventPtr StreamState::submit(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
                                     const std::vector<client::EventPtr>& after) {
  const Slot& slot = slots_[next_slot_];
  client::Queue* const queue = target_.state()->core.get();
  const auto part_after = [&](std::span<const client::EventPtr> events) {
    return client::Placement{.queue = queue, .after = events, .role = client::QueueRole::part, .may_be_timed = false};
  };

  std::vector<Requirement> needs;
  std::ranges::transform(buffers_, std::back_inserter(needs), &BufferNeed::requirement);
  const auto lock = needs.empty() ? std::unique_lock<std::mutex>() : std::unique_lock(submission_mutex());
  const bool buffers_were_used = !latest_frame_ || count_uses(needs) != buffer_uses_;
  std::vector<client::Access> accesses;
  for (const Requirement& need : needs) {
    need.buffer->before_device_use(need);
    accesses.push_back(need.access());
  }
  buffer_uses_ = count_uses(needs);

  std::vector<client::EventPtr> start = after;
  if (slot.latest_frame && slot.latest_frame->failure()) {
    // Only a certain overwrite rids the slot of what the failure spoiled.
    for (const auto& memory : slot.memory) {
      constexpr std::array<std::byte, 1> zero{};
      start.push_back(job().fill(part_after({}), memory->allocation.address, memory->allocation.bytes, zero));
    }
  }
  client::Placement opening{.queue = queue, .after = start, .role = client::QueueRole::part};
  opening.accesses = buffers_were_used ? accesses : std::span<const client::Access>();
  opening.behind = buffers_ready_.get();
  const client::EventPtr first = job().marker(opening);
  buffers_ready_ = opening.accesses.empty() ? buffers_ready_ : first;

  std::vector<client::EventPtr> parts{first};
  for (size_t index = 0; index < inputs_.size(); ++index) {
    parts.push_back(
        job().copy(part_after({&first, 1}), {slot.address(inputs_[index]), sources[index], inputs_[index].bytes}));
  }
  const client::EventPtr replayed = job().replay(part_after(parts), on_server_, next_slot_);
  parts = {replayed};
  for (size_t index = 0; index < outputs_.size(); ++index) {
    parts.push_back(job().copy(part_after({&replayed, 1}),
                               {destinations[index], slot.address(outputs_[index]), outputs_[index].bytes}));
  }
  return job().marker({.queue = queue,
                       .after = parts,
                       .accesses = accesses,
                       .role = client::QueueRole::end_of_frame,
                       .behind = latest_frame_.get()},
                      first);
}

size_t StreamState::in_flight() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(slots_,
                               [](const Slot& slot) { return slot.latest_frame && !slot.latest_frame->ended(); });
}

void StreamState::wait() const {
  std::unique_lock lock(mutex_);
  const event latest(Internal{}, latest_frame_, target_.state());
  lock.unlock();
  latest.wait();
}

}  // namespace detail

namespace ext::tandem {

frame_stream::frame_stream(const queue& target, const detail::ModifiableGraph& graph,
                           const std::vector<frame_port>& inputs, const std::vector<frame_port>& outputs, size_t depth)
    : Handle(detail::translate_errors([&] {
        return std::make_shared<detail::StreamState>(target, graph.finalize().state(), inputs, outputs, depth);
      })) {}

event frame_stream::push(const std::vector<const void*>& sources, const std::vector<void*>& destinations,
                         detail::Events after) {
  return *detail::translate_errors([&] { return state()->push(sources, destinations, after, true); });
}

std::optional<event> frame_stream::try_push(const std::vector<const void*>& sources,
                                            const std::vector<void*>& destinations, detail::Events after) {
  return detail::translate_errors([&] { return state()->push(sources, destinations, after, false); });
}

size_t frame_stream::depth() const { return state()->depth(); }

size_t frame_stream::in_flight() const { return state()->in_flight(); }

void frame_stream::wait() const { state()->wait(); }

void frame_stream::cancel_loops() const { state()->cancel_loops(); }

}  // namespace ext::tandem
}  // namespace sycl

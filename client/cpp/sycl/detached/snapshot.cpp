#include "client/cpp/sycl/detached/snapshot.hpp"

#include <cstring>

namespace sycl::detail {
namespace {

/// A pointer may lie a little outside its allocation, as for arrays that count from 1. This is half of the least gap.
constexpr std::uint64_t slack_bytes = std::uint64_t{32} << 10;

bool is_all_zeros(std::string_view bytes) {
  return bytes.front() == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

Snapshot::Snapshot(client::Packer& packer, const std::vector<BufferNeed>& buffers) : packer_(packer) {
  for (const client::Allocation& allocation : job().allocations()) {
    entries_.push_back({allocation});
  }
  for (const BufferNeed& need : buffers) {
    const std::shared_ptr<BufferState> buffer = need.requirement().buffer;
    if (buffers_.emplace(buffer->address, buffer).second) {
      buffer->take_shared_data();
    }
    reach(number(buffer->address));
  }
}

Snapshot::Entry* Snapshot::find(std::uint64_t address) {
  const auto next = std::ranges::upper_bound(entries_, address + slack_bytes, {},
                                             [](const Entry& entry) { return number(entry.allocation.address); });
  if (next == entries_.begin()) {
    return nullptr;
  }
  Entry& entry = *std::prev(next);
  return address < number(entry.allocation.address) + entry.allocation.bytes + slack_bytes ? &entry : nullptr;
}

void Snapshot::reach(std::uint64_t address) {
  if (Entry* entry = find(address); entry != nullptr && !std::exchange(entry->is_reached, true)) {
    unpacked_.push_back(entry);
  }
}

void Snapshot::reach_from(std::string_view bytes, size_t step) {
  const std::span<const std::byte> addresses = job().addresses();
  std::uint64_t word = 0;
  for (size_t offset = 0; offset + sizeof word <= bytes.size(); offset += step) {
    std::memcpy(&word, &bytes[offset], sizeof word);
    if (word - number(addresses.data()) < addresses.size()) {
      reach(word);
    }
  }
}

void Snapshot::overwrite(const void* first, size_t bytes) {
  reach(number(first));
  if (Entry* entry = find(number(first))) {
    entry->has_input = true;
    entry->is_overwritten |= entry->allocation.address == first && entry->allocation.bytes == bytes;
  }
}

std::optional<client::Payload> Snapshot::content_of(const client::Allocation& allocation) {
  if (allocation.kind == v1::MEMORY_KIND_SHARED || allocation.kind == v1::MEMORY_KIND_MIRRORED) {
    return client::Payload({static_cast<const char*>(allocation.address), allocation.bytes}, nullptr);
  }
  const client::Access access{allocation.address, allocation.bytes, v1::ACCESS_MODE_READ};
  std::unique_lock lock(submission_mutex());
  if (const auto known = buffers_.find(allocation.address); known != buffers_.end()) {
    BufferState& buffer = *known->second;
    if (const auto unsent = buffer.unsent_content()) {
      return unsent->empty() ? std::nullopt : std::optional(client::Payload(*unsent, known->second));
    }
    buffer.before_device_use({known->second, {0, buffer.size()}, access.mode});
  }
  std::string content(allocation.bytes, '\0');
  const client::EventPtr arrival =
      job().copy({.accesses = {&access, 1}}, {content.data(), allocation.address, allocation.bytes});
  lock.unlock();
  job().wait(*arrival);
  if (arrival->failure()) {
    throw to_exception(*arrival->failure());
  }
  return client::Payload(std::move(content));
}

v1::Graph Snapshot::take() {
  v1::Graph fills;
  while (!unpacked_.empty()) {
    const Entry& entry = *unpacked_.back();
    unpacked_.pop_back();
    const client::Allocation& allocation = entry.allocation;
    const std::uint64_t address = number(allocation.address);
    packer_.allocate(address, allocation.bytes,
                     allocation.kind == v1::MEMORY_KIND_BUFFER ? v1::MEMORY_KIND_BUFFER : v1::MEMORY_KIND_DEVICE);
    if (entry.is_overwritten) {
      continue;
    }
    const std::optional<client::Payload> content = content_of(allocation);
    if (entry.has_input || (content && !is_all_zeros(content->bytes()))) {
      // A fill would come after the inputs.
      const client::Payload payload = content ? *content : client::Payload(std::string(allocation.bytes, '\0'));
      packer_.add_input(address, payload);
      reach_from(payload.bytes(), alignof(void*));
    } else {
      v1::GraphNode& fill = *fills.add_nodes() = client::fill_node(address, allocation.bytes, {'\0'});
      fill.set_id(fills.nodes_size());
    }
  }
  return fills;
}

}  // namespace sycl::detail

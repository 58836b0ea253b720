#include <algorithm>
#include <atomic>
#include <cstring>
#include <unordered_map>

#include "client/cpp/sycl/buffer_state.hpp"

namespace sycl::detail {
namespace {

BufferState& state_of(BufferStorage& storage) { return static_cast<BufferState&>(storage); }

/// The handles of placeholder accessors to live buffers.
struct Placeholders {
  std::atomic<bool> any = false;
  std::mutex mutex;
  std::unordered_map<std::uintptr_t, const BufferStorage*> buffers;
  std::unordered_multimap<const BufferStorage*, std::uintptr_t> handles;

  void forget(const BufferStorage* storage) {
    if (any) {
      const std::lock_guard lock(mutex);
      for (auto [entry, end] = handles.equal_range(storage); entry != end; ++entry) {
        buffers.erase(entry->second);
      }
      handles.erase(storage);
    }
  }
};

Placeholders& placeholders() {
  static auto* const known = new Placeholders;
  return *known;
}

size_t checked_bytes(const Extent& extent, size_t element_bytes) {
  size_t bytes = element_bytes;
  for (const size_t factor : extent.values) {
    if (__builtin_mul_overflow(bytes, factor, &bytes)) {
      fail(errc::memory_allocation, "the buffer's size in bytes does not fit in 64 bits");
    }
  }
  return bytes;
}

bool is_inside(const Extent& whole, const Extent& offset, const Extent& box) {
  return std::ranges::all_of(std::array{0, 1, 2},
                             [&](int i) { return box[i] <= whole[i] && offset[i] <= whole[i] - box[i]; });
}

/// Holds a gate open for as long as a host accessor lives.
struct HostAccess {
  ~HostAccess() {
    job().close_gate(gate);
    if (shared_copy) {
      job().wait(*shared_copy);
    }
  }

  std::shared_ptr<BufferState> buffer;
  client::Gate gate;
  client::EventPtr shared_copy = nullptr;
};

class SubBuffer : public FinalData {
 public:
  explicit SubBuffer(const BufferUse& box) : box_(box), need_(box) {}
  SubBuffer(const SubBuffer&) = delete;

  ~SubBuffer() {
    if (!is_enabled || (pointer == nullptr && !consumer) || need_.bytes.size() == 0) {
      return;
    }
    try {
      const std::shared_ptr<void> access = begin_host_access(box_);
      const std::byte* const content = need_.buffer->host_copy + need_.bytes.begin;
      if (consumer) {
        consumer(content);
      } else {
        std::memmove(pointer, content, need_.bytes.size());
      }
    } catch (const std::exception& error) {
      report(std::string("a sub-buffer was not written back: ") + error.what());
    }
  }

 private:
  BufferUse box_;
  Requirement need_;
};

}  // namespace

size_t spanned_bytes(const BufferUse& use) {
  if (use.box.size() == 0) {
    return 0;
  }
  return (((use.box[2] - 1) * use.whole[1] + use.box[1] - 1) * use.whole[0] + use.box[0]) * use.element_bytes;
}

bool is_contiguous(const BufferUse& use) { return spanned_bytes(use) == use.box.size() * use.element_bytes; }

Requirement::Requirement(const BufferUse& use)
    : buffer(state_of(*use.storage).shared_from_this()),
      bytes{static_cast<size_t>(use.first - buffer->address), use.first - buffer->address + spanned_bytes(use)},
      mode(!use.writes                          ? v1::ACCESS_MODE_READ
           : use.discards && is_contiguous(use) ? v1::ACCESS_MODE_DISCARD_WRITE
                                                : v1::ACCESS_MODE_READ_WRITE) {}

client::Access Requirement::access() const { return {buffer->address + bytes.begin, bytes.size(), mode}; }

std::mutex& submission_mutex() {
  static std::mutex mutex;
  return mutex;
}

BufferState::BufferState(size_t bytes, InitialData initial, const property_list& properties)
    : whole_{0, bytes}, initial_(std::move(initial)) {
  if (properties.has_property<property::buffer::use_mutex>() && initial_.bytes != nullptr && bytes > 0) {
    auto* const data = static_cast<std::byte*>(const_cast<void*>(initial_.bytes));
    std::mutex* const mutex = properties.get_property<property::buffer::use_mutex>().get_mutex_ptr();
    if (initial_.write_back) {
      shared_mutex_ = mutex;
      shared_data_ = data;
      initial_.bytes = nullptr;
    } else {
      const std::lock_guard lock(*mutex);
      const auto copy = std::make_shared<const std::vector<std::byte>>(data, data + bytes);
      initial_ = {copy->data(), false, copy};
    }
  }
  address = static_cast<std::byte*>(job().allocate(std::max<size_t>(bytes, 1), v1::MEMORY_KIND_BUFFER));
  if (initial_.write_back) {
    final_data.pointer = const_cast<void*>(initial_.bytes);
  }
}

BufferState::~BufferState() {
  placeholders().forget(this);
  try {
    if (whole_.size() > 0) {
      write_final_data();
    }
    job().release(address);
  } catch (const std::exception& error) {
    report(std::string("while a buffer was destroyed: ") + error.what());
  }
}

void BufferState::write_final_data() {
  const auto& [final_pointer, final_consumer, write_back] = final_data;
  if (write_back && (final_consumer || (final_pointer != nullptr && final_pointer != shared_data_))) {
    take_shared_data();
  }
  const bool is_wanted =
      write_back && (is_written_ || initial_.bytes != nullptr) &&
      (shared_data_ == nullptr || final_pointer != shared_data_) &&
      (final_consumer || (final_pointer != nullptr && (is_written_ || final_pointer != initial_.bytes)));
  client::EventPtr content;
  if (is_wanted) {
    send_initial_data(false);
    content = final_consumer || final_pointer == host_copy ? update_host_copy(whole_, false)
                                                           : download(final_pointer, whole_);
  } else if (initial_.bytes == nullptr && host_copy == nullptr) {
    return;
  }

  // Commands that only read must end too, and a host task may have failed after the last download.
  const client::Access everything{address, whole_.size(), v1::ACCESS_MODE_READ_WRITE};
  const client::EventPtr idle = job().marker({.accesses = {&everything, 1}});
  job().wait(*idle);
  if (content) {
    job().wait(*content);
  }
  if (const auto& failure = (content && content->failure() ? content : idle)->failure(); is_wanted && failure) {
    report(std::string("a buffer was not written back: ") + failure->what());
  } else if (is_wanted && final_consumer) {
    final_consumer(host_copy);
  }
}

void BufferState::send_initial_data(bool is_overwritten) {
  if (!std::exchange(initial_data_is_sent_, true) && initial_.bytes != nullptr && !is_overwritten) {
    const client::Access access{address, whole_.size(), v1::ACCESS_MODE_DISCARD_WRITE};
    job().copy({.accesses = {&access, 1}}, {address, initial_.bytes, whole_.size()});
  }
}

client::EventPtr BufferState::download(void* destination, ByteRange bytes) const {
  const client::Access access{address + bytes.begin, bytes.size(), v1::ACCESS_MODE_READ};
  return job().copy({.accesses = {&access, 1}}, {destination, access.address, access.bytes});
}

void BufferState::make_host_copy() {
  // Memory that is to get the final content anyway can serve until then.
  if (final_data.is_enabled && final_data.pointer != nullptr && final_data.pointer == initial_.bytes) {
    host_copy = static_cast<std::byte*>(final_data.pointer);
  } else {
    own_host_copy_.reset(new (std::nothrow) HostBlock[whole_.size() / sizeof(HostBlock) + 1]);
    if (!own_host_copy_) {
      fail(errc::memory_allocation, "the program has no memory left for the host's copy of a buffer");
    }
    host_copy = reinterpret_cast<std::byte*>(own_host_copy_.get());
  }
  if (!is_written_) {
    if (initial_.bytes != nullptr && initial_.bytes != host_copy) {
      std::memcpy(host_copy, initial_.bytes, whole_.size());
    }
    current_ = whole_;
  }
}

client::EventPtr BufferState::update_host_copy(ByteRange bytes, bool is_overwritten) {
  if (host_copy == nullptr) {
    make_host_copy();
  }
  if (is_overwritten || !current_.contains(bytes)) {
    arrival_ = is_overwritten ? nullptr : download(host_copy + bytes.begin, bytes);
    current_ = bytes;
  }
  return arrival_;
}

void BufferState::before_device_use(const Requirement& need) {
  ++uses;
  open_for_writing.token.reset();
  send_initial_data(need.mode == v1::ACCESS_MODE_DISCARD_WRITE && need.bytes == whole_);
  if (need.mode != v1::ACCESS_MODE_READ) {
    is_written_ = true;
    if (current_.overlaps(need.bytes)) {
      current_ = {};
    }
  }
}

client::EventPtr BufferState::before_host_use(const Requirement& need) {
  ++uses;
  open_for_writing.token.reset();
  const bool discards = need.mode == v1::ACCESS_MODE_DISCARD_WRITE;
  send_initial_data(discards && need.bytes == whole_);
  return update_host_copy(need.bytes, discards);
}

void BufferState::after_host_use(const Requirement& need, const client::EventPtr& gate) {
  if (need.mode != v1::ACCESS_MODE_READ) {
    is_written_ = true;
    const client::Access access{address + need.bytes.begin, need.bytes.size(), v1::ACCESS_MODE_DISCARD_WRITE};
    job().copy({.after = {&gate, 1}, .accesses = {&access, 1}},
               {address + need.bytes.begin, host_copy + need.bytes.begin, access.bytes});
  }
}

std::shared_ptr<void> BufferState::open_access_around(ByteRange bytes) const {
  const std::lock_guard lock(submission_mutex());
  const bool is_shareable =
      open_for_writing.thread == std::this_thread::get_id() && open_for_writing.bytes.contains(bytes);
  return is_shareable ? open_for_writing.token.lock() : nullptr;
}

client::EventPtr BufferState::copy_shared_data(const Requirement& need, client::Queue* queue, client::EventPtr after) {
  const std::lock_guard lock(submission_mutex());
  const auto open = open_for_writing;
  std::vector<client::EventPtr> earlier{before_host_use(need), std::move(after)};
  std::erase(earlier, nullptr);
  const bool takes = need.mode != v1::ACCESS_MODE_READ;
  const client::Access access{address, whole_.size(), need.mode};
  client::EventPtr gate = job().host_task({.queue = queue, .after = earlier, .accesses = {&access, 1}},
                                          [mutex = shared_mutex_, to = takes ? host_copy : shared_data_,
                                           from = takes ? shared_data_ : host_copy, bytes = whole_.size()] {
                                            const std::lock_guard held(*mutex);
                                            std::memcpy(to, from, bytes);
                                          });
  after_host_use(need, gate);
  if (!takes) {
    open_for_writing = open;
  }
  return gate;
}

void BufferState::take_shared_data() {
  if (shared_data_ != nullptr) {
    copy_shared_data({nullptr, whole_, v1::ACCESS_MODE_DISCARD_WRITE}, nullptr, nullptr);
  }
}

client::EventPtr BufferState::give_shared_data(const Requirement& need, client::Queue* queue,
                                               const client::EventPtr& use) {
  if (shared_data_ == nullptr || need.mode == v1::ACCESS_MODE_READ) {
    return nullptr;
  }
  return copy_shared_data({nullptr, whole_, v1::ACCESS_MODE_READ}, queue, use);
}

std::shared_ptr<BufferStorage> make_buffer(const Extent& extent, size_t element_bytes, InitialData initial,
                                           const property_list& properties) {
  const size_t bytes = checked_bytes(extent, element_bytes);
  return translate_errors([&] { return std::make_shared<BufferState>(bytes, std::move(initial), properties); });
}

std::shared_ptr<FinalData> make_sub_buffer(BufferStorage& parent, size_t element_bytes, const Extent& whole,
                                           const Extent& offset, const Extent& extent) {
  if (!is_inside(whole, offset, extent)) {
    fail(errc::invalid, "the sub-buffer reaches outside its parent");
  }
  const size_t first = (offset[2] * whole[1] + offset[1]) * whole[0] + offset[0];
  const BufferUse box{&parent, parent.address + first * element_bytes, element_bytes, whole, extent};
  if (!is_contiguous(box)) {
    fail(errc::invalid, "the sub-buffer is not contiguous in its parent");
  }
  return std::make_shared<SubBuffer>(box);
}

void check_use(const BufferUse& use, const Extent& offset) {
  if (!is_inside(use.whole, offset, use.box)) {
    fail(errc::invalid, "the accessor's range and offset reach outside its buffer");
  }
  if (use.discards && !use.writes) {
    fail(errc::invalid, "a read-only accessor cannot have no_init");
  }
}

void note_placeholder(BufferStorage& storage, std::uintptr_t handle) {
  Placeholders& known = placeholders();
  const std::lock_guard lock(known.mutex);
  known.any = true;
  if (known.buffers.emplace(handle, &storage).second) {
    known.handles.emplace(&storage, handle);
  }
}

void check_placeholders(std::span<const std::byte> closure, std::span<const Requirement> requirements) {
  Placeholders& known = placeholders();
  if (!known.any) {
    return;
  }
  const std::lock_guard lock(known.mutex);
  for (std::uintptr_t word = 0; closure.size() >= sizeof word; closure = closure.subspan(sizeof word)) {
    std::memcpy(&word, closure.data(), sizeof word);
    const auto found = known.buffers.find(word);
    if (found != known.buffers.end() && std::ranges::none_of(requirements, [&](const Requirement& need) {
          return need.buffer.get() == found->second;
        })) {
      fail(errc::kernel_argument, "the kernel captures a placeholder accessor that handler::require was not given");
    }
  }
}

std::shared_ptr<void> begin_host_access(const BufferUse& use) {
  const Requirement need(use);
  BufferState& buffer = *need.buffer;
  if (need.bytes.size() == 0) {
    return need.buffer;
  }
  if (std::shared_ptr<void> shared = buffer.open_access_around(need.bytes)) {
    return shared;
  }

  std::shared_ptr<HostAccess> held;
  client::EventPtr arrival;
  translate_errors([&] {
    buffer.take_shared_data();
    {
      const std::lock_guard lock(submission_mutex());
      arrival = buffer.before_host_use(need);
      const client::Access access = need.access();
      held = std::make_shared<HostAccess>(
          need.buffer, job().gate({.after = {&arrival, arrival ? 1U : 0U}, .accesses = {&access, 1}}));
      buffer.after_host_use(need, held->gate.closed);
      if (use.writes) {
        buffer.open_for_writing = {held, std::this_thread::get_id(), need.bytes};
      }
    }
    held->shared_copy = buffer.give_shared_data(need, nullptr, held->gate.closed);
  });

  for (const client::EventPtr& step : {arrival, held->gate.opened}) {
    if (step) {
      job().wait(*step);
      if (step->failure()) {
        throw to_exception(*step->failure());
      }
    }
  }
  return held;
}

}  // namespace sycl::detail

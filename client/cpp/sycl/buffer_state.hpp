// A buffer is an allocation on the server, which holds the true content, and a copy in the client for host accessors
// and host tasks. The server orders commands by the ranges they declare; all that is decided here is when bytes must
// travel between the two.
#pragma once

#include <cstdlib>
#include <mutex>
#include <sycl/accessor.hpp>
#include <thread>

#include "client/cpp/sycl/runtime.hpp"

namespace sycl::detail {

class BufferState;

/// Offsets into a buffer.
struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }
  [[nodiscard]] bool contains(const ByteRange& other) const { return begin <= other.begin && other.end <= end; }
  [[nodiscard]] bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const ByteRange&) const = default;
};

/// From the first byte of a box to its last.
size_t spanned_bytes(const BufferUse& use);
/// Whether the box has no gaps.
bool is_contiguous(const BufferUse& use);

/// What a command needs of a buffer.
struct Requirement {
  explicit Requirement(const BufferUse& use);
  Requirement(std::shared_ptr<BufferState> needed, ByteRange range, v1::AccessMode how)
      : buffer(std::move(needed)), bytes(range), mode(how) {}
  [[nodiscard]] client::Access access() const;
  bool operator==(const Requirement&) const = default;

  std::shared_ptr<BufferState> buffer;
  ByteRange bytes;
  v1::AccessMode mode;
};

/// Held from a command's first `before_` call until its last node is submitted, so that buffers and the server agree on
/// the order of commands.
std::mutex& submission_mutex();

/// Throws if a closure holds a placeholder accessor whose buffer is not among the requirements.
void check_placeholders(std::span<const std::byte> closure, std::span<const Requirement> requirements);

class BufferState : public BufferStorage, public std::enable_shared_from_this<BufferState> {
 public:
  BufferState(size_t bytes, InitialData initial, const property_list& properties);
  /// Writes back and waits, if the program's own memory is involved.
  ~BufferState();

  void before_device_use(const Requirement& need);
  /// Brings the host copy up to date. Returns what the host's gate must follow, or null.
  client::EventPtr before_host_use(const Requirement& need);
  /// Sends what the host wrote, once the gate has closed.
  void after_host_use(const Requirement& need, const client::EventPtr& gate);

  // With use_mutex, the program may read and change its memory whenever it holds the mutex. These copy that memory in
  // before a use and out after one that writes, each under the mutex. They do nothing for any other buffer.
  void take_shared_data();
  /// Returns the copy, or null.
  client::EventPtr give_shared_data(const Requirement& need, client::Queue* queue, const client::EventPtr& use);

  [[nodiscard]] size_t size() const { return whole_.size(); }
  /// Its content, if that is still its initial data in the program's memory; empty if it was given none.
  [[nodiscard]] std::optional<std::string_view> unsent_content() const {
    const std::string_view initial(static_cast<const char*>(initial_.bytes), initial_.bytes != nullptr ? size() : 0);
    return is_written_ || initial_data_is_sent_ || shared_mutex_ != nullptr ? std::nullopt : std::optional(initial);
  }

  /// Counts the `before_` calls.
  std::uint64_t uses = 0;

  /// The host access that no command has followed yet. Its thread may share it, where a second would wait for ever.
  struct {
    std::weak_ptr<void> token;
    std::thread::id thread;
    ByteRange bytes;
  } open_for_writing;
  /// Its token, if this thread may share it for `bytes`.
  std::shared_ptr<void> open_access_around(ByteRange bytes) const;

 private:
  void send_initial_data(bool is_overwritten);
  client::EventPtr download(void* destination, ByteRange bytes) const;
  client::EventPtr update_host_copy(ByteRange bytes, bool is_overwritten);
  void make_host_copy();
  void write_final_data();
  client::EventPtr copy_shared_data(const Requirement& need, client::Queue* queue, client::EventPtr after);

  const ByteRange whole_;
  InitialData initial_;
  std::mutex* shared_mutex_ = nullptr;
  std::byte* shared_data_ = nullptr;
  bool initial_data_is_sent_ = false;
  bool is_written_ = false;
  struct alignas(128) HostBlock {
    std::array<std::byte, 128> bytes;
  };
  std::unique_ptr<HostBlock[]> own_host_copy_;
  /// The part of the host copy that will be current once `arrival_` has ended.
  ByteRange current_;
  client::EventPtr arrival_;
};

}  // namespace sycl::detail

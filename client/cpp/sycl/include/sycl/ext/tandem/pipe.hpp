// Bounded queues between kernels, for stages that produce a varying number of items. See docs/pipes.md.
#pragma once

#include <cstdint>
#include <sycl/sycl.hpp>

#define SYCL_EXT_TANDEM_PIPES 1

// The device library's. A reservation with all bits set was refused.
extern "C" {
SYCL_EXTERNAL std::uint32_t __tandem_pipe_reserve_write(void* pipe, std::uint32_t count, std::uint32_t packet_bytes);
SYCL_EXTERNAL std::uint32_t __tandem_pipe_reserve_read(void* pipe, std::uint32_t count, std::uint32_t packet_bytes);
SYCL_EXTERNAL void* __tandem_pipe_packet(void* pipe, std::uint32_t reservation, std::uint32_t index,
                                         std::uint32_t packet_bytes);
SYCL_EXTERNAL std::uint32_t __tandem_pipe_size(void* pipe);
SYCL_EXTERNAL std::uint32_t __tandem_pipe_capacity(void* pipe);
}

namespace sycl::detail {

/// Throws unless the capacity is 1 to 2^31.
buffer<std::byte> make_pipe(size_t packet_bytes, size_t capacity);
/// Throws if the command group has an end of the pipe already.
accessor<std::byte> take_pipe_end(buffer<std::byte> memory, handler& group);

/// Consecutive packets, which `T` is const for if they are to be read.
template <typename T>
class PipeReservation {
 public:
  PipeReservation(void* pipe, std::uint32_t first) : pipe_(pipe), first_(first) {}

  /// False if the pipe had no room for them all, or did not hold as many.
  explicit operator bool() const { return first_ != UINT32_MAX; }
  T& operator[](std::uint32_t index) const {
    return *static_cast<T*>(__tandem_pipe_packet(pipe_, first_, index, sizeof(T)));
  }

 private:
  void* pipe_;
  std::uint32_t first_;
};

template <typename T>
class PipeEnd {
 public:
  using reservation = PipeReservation<T>;

  /// All or nothing. A reservation lasts until the kernel ends, which commits it.
  reservation reserve(std::uint32_t count) const { return {memory(), claim(count)}; }
  /// One reservation for a work-group, all of whose work-items call this with the same count.
  template <int Dimensions>
  reservation reserve(const group<Dimensions>& together, std::uint32_t count) const {
    return {memory(), group_broadcast(together, together.leader() ? claim(count) : 0)};
  }

  /// Other work-items may change it at any moment.
  std::uint32_t size() const { return __tandem_pipe_size(memory()); }
  std::uint32_t capacity() const { return __tandem_pipe_capacity(memory()); }

 protected:
  PipeEnd(const buffer<std::byte>& memory, handler& group) : memory_(take_pipe_end(memory, group)) {}

 private:
  void* memory() const { return &memory_[0]; }
  std::uint32_t claim(std::uint32_t count) const {
    return std::is_const_v<T> ? __tandem_pipe_reserve_read(memory(), count, sizeof(T))
                              : __tandem_pipe_reserve_write(memory(), count, sizeof(T));
  }

  accessor<std::byte> memory_;
};

}  // namespace sycl::detail

namespace sycl::ext::tandem {

template <typename T>
class pipe_reader;

/// Like a buffer, it belongs to no device, its copies share one content, and the commands that use it run in the order
/// of submission.
template <typename T>
class pipe {
  static_assert(is_device_copyable_v<T> && alignof(T) <= 128, "a packet is device-copyable and aligned to at most 128");

 public:
  explicit pipe(size_t capacity) : memory_(sycl::detail::make_pipe(sizeof(T), capacity)), capacity_(capacity) {}

  size_t capacity() const { return capacity_; }

  /// As the command group's action, stores in USM how many packets the pipe holds, and how many more it has room for.
  /// A later launch can take its size or its condition from there. Either pointer may be null.
  void measure(handler& group, std::uint32_t* size, std::uint32_t* room = nullptr) const {
    const pipe_reader<T> end(*this, group);
    group.single_task([=] {
      if (size != nullptr) {
        *size = end.size();
      }
      if (room != nullptr) {
        *room = end.capacity() - end.size();
      }
    });
  }

  /// For the implementation.
  const buffer<std::byte>& memory() const { return memory_; }

 private:
  buffer<std::byte> memory_;
  size_t capacity_;
};

/// The end that a kernel writes to. Like an accessor, it is made in a command group, and captured by value.
template <typename T>
class pipe_writer : public sycl::detail::PipeEnd<T> {
 public:
  pipe_writer(const pipe<T>& target, handler& group) : sycl::detail::PipeEnd<T>(target.memory(), group) {}

  /// False if the pipe is full.
  bool write(const T& value) const {
    const auto place = this->reserve(1);
    if (place) {
      place[0] = value;
    }
    return static_cast<bool>(place);
  }
};

/// The end that a kernel reads from.
template <typename T>
class pipe_reader : public sycl::detail::PipeEnd<const T> {
 public:
  pipe_reader(const pipe<T>& source, handler& group) : sycl::detail::PipeEnd<const T>(source.memory(), group) {}

  /// False, leaving `value` alone, if the pipe is empty.
  bool read(T& value) const {
    const auto place = this->reserve(1);
    if (place) {
      value = place[0];
    }
    return static_cast<bool>(place);
  }
};

}  // namespace sycl::ext::tandem

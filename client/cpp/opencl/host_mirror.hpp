// The program's own memory behind a CL_MEM_USE_HOST_PTR buffer.
//
// Kernels run in another process, so they work on a copy. The standard allows that, and has programs map the buffer to
// see or change it. Programs written for a CPU device often just use the memory. For their sake the copy is taken only
// when a command first uses the buffer, and what commands write comes back whenever the program has waited for them.
// Once a program maps, reads or writes the buffer it is taken to follow the standard, and the writing back stops.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "client/cpp/core/job.hpp"

namespace tandem::opencl {

/// Thread-safe.
class HostMirror : public std::enable_shared_from_this<HostMirror> {
 public:
  HostMirror(void* host, void* device, std::size_t bytes);

  /// Call before submitting any command that uses the buffer. Waits if it has to upload.
  void before_use();
  void written_by(const client::EventPtr& node);
  /// From now on only the program's own commands move data, once the first copy is taken.
  void leave_to_program();
  void unmapped_by(const client::EventPtr& node);
  /// The buffer is gone, and the program may free its memory.
  void detach();

  /// Call whenever the program learns that a command has ended. Waits for the buffers whose writers have all ended.
  static void write_back_all() {
    if (any_watched_.load(std::memory_order_acquire)) {
      write_back_watched();
    }
  }

 private:
  static void write_back_watched();
  /// These need the lock that all mirrors share.
  void watch();
  bool settle();

  static inline std::atomic<bool> any_watched_ = false;

  void* const host_;
  void* const device_;
  const std::size_t bytes_;

  bool uploaded_ = false;
  bool automatic_;
  bool watched_ = false;
  std::deque<client::EventPtr> writers_;
  client::EventPtr last_unmap_;
};

}  // namespace tandem::opencl

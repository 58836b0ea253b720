#include "client/cpp/opencl/host_mirror.hpp"

#include <algorithm>

#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/opencl/buffer.hpp"
#include "client/cpp/opencl/event.hpp"

namespace tandem::opencl {
namespace {

enum class Policy { write_back, mirror, strict };

Policy policy() {
  static const auto chosen =
      static_cast<Policy>(read_setting("TANDEM_HOST_POINTERS", {"write-back", "mirror", "strict"}));
  return chosen;
}

/// Held during copies too, so that no thread's wait returns while another is still writing its results back. These
/// copies are in no queue, so nothing that the program does can hold them up.
std::mutex mutex;

/// The mirrors that have something to do at the next wait. Never destroyed.
std::vector<std::shared_ptr<HostMirror>>& watched_mirrors() {
  static auto& mirrors = *new std::vector<std::shared_ptr<HostMirror>>();
  return mirrors;
}

}  // namespace

// A constant table may be passed to a kernel that could write it and never does.
HostMirror::HostMirror(void* host, void* device, std::size_t bytes)
    : host_(host),
      device_(device),
      bytes_(bytes),
      automatic_(policy() != Policy::strict && !client::platform::is_read_only(host)) {}

void HostMirror::before_use() {
  const std::scoped_lock lock(mutex);
  if (!std::exchange(uploaded_, true)) {
    copy_now(device_, host_, bytes_);
    if (automatic_ && policy() == Policy::mirror) {
      watch();
    }
  }
}

void HostMirror::written_by(const client::EventPtr& node) {
  const std::scoped_lock lock(mutex);
  if (automatic_) {
    while (!writers_.empty() && writers_.front()->ended()) {
      writers_.pop_front();
    }
    writers_.push_back(node);
    watch();
  }
}

void HostMirror::leave_to_program() {
  const std::scoped_lock lock(mutex);
  automatic_ = false;
  writers_.clear();
}

void HostMirror::unmapped_by(const client::EventPtr& node) {
  const std::scoped_lock lock(mutex);
  last_unmap_ = node;
}

void HostMirror::detach() {
  std::unique_lock lock(mutex);
  automatic_ = false;
  uploaded_ = true;
  const client::EventPtr unmap = std::move(last_unmap_);
  lock.unlock();
  // Where unmapping copies nothing, programs get away with freeing the memory without waiting for it.
  if (unmap && !Event::any_user_event_pending()) {
    job().wait(*unmap);
  }
}

void HostMirror::watch() {
  if (!std::exchange(watched_, true)) {
    watched_mirrors().push_back(shared_from_this());
    any_watched_ = true;
  }
}

/// False if it has to be looked at again after the next wait.
bool HostMirror::settle() {
  if (automatic_) {
    if (!std::ranges::all_of(writers_, &client::Event::ended)) {
      return false;
    }
    if (!writers_.empty()) {
      copy_now(host_, device_, bytes_);
    }
    uploaded_ = policy() != Policy::mirror;
  }
  writers_.clear();
  watched_ = false;
  return true;
}

void HostMirror::write_back_watched() {
  const std::scoped_lock lock(mutex);
  std::erase_if(watched_mirrors(), [](const auto& mirror) { return mirror->settle(); });
  any_watched_ = !watched_mirrors().empty();
}

}  // namespace tandem::opencl

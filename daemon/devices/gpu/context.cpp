#include "daemon/devices/gpu/context.hpp"

#include <algorithm>
#include <bit>

#include "wire/limits.hpp"

namespace tandem::daemon::gpu {

Context::Context(Driver& driver, int ordinal) : driver_(driver), ordinal_(ordinal), opened_(driver.open(ordinal)) {}

Context::~Context() {
  for (const auto& [bytes, memory] : spare_pinned_) {
    enter()->free_pinned(memory);
  }
  for (const auto& [host, bytes] : mapped_) {
    enter().unregister_host(host);
  }
  driver_.close(ordinal_);
}

Driver& Context::enter() const {
  driver_.make_current(opened_);
  return driver_;
}

std::shared_ptr<char> Context::pinned(std::size_t bytes) {
  bytes = std::bit_ceil(std::max(bytes, wire::page_bytes));
  void* memory = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (const auto spare = spare_pinned_.extract(bytes)) {
      memory = spare.mapped();
    }
  }
  if (memory == nullptr) {
    check(enter()->allocate_pinned(&memory, bytes, 0), "pin host memory");
  }
  return {static_cast<char*>(memory), [this, bytes](char* returned) {
            const std::lock_guard lock(mutex_);
            spare_pinned_.emplace(bytes, returned);
          }};
}

DeviceAddress Context::map_host(void* host, std::size_t bytes) {
  enter().register_host(host, bytes);
  DeviceAddress address = 0;
  if (const int result = driver_->get_host_address(&address, host, 0); result != status::success) {
    driver_.unregister_host(host);
    throw DriverError(result, "find host memory in the GPU");
  }
  const std::lock_guard lock(mutex_);
  mapped_.emplace(static_cast<char*>(host), bytes);
  return address;
}

void Context::unmap_host(void* host) {
  enter().unregister_host(host);
  const std::lock_guard lock(mutex_);
  mapped_.erase(static_cast<char*>(host));
}

bool Context::maps(const char* host, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto after = mapped_.upper_bound(host);
  return after != mapped_.begin() && host + bytes <= std::prev(after)->first + std::prev(after)->second;
}

Outcome outcome_of_exception() {
  try {
    throw;
  } catch (const DriverError& error) {
    return {error.status() == status::out_of_memory ? v1::ERROR_CODE_OUT_OF_MEMORY : v1::ERROR_CODE_DEVICE,
            error.what()};
  } catch (const OutOfDeviceMemory& error) {
    return {v1::ERROR_CODE_OUT_OF_MEMORY, error.what()};
  } catch (const std::exception& error) {
    return {v1::ERROR_CODE_DEVICE, error.what()};
  }
}

}  // namespace tandem::daemon::gpu

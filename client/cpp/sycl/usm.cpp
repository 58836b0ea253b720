#include <bit>
#include <mutex>
#include <sycl/usm.hpp>
#include <unordered_map>

#include "client/cpp/core/sharing.hpp"
#include "client/cpp/sycl/runtime.hpp"

namespace sycl {
namespace detail {
namespace {

/// What the program asked for, which the server has no need to know.
struct Request {
  usm::alloc kind;
  device owner;
};

struct Requests {
  std::mutex mutex;
  std::unordered_map<const void*, Request> by_address;
};

Requests& requests() {
  static auto* const live = new Requests;
  return *live;
}

std::optional<Request> find_request(const void* pointer) {
  const std::optional<client::Allocation> allocation = job().find_allocation(pointer);
  if (!allocation) {
    return std::nullopt;
  }
  const std::lock_guard lock(requests().mutex);
  const auto found = requests().by_address.find(allocation->address);
  return found == requests().by_address.end() ? std::nullopt : std::optional(found->second);
}

v1::MemoryKind memory_kind(usm::alloc kind, const device& owner) {
  if (kind == usm::alloc::shared) {
    return client::kind_of_shared_memory(job(), describe(owner));
  }
  return kind == usm::alloc::host ? client::kind_of_host_memory(job()) : v1::MEMORY_KIND_DEVICE;
}

}  // namespace

void* allocate(size_t alignment, size_t count, size_t element_bytes, const device& owner, usm::alloc kind) {
  if (kind == usm::alloc::unknown) {
    fail(errc::invalid, "usm::alloc::unknown is no kind of memory to allocate");
  }
  size_t bytes = 0;
  if (count == 0 || __builtin_mul_overflow(count, element_bytes, &bytes) || !std::has_single_bit(alignment)) {
    return nullptr;
  }
  try {
    void* const address = job().allocate(bytes, memory_kind(kind, owner), alignment);
    const std::lock_guard lock(requests().mutex);
    requests().by_address.emplace(address, Request{kind, owner});
    return address;
  } catch (const client::Error& error) {
    if (error.code() == v1::ERROR_CODE_OUT_OF_MEMORY) {
      return nullptr;
    }
    throw to_exception(error);
  }
}

void release(const void* pointer) {
  if (pointer == nullptr) {
    return;
  }
  if (const std::lock_guard lock(requests().mutex); requests().by_address.erase(pointer) == 0) {
    fail(errc::invalid, "sycl::free: the pointer is not the start of a live USM allocation");
  }
  translate_errors([&] { job().release(const_cast<void*>(pointer)); });
}

}  // namespace detail

usm::alloc get_pointer_type(const void* pointer, const context& /*scope*/) {
  const std::optional<detail::Request> request = detail::find_request(pointer);
  return request ? request->kind : usm::alloc::unknown;
}

device get_pointer_device(const void* pointer, const context& scope) {
  const std::optional<detail::Request> request = detail::find_request(pointer);
  if (!request) {
    detail::fail(errc::invalid, "get_pointer_device: the pointer is not in a USM allocation");
  }
  return request->kind == usm::alloc::host ? scope.get_devices().front() : request->owner;
}

}  // namespace sycl

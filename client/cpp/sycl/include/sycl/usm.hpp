// Unified shared memory. A pointer has one value in the program and on every device.
#pragma once

#include <sycl/queue.hpp>

namespace sycl {

namespace usm {
enum class alloc { host, device, shared, unknown };
}

namespace detail {

/// Null if there is no room. Throws errc::feature_not_supported for host and shared memory on a remote server.
void* allocate(size_t alignment, size_t count, size_t element_bytes, const device& owner, usm::alloc kind);
void release(const void* pointer);

}  // namespace detail

// Without a type, these count bytes.
template <typename T = void>
T* aligned_alloc(size_t alignment, size_t count, const device& owner, const context& scope, usm::alloc kind,
                 const property_list& /*properties*/ = {}) {
  detail::check_member(scope, owner);
  using Element = std::conditional_t<std::is_void_v<T>, char, T>;
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return static_cast<T*>(
      detail::allocate(alignment == 0 ? alignof(Element) : alignment, count, sizeof(Element), owner, kind));
}
template <typename T = void>
T* aligned_alloc(size_t alignment, size_t count, const queue& owner, usm::alloc kind,
                 const property_list& properties = {}) {
  return aligned_alloc<T>(alignment, count, owner.get_device(), owner.get_context(), kind, properties);
}
template <typename T = void>
T* malloc(size_t count, const device& owner, const context& scope, usm::alloc kind,
          const property_list& properties = {}) {
  return aligned_alloc<T>(0, count, owner, scope, kind, properties);
}
template <typename T = void>
T* malloc(size_t count, const queue& owner, usm::alloc kind, const property_list& properties = {}) {
  return aligned_alloc<T>(0, count, owner, kind, properties);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TANDEM_ALLOCATION_FUNCTIONS(kind)                                                                             \
  template <typename T = void>                                                                                        \
  T* aligned_alloc_##kind(size_t alignment, size_t count, const device& owner, const context& scope,                  \
                          const property_list& properties = {}) {                                                     \
    return aligned_alloc<T>(alignment, count, owner, scope, usm::alloc::kind, properties);                            \
  }                                                                                                                   \
  template <typename T = void>                                                                                        \
  T* aligned_alloc_##kind(size_t alignment, size_t count, const queue& owner, const property_list& properties = {}) { \
    return aligned_alloc<T>(alignment, count, owner, usm::alloc::kind, properties);                                   \
  }                                                                                                                   \
  template <typename T = void>                                                                                        \
  T* malloc_##kind(size_t count, const device& owner, const context& scope, const property_list& properties = {}) {   \
    return malloc<T>(count, owner, scope, usm::alloc::kind, properties);                                              \
  }                                                                                                                   \
  template <typename T = void>                                                                                        \
  T* malloc_##kind(size_t count, const queue& owner, const property_list& properties = {}) {                          \
    return malloc<T>(count, owner, usm::alloc::kind, properties);                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
TANDEM_ALLOCATION_FUNCTIONS(device)
TANDEM_ALLOCATION_FUNCTIONS(shared)
TANDEM_ALLOCATION_FUNCTIONS(host)
#undef TANDEM_ALLOCATION_FUNCTIONS

template <typename T = void>
T* aligned_alloc_host(size_t alignment, size_t count, const context& scope, const property_list& properties = {}) {
  return aligned_alloc_host<T>(alignment, count, scope.get_devices().front(), scope, properties);
}
template <typename T = void>
T* malloc_host(size_t count, const context& scope, const property_list& properties = {}) {
  return aligned_alloc_host<T>(0, count, scope, properties);
}

/// Commands already submitted may still use the memory.
inline void free(void* pointer, const context& /*scope*/) { detail::release(pointer); }
inline void free(void* pointer, const queue& /*owner*/) { detail::release(pointer); }

usm::alloc get_pointer_type(const void* pointer, const context& scope);
device get_pointer_device(const void* pointer, const context& scope);

template <typename T, usm::alloc Kind, size_t Alignment = 0>
class usm_allocator {
  static_assert(Kind == usm::alloc::host || Kind == usm::alloc::shared, "usm_allocator gives host or shared memory");

 public:
  using value_type = T;
  using propagate_on_container_copy_assignment = std::true_type;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  template <typename U>
  struct rebind {
    using other = usm_allocator<U, Kind, Alignment>;
  };

  usm_allocator(const context& scope, const device& owner, const property_list& /*properties*/ = {})
      : scope_(scope), owner_(owner) {}
  usm_allocator(const queue& owner, const property_list& properties = {})
      : usm_allocator(owner.get_context(), owner.get_device(), properties) {}
  template <typename U>
  usm_allocator(const usm_allocator<U, Kind, Alignment>& other) : scope_(other.scope_), owner_(other.owner_) {}
  // A container that was moved from keeps a working allocator.
  usm_allocator(const usm_allocator&) = default;
  usm_allocator& operator=(const usm_allocator&) = default;

  T* allocate(size_t count) {
    T* const memory = aligned_alloc<T>(Alignment, count, owner_, scope_, Kind);
    if (memory == nullptr && count > 0) {
      detail::fail(errc::memory_allocation, "usm_allocator: the job has no memory left");
    }
    return memory;
  }
  void deallocate(T* pointer, size_t /*count*/) { detail::release(pointer); }

  template <typename U, usm::alloc OtherKind, size_t OtherAlignment>
  bool operator==(const usm_allocator<U, OtherKind, OtherAlignment>& other) const {
    return Kind == OtherKind && Alignment == OtherAlignment && scope_ == other.scope_ && owner_ == other.owner_;
  }
  template <typename U, usm::alloc OtherKind, size_t OtherAlignment>
  bool operator!=(const usm_allocator<U, OtherKind, OtherAlignment>& other) const {
    return !(*this == other);
  }

 private:
  template <typename, usm::alloc, size_t>
  friend class usm_allocator;

  context scope_;
  device owner_;
};

}  // namespace sycl

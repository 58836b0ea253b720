#include <sys/uio.h>
#include <unistd.h>

#include "client/cpp/core/platform/platform.hpp"
#include "support/mapping.hpp"

namespace tandem::client::platform {

support::Pages reserve_addresses(void* address, std::size_t bytes) {
  return support::Mapping::reserve(address, bytes).into_pages();
}

bool map_zeros(void* address, std::size_t bytes) {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  return mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

void discard_pages(void* address, std::size_t bytes) { madvise(address, bytes, MADV_DONTNEED); }

void map_heap(void* address, std::size_t bytes, int heap, std::size_t offset) {
  support::Mapping::share_at(address, bytes, heap, static_cast<off_t>(offset));
  madvise(address, bytes, MADV_DONTDUMP);
}

bool is_read_only(void* address) {
  // Linux copies a byte onto itself.
  const iovec byte{address, 1};
  return process_vm_readv(getpid(), &byte, 1, &byte, 1, 0) < 0 && errno == EFAULT;
}

}  // namespace tandem::client::platform

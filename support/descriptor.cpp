#include "support/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "support/error.hpp"

namespace tandem::support {

Descriptor sealed_memory(const char* name, std::size_t bytes) {
  Descriptor memory(check_errno(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot create shared memory"));
  check_errno(ftruncate(memory.get(), static_cast<off_t>(bytes)), "cannot size shared memory");
  check_errno(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "cannot seal shared memory");
  return memory;
}

}  // namespace tandem::support

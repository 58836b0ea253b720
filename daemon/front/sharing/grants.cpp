#include "daemon/front/sharing/grants.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>

#include "support/error.hpp"

namespace tandem::daemon {

Grant grant_for_job(const Config& config) {
  // One set holds 1024 processors, and Linux can have 8192.
  std::array<cpu_set_t, 8> mask{};
  support::check_errno(sched_getaffinity(getpid(), sizeof mask, mask.data()), "cannot list the daemon's processors");
  Grant grant;
  for (unsigned processor = 0; processor < mask.size() * CPU_SETSIZE; ++processor) {
    if (CPU_ISSET_S(processor, sizeof mask, mask.data())) {
      grant.add_processors(processor);
    }
  }
  grant.set_memory_bytes(config.job_memory_bytes);
  return grant;
}

}  // namespace tandem::daemon

// Affinity masks, as the operating system's numbers of the processors.
#pragma once

#include <sched.h>

#include <array>
#include <cstdint>
#include <vector>

#include "support/error.hpp"

namespace tandem::support {

inline constexpr std::uint32_t most_processors = 8192;
using ProcessorMask = std::array<cpu_set_t, most_processors / CPU_SETSIZE>;

/// Those on which a process may run, or by default the calling thread, in order. None if the process has ended.
inline std::vector<std::uint32_t> processors_of(pid_t process = 0) {
  ProcessorMask mask{};
  if (sched_getaffinity(process, sizeof mask, mask.data()) != 0 && errno != ESRCH) {
    check_errno(-1, "cannot list a process's processors");
  }
  std::vector<std::uint32_t> processors;
  for (std::uint32_t processor = 0; processor < most_processors; ++processor) {
    if (CPU_ISSET_S(processor, sizeof mask, mask.data())) {
      processors.push_back(processor);
    }
  }
  return processors;
}

/// Binds the calling thread, and what it starts from now on, to those of `processors` that its cpuset has.
inline void run_on(const std::vector<std::uint32_t>& processors) {
  ProcessorMask mask{};
  for (const std::uint32_t processor : processors) {
    CPU_SET_S(processor, sizeof mask, mask.data());
  }
  check_errno(sched_setaffinity(0, sizeof mask, mask.data()), "cannot choose processors");
}

}  // namespace tandem::support

#include "tests/harness/machine.hpp"

#include <unistd.h>

#include "tests/harness/process.hpp"

namespace tandem::test {

bool can_confine() {
  static const bool answer = run({"bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc",
                                  "--dev", "/dev", "true"})
                                 .status == 0;
  return answer;
}

bool offers_cgroups() { return access("/sys/fs/cgroup/memory", W_OK) == 0 && access("/sys/fs/cgroup/pids", W_OK) == 0; }

}  // namespace tandem::test

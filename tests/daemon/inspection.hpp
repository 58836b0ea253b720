// What can be seen of a running daemon from outside.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/harness/daemon.hpp"
#include "tests/harness/machine.hpp"
#include "tests/harness/process_tree.hpp"

namespace tandem::test {

/// Waits until a descendant of the daemon runs the program, such as "tandem-executor".
pid_t await_process(const Daemon& daemon, const std::string& program);
/// How many descriptors and mappings of jobs' shared memory the process has.
std::size_t shared_memory_held(pid_t process);
/// Whether no shared memory is left, and no workers but the one pair that is kept ready for a user's next job.
bool holds_no_job(const Daemon& daemon);

/// The body of /metrics.
std::string scrape(const Daemon& daemon);
/// The value of a series, such as `tandem_jobs{state="idle"}`. Throws if there is none.
double metric(const Daemon& daemon, const std::string& series);

}  // namespace tandem::test

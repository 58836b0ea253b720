// Uses the process's job at awkward moments: it leaves work unfinished at exit, forks a child that exits normally, and
// submits more from the destructor of an object that is older than the job.
#include <sys/wait.h>

#include <cstdio>
#include <thread>

#include "client/cpp/core/job.hpp"

namespace {

using namespace tandem;

struct OlderThanTheJob {
  ~OlderThanTheJob() {
    if (memory == nullptr) {
      return;
    }
    const auto job = client::Job::shared();
    int value = 0;
    const auto download = job->copy({}, {.destination = &value, .source = memory, .row_bytes = sizeof value});
    job->wait(*download);
    std::printf("destructor: %s\n", download->failure() ? "failed" : std::to_string(value).c_str());
    job->release(memory);
    job->host_task({}, [] { std::puts("last task"); });
  }

  void* memory = nullptr;
} older;

}  // namespace

// gRPC's own threads leave their arguments and OpenSSL's state behind in a process that forks or exits.
// NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer looks for these names.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:ThreadPool::StartThread\nleak:gpr_malloc\nleak:CRYPTO_zalloc\n";
}
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
// NOLINTEND(bugprone-reserved-identifier)

int main() try {
  // LeakSanitizer takes what the parent's threads held for leaks of the child, and ends it without flushing its output.
  setlinebuf(stdout);
  const auto job = client::Job::shared();
  const auto queue = job->make_queue({.in_order = true});
  older.memory = job->allocate(sizeof(int), v1::MEMORY_KIND_DEVICE);
  if (fork() == 0) {
    return 0;
  }
  wait(nullptr);

  static const int value = 42;
  job->host_task({.queue = queue.get()}, [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::puts("unawaited task");
  });
  job->copy({.queue = queue.get()}, {.destination = older.memory, .source = &value, .row_bytes = sizeof value});
  return 0;
} catch (const client::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

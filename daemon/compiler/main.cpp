// tandem-compiler: one job's compiler, which serves its executor on descriptor 3.
//
// Loading LLVM takes longer than all the rest of a job's start, so this program only reads the cache. At the first miss
// it turns into tandem-compiler-llvm, with that request as its standard input.
#include <sys/mman.h>

#include "daemon/compiler/command_line.hpp"
#include "daemon/worker/status_page.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

void make_standard_input(const kernels::CompileRequest& request) {
  const std::string action = "cannot pass a request on";
  const support::Descriptor file(support::check_errno(memfd_create("request", 0), action));
  support::check_errno(request.SerializeToFileDescriptor(file.get()) ? dup2(file.get(), STDIN_FILENO) : -1, action);
}

}  // namespace
}  // namespace tandem::daemon

int main(int count, char** arguments) {
  namespace daemon = tandem::daemon;
  return daemon::run_compiler_program(count, arguments, [&](daemon::CompilerSettings settings) {
    settings.program = tandem::support::installation_root() / "libexec/tandem-compiler-llvm";
    if (const auto missed = daemon::serve_from_cache(daemon::worker_socket, settings)) {
      daemon::make_standard_input(*missed);
      tandem::support::check_errno(execv(settings.program.c_str(), arguments),
                                   "cannot start " + settings.program.string());
    }
  });
}

// tandem-compiler-llvm: what tandem-compiler turns into once something must be compiled.
#include <llvm/Support/Threading.h>

#include "daemon/compiler/command_line.hpp"
#include "daemon/worker/status_page.hpp"
#include "kernels/compile.hpp"
#include "support/error.hpp"

namespace tandem::daemon {
namespace {

kernels::CompileRequest take_standard_input() {
  kernels::CompileRequest request;
  support::check_errno(lseek(STDIN_FILENO, 0, SEEK_SET), "cannot read the first request");
  if (!request.ParseFromFileDescriptor(STDIN_FILENO)) {
    throw std::runtime_error("the first request is malformed");
  }
  support::check_errno(ftruncate(STDIN_FILENO, 0), "cannot free the first request");
  return request;
}

}  // namespace
}  // namespace tandem::daemon

int main(int count, char** arguments) {
  namespace daemon = tandem::daemon;
  return daemon::run_compiler_program(count, arguments, [](daemon::CompilerSettings settings) {
    settings.parallelism = llvm::hardware_concurrency().compute_thread_count();
    daemon::serve_compiler(daemon::worker_socket, tandem::kernels::compile, settings, daemon::take_standard_input());
  });
}

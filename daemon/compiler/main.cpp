// tandem-compiler CACHE_DIR: one job's compiler, which serves its executor on descriptor 3.
#include <fmt/core.h>
#include <llvm/Support/Threading.h>

#include <exception>

#include "daemon/compiler/server.hpp"
#include "kernels/compile.hpp"

int main(int count, char** arguments) {
  if (count != 2) {
    fmt::print(stderr,
               "usage: tandem-compiler CACHE_DIR\ntandemd starts this program, with a socket on descriptor 3.\n");
    return 2;
  }
  constexpr int executor_socket = 3;
  tandem::daemon::CompilerSettings settings;
  settings.cache_folder = arguments[1];
  settings.parallelism = llvm::hardware_concurrency().compute_thread_count();
  try {
    tandem::daemon::serve_compiler(executor_socket, tandem::kernels::compile, settings);
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem-compiler: {}\n", error.what());
    return 1;
  }
}

// tandem-compiler CACHE_DIR [CACHE_BYTES SECONDS MEMORY_BYTES]: one job's compiler, which serves its executor on
// descriptor 3. The last two limit one compile. 0 keeps a default.
#include <fmt/core.h>
#include <llvm/Support/Threading.h>

#include <exception>

#include "daemon/compiler/server.hpp"
#include "kernels/compile.hpp"

int main(int count, char** arguments) {
  if (count != 2 && count != 5) {
    fmt::print(stderr,
               "usage: tandem-compiler CACHE_DIR [CACHE_BYTES SECONDS MEMORY_BYTES]\n"
               "tandemd starts this program, with a socket on descriptor 3.\n");
    return 2;
  }
  constexpr int executor_socket = 3;
  tandem::daemon::CompilerSettings settings;
  settings.cache_folder = arguments[1];
  settings.parallelism = llvm::hardware_concurrency().compute_thread_count();
  try {
    const auto number_or = [&](int index, std::uint64_t usual) {
      const std::uint64_t given = index < count ? std::stoull(arguments[index]) : 0;
      return given != 0 ? given : usual;
    };
    settings.cache_bytes = number_or(2, settings.cache_bytes);
    settings.limits.processor_time = std::chrono::seconds(number_or(3, settings.limits.processor_time.count()));
    settings.limits.memory_bytes = number_or(4, settings.limits.memory_bytes);
    tandem::daemon::serve_compiler(executor_socket, tandem::kernels::compile, settings);
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem-compiler: {}\n", error.what());
    return 1;
  }
}

#include "daemon/compiler/command_line.hpp"

#include <fmt/core.h>

#include <exception>

namespace tandem::daemon {

int run_compiler_program(int count, char** arguments, const std::function<void(CompilerSettings)>& serve) {
  if (count != 2 && count != 5) {
    fmt::print(stderr,
               "usage: tandem-compiler CACHE_DIR [CACHE_BYTES SECONDS MEMORY_BYTES]\n"
               "tandemd starts this program, with a socket on descriptor 3.\n");
    return 2;
  }
  CompilerSettings settings;
  settings.cache_folder = arguments[1];
  try {
    const auto number_or = [&](int index, std::uint64_t usual) {
      const std::uint64_t given = index < count ? std::stoull(arguments[index]) : 0;
      return given != 0 ? given : usual;
    };
    settings.cache_bytes = number_or(2, settings.cache_bytes);
    settings.limits.processor_time = std::chrono::seconds(number_or(3, settings.limits.processor_time.count()));
    settings.limits.memory_bytes = number_or(4, settings.limits.memory_bytes);
    serve(settings);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem-compiler: {}\n", error.what());
    return 1;
  }
}

}  // namespace tandem::daemon

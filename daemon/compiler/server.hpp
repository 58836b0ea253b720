#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "daemon/compiler/subprocess.hpp"

namespace tandem::daemon {

struct CompilerSettings {
  /// The program that compiles, whose results the cache holds.
  std::filesystem::path program = "/proc/self/exe";
  std::filesystem::path cache_folder;
  std::uint64_t cache_bytes = std::uint64_t{1} << 30;
  /// How many foreground requests are compiled at once, and apart from them how many background ones.
  unsigned parallelism = 1;
  /// Requests that would make the waiting ones larger than this in all are refused.
  std::uint64_t max_waiting_bytes = std::uint64_t{2} << 30;
  CompilationLimits limits;
};

/// Answers each CompileRequest on `socket` until it closes: from the cache at once, else when a Subprocess has
/// finished. Failures are not cached, but for those that ask for files. The peer must keep reading answers while it
/// sends. `first` is a request that has been received already.
void serve_compiler(int socket, CompileFunction compile, const CompilerSettings& settings,
                    std::optional<kernels::CompileRequest> first = {});

/// Answers requests for as long as the cache can. Returns the first that must be compiled, or nothing if `socket`
/// closes.
std::optional<kernels::CompileRequest> serve_from_cache(int socket, const CompilerSettings& settings);

}  // namespace tandem::daemon

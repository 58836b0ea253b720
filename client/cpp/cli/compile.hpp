#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::client::cli {

struct Compilation {
  std::filesystem::path source;
  std::filesystem::path output;
  /// A program binary, in place of SPIR-V.
  bool as_binary = false;
  std::vector<std::string> include_folders;
  std::vector<std::string> macros;
  /// Further OpenCL build options, on one line.
  std::string options;
};

/// Has the server compile a file of OpenCL C, and prints its warnings. Throws the log if it does not build, and then
/// leaves the output file alone.
void compile(const Compilation& compilation);

}  // namespace tandem::client::cli

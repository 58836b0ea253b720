#pragma once

#include <filesystem>
#include <string_view>

#include "tandem/v1/commands.pb.h"

namespace tandem::client::cli {

/// OpenCL C that starts at that line of a file. Messages name the file, and #include looks beside it.
v1::ProgramSource opencl_source(std::string_view text, const std::filesystem::path& file, std::size_t line = 1);

}  // namespace tandem::client::cli

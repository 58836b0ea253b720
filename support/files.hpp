#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace tandem::support {

/// Throws std::system_error naming the file.
std::string read_file(const std::filesystem::path& path);

/// Readers see the old content or the new, never a part. With `durable`, the new content also survives a power cut.
void replace_file(const std::filesystem::path& path, std::string_view content, mode_t mode, bool durable);

/// The folder that holds bin/, lib/, libexec/ and include/: two levels above the program or library that calls this.
std::filesystem::path installation_root();

}  // namespace tandem::support

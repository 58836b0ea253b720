// The commands of `tandem`. Each prints its result, and throws with a message for the user.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tandem::client::cli {

void list_devices(bool as_json);
void list_jobs(bool as_json);
void cancel_job(std::uint64_t job);

/// Writes the profile to `file`, which must not exist yet.
void add_user(const std::string& name, const std::string& address, const std::filesystem::path& file);
/// Stores a profile as the default, once its server has accepted it. A login that it replaces is kept beside it.
void log_in(const std::filesystem::path& file);

}  // namespace tandem::client::cli

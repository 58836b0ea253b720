// The commands of `tandem` that every user has. Each prints its result, and throws with a message for the user.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tandem::client::cli {

void list_devices(bool as_json);
void list_jobs(bool as_json);
void show_usage(bool as_json);
void cancel_job(std::uint64_t job);

/// Stores a profile as the default, once its server has accepted it. A login that it replaces is kept beside it.
void log_in(const std::filesystem::path& file);

}  // namespace tandem::client::cli

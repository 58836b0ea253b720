// The commands that follow detached jobs to their ends. Each throws std::runtime_error if it or a job fails.
#pragma once

#include <filesystem>
#include <functional>

#include "client/cpp/cli/detached/results.hpp"
#include "client/cpp/core/detached/depots.hpp"

namespace tandem::client::cli {

/// Each word is a job, or FIRST-LAST for the detached jobs between those, with @HOST:PORT after it for another node.
std::vector<JobName> parse_jobs(Depots& depots, const std::vector<std::string>& words);

/// Calls `succeeded` with the place and the record of each job that succeeds, and tells standard error of the others.
/// Shows progress meanwhile. Throws at the end unless all succeeded, and when the time is up.
void await_jobs(Depots& depots, const std::vector<JobName>& jobs, std::optional<std::chrono::seconds> timeout,
                const std::function<void(std::size_t, const v1::DetachedJob&)>& succeeded);

void wait_for_jobs(const std::vector<std::string>& words, std::optional<std::chrono::seconds> timeout);
void print_log(const std::string& word, bool follow);

struct CollectOptions {
  std::vector<std::string> jobs;
  std::filesystem::path folder = ".";
  ResultChoice choice;
  bool wait = false;
};
void collect_results(const CollectOptions& options);
void remove_jobs(const std::vector<std::string>& words);
/// Attached ones too.
void cancel_jobs(const std::vector<std::string>& words);

}  // namespace tandem::client::cli

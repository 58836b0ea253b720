// `tandem jobs`.
#pragma once

#include <string>
#include <vector>

namespace tandem::client::cli {

/// Lists each node's attached jobs and its newest detached ones, or `all` of those. If `words` name detached jobs, as
/// for parse_jobs, it describes those instead, with their results.
void list_jobs(const std::vector<std::string>& words, bool all, bool as_json);

}  // namespace tandem::client::cli

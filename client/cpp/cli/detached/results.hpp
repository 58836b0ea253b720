// Storing jobs' results in files.
#pragma once

#include <filesystem>

#include "client/cpp/cli/detached/npy.hpp"
#include "client/cpp/core/detached/depot.hpp"

namespace tandem::client::cli {

/// Plain bytes, unless the output's type and shape make sense.
ArrayType type_of(const v1::JobOutput& output);

struct ResultChoice {
  /// Empty for all.
  std::vector<std::string> names = {};
  /// Whether a file with other content may be replaced.
  bool overwrite = false;
};

/// Stores the results of a job that has succeeded; those named *.npy get NumPy's header. Each file appears whole or
/// not at all. An earlier download that was cut goes on, and one that was finished is not repeated.
void store_results(Depot& depot, const v1::DetachedJob& job, const std::filesystem::path& folder,
                   const ResultChoice& choice);
/// Likewise, but a folder that does not exist yet appears only with all its files.
void store_results_together(Depot& depot, const v1::DetachedJob& job, const std::filesystem::path& folder,
                            const ResultChoice& choice);

}  // namespace tandem::client::cli

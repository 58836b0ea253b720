// `tandem submit`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::client::cli {

struct SubmitOptions {
  std::vector<std::string> files;
  /// NAME=VALUE.
  std::vector<std::string> settings = {};
  /// Indices into the list of all the files' members. Empty for all.
  std::vector<std::size_t> only = {};
  std::string key = {};
  /// Unless empty: waits, and stores the results there. Each member gets a folder in it, unless there is just one and
  /// `only` is empty.
  std::filesystem::path out = {};
  bool overwrite = false;
  bool wait = false;
  bool dry_run = false;
  bool as_json = false;
};

// These throw std::runtime_error with the cause.

/// The labels of all the files' members, by index. They differ, and can name folders. It checks all that can be checked
/// without a server.
std::vector<std::string> list_members(const std::vector<std::string>& files, const std::vector<std::string>& settings);

/// Checks all the chosen members before it submits any. Prints each job's id once it is on its node's disk.
void submit(const SubmitOptions& options);

}  // namespace tandem::client::cli

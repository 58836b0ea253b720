#pragma once

#include <filesystem>

namespace tandem::client::cli {

struct DoctorOptions {
  /// Where this machine's sys/, dev/, usr/ and opt/ are.
  std::filesystem::path root = "/";
  bool self_test = false;
};

/// Prints what this machine's AMD cards lack, and whether the server can be used. Throws at the end if anything is
/// wrong.
void doctor(const DoctorOptions& options);

}  // namespace tandem::client::cli
